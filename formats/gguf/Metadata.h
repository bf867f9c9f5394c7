// The keys and values that describe a model, with typed access.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot {

class Metadata {
public:
  /// Integers and floats of every width are widened.
  using Value = std::variant<int64_t, double, bool, std::string, std::vector<int64_t>,
                             std::vector<double>, std::vector<bool>, std::vector<std::string>>;
  using Entries = std::map<std::string, Value, std::less<>>;

  Metadata() = default;
  /// `file` starts every error message.
  Metadata(std::string file, Entries entries)
      : fileName(std::move(file)), values(std::move(entries)) {}

  bool contains(std::string_view key) const { return values.contains(key); }

  /// `T` is one of Value's types. An integer may be read as a double, and an empty array as any
  /// array. An error names the file and the key.
  template <class T>
  Result<T> get(std::string_view key) const;

  /// An absent key gives `fallback`; one of the wrong type is still an error.
  template <class T>
  Result<T> get(std::string_view key, std::type_identity_t<T> fallback) const {
    return contains(key) ? get<T>(key) : Result<T>(std::move(fallback));
  }

  const std::string &file() const { return fileName; }
  const Entries &entries() const { return values; }

private:
  std::string fileName;
  Entries values;
};

} // namespace ingot
