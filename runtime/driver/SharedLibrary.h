// A vendor's library, loaded at run time so that ingot builds and starts without it.
#pragma once

#include "support/Places.h"

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot::driver {

/// Never unloaded once chosen: GPU drivers leave threads and exit handlers behind.
class SharedLibrary {
public:
  /// Whether libraries that are loaded later see its symbols.
  enum class Symbols { Local, Global };

  /// Loads the first candidate that opens and has every symbol that `resolveAll` resolves in it.
  /// The error has a line for every attempt.
  static Result<SharedLibrary> loadFirst(std::span<const std::string> candidates,
                                         const std::function<void(SharedLibrary &)> &resolveAll,
                                         Symbols symbols = Symbols::Local);

  /// The candidate that was chosen.
  const std::string &name() const { return loadedName; }

  void *address(const char *symbol) const;
  bool has(const char *symbol) const { return address(symbol) != nullptr; }

  /// Sets `function`, or notes that the symbol is missing.
  template <class Signature>
  void resolve(Signature *&function, const char *symbol) {
    function = reinterpret_cast<Signature *>(address(symbol));
    if (!function)
      missing.emplace_back(symbol);
  }

private:
  void *handle = nullptr;
  std::string loadedName;
  std::vector<std::string> missing;
};

} // namespace ingot::driver

// For the lists of calls in HipApi.h and CudaApi.h.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a member's name.
#define INGOT_DECLARE_CALL(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
#define INGOT_RESOLVE_CALL(name, ...) library.resolve(api.name, #name);
// NOLINTEND(bugprone-macro-parentheses)
