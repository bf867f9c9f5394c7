#include "support/Places.h"

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>

namespace fs = std::filesystem;

namespace ingot {

std::optional<std::string> environmentValue(const char *name) {
  const char *value = std::getenv(name);
  if (!value || !*value)
    return std::nullopt;
  return value;
}

fs::path ownFile() {
  Dl_info info = {};
  void *object = nullptr;
  dladdr1(reinterpret_cast<void *>(&ownFile), &info, &object, RTLD_DL_LINKMAP);
  // The program itself has no name there.
  const char *library = object ? static_cast<link_map *>(object)->l_name : "";
  std::error_code ignored;
  return fs::canonical(*library ? library : "/proc/self/exe", ignored);
}

Result<fs::path> userCacheFolder() {
  if (auto folder = environmentValue("XDG_CACHE_HOME"))
    return *folder;
  if (auto home = environmentValue("HOME"))
    return fs::path(*home) / ".cache";
  return fail("there is no cache folder: neither XDG_CACHE_HOME nor HOME is set");
}

Result<fs::path> cacheFolder() {
  if (auto folder = environmentValue("INGOT_CACHE"))
    return *folder;
  return userCacheFolder().map([](const fs::path &folder) { return folder / "ingot"; });
}

Status createFolder(const fs::path &folder) {
  if (std::error_code error; !fs::create_directories(folder, error) && error)
    return fail("cannot create {}: {}", folder.string(), error.message());
  return {};
}

} // namespace ingot
