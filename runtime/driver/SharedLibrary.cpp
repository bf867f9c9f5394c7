// Loads a vendor's library through dlopen.
#include "runtime/driver/SharedLibrary.h"

#include <fmt/format.h>

#include <dlfcn.h>

namespace ingot::driver {

Result<SharedLibrary>
SharedLibrary::loadFirst(std::span<const std::string> candidates,
                         const std::function<void(SharedLibrary &)> &resolveAll, Symbols symbols) {
  std::string attempts;
  for (const std::string &candidate : candidates) {
    SharedLibrary library;
    library.handle = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    library.loadedName = candidate;
    if (!library.handle) {
      // The reason starts with the file at fault, which may be a dependency of the candidate.
      std::string reason = dlerror();
      if (!reason.starts_with(candidate))
        reason = fmt::format("{}: {}", candidate, reason);
      attempts += "\n  " + reason;
      continue;
    }
    resolveAll(library);
    if (library.missing.empty()) {
      if (symbols == Symbols::Global)
        dlopen(candidate.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
      return library;
    }
    attempts += fmt::format("\n  {} lacks {}", candidate, fmt::join(library.missing, ", "));
    // Its dependencies would otherwise stand in for those of the next candidate.
    dlclose(library.handle);
  }
  return fail("no library could be loaded; tried{}", attempts);
}

void *SharedLibrary::address(const char *symbol) const { return dlsym(handle, symbol); }

} // namespace ingot::driver
