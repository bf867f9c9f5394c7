#include "formats/gguf/Metadata.h"

#include <array>

namespace ingot {

static std::string_view kindOf(const Metadata::Value &value) {
  constexpr std::array<std::string_view, std::variant_size_v<Metadata::Value>> kinds = {
      "an integer",
      "a real number",
      "a boolean",
      "a string",
      "an array of integers",
      "an array of real numbers",
      "an array of booleans",
      "an array of strings"};
  return kinds[value.index()];
}

template <class T>
constexpr bool isArray = false;
template <class T>
constexpr bool isArray<std::vector<T>> = true;

static bool isEmptyArray(const Metadata::Value &value) {
  auto check = []<class T>(const T &held) {
    if constexpr (isArray<T>)
      return held.empty();
    return false;
  };
  return std::visit(check, value);
}

template <class T>
Result<T> Metadata::get(std::string_view key) const {
  auto entry = values.find(key);
  if (entry == values.end())
    return fail("{}: the key '{}' is missing", fileName, key);
  const Value &value = entry->second;
  if (const auto *exact = std::get_if<T>(&value))
    return *exact;
  if constexpr (std::is_same_v<T, double>) {
    if (const auto *integer = std::get_if<int64_t>(&value))
      return double(*integer);
  }
  if constexpr (std::is_same_v<T, std::vector<double>>) {
    if (const auto *integers = std::get_if<std::vector<int64_t>>(&value))
      return T(integers->begin(), integers->end());
  }
  if (isArray<T> && isEmptyArray(value))
    return T();
  return fail("{}: the key '{}' is {}, expected {}", fileName, key, kindOf(value), kindOf(T()));
}

template Result<int64_t> Metadata::get(std::string_view) const;
template Result<double> Metadata::get(std::string_view) const;
template Result<bool> Metadata::get(std::string_view) const;
template Result<std::string> Metadata::get(std::string_view) const;
template Result<std::vector<int64_t>> Metadata::get(std::string_view) const;
template Result<std::vector<double>> Metadata::get(std::string_view) const;
template Result<std::vector<bool>> Metadata::get(std::string_view) const;
template Result<std::vector<std::string>> Metadata::get(std::string_view) const;

} // namespace ingot
