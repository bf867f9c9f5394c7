#include "formats/safetensors/Config.h"

#include "support/json/Json.h"
#include "support/weights/Placeholder.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

namespace ingot {
namespace {

using Json = nlohmann::json;

/// Every member of an object repeats the object's key.
constexpr size_t maxKeyBytes = 512;
/// Leaves room for settings of each layer, or for the labels of a classifier.
constexpr size_t maxValues = 1 << 17;

bool isInteger(const Json &json) {
  return json.is_number_integer() &&
         (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX);
}

Metadata::Value arrayOf(const Json &array) {
  if (std::ranges::all_of(array, isInteger))
    return array.get<std::vector<int64_t>>();
  if (std::ranges::all_of(array, &Json::is_number))
    return array.get<std::vector<double>>();
  if (std::ranges::all_of(array, &Json::is_boolean))
    return array.get<std::vector<bool>>();
  // No key that is read holds a mixed array, so an item's kind is enough for a message.
  std::vector<std::string> strings;
  for (const Json &item : array)
    strings.push_back(item.is_string() ? item.get<std::string>() : item.type_name());
  return strings;
}

Metadata::Value valueOf(const Json &json) {
  if (isInteger(json))
    return json.get<int64_t>();
  if (json.is_number())
    return json.get<double>();
  if (json.is_boolean())
    return json.get<bool>();
  if (json.is_string())
    return json.get<std::string>();
  return arrayOf(json);
}

Status flatten(const Json &object, const std::string &prefix, Config &config) {
  for (const auto &[name, value] : object.items()) {
    std::string key = prefix + name;
    std::ranges::transform(key, key.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    if (key.size() > maxKeyBytes)
      return fail("the key '{:.60}...' is too long; the limit is {} bytes", key, maxKeyBytes);
    if (value.is_object())
      INGOT_TRY(flatten(value, key + ".", config));
    else if (value.is_null())
      config.nulls.push_back(key);
    else
      config.entries[key] = valueOf(value);
  }
  return {};
}

} // namespace

Result<Config> readConfig(const std::filesystem::path &path) {
  INGOT_ASSIGN(MappedFile file, openDownloaded(path));
  INGOT_ASSIGN(Json json, parseJsonObject(file.text(), path.string(), {.maxValues = maxValues}));
  Config config;
  if (Status status = flatten(json, "", config); !status)
    return fail("{}: {}", path.string(), status.error().message);
  return config;
}

} // namespace ingot
