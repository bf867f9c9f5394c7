#include "formats/safetensors/Json.h"

#include <nlohmann/json.hpp>

namespace ingot {

/// The limit that the safetensors format puts on its header.
constexpr size_t maxJsonBytes = 100'000'000;
constexpr int maxJsonDepth = 64;

/// The parser has no limits of its own, and spends far more memory on a value than its few bytes.
static Status checkExtent(std::string_view text, std::string_view source, size_t maxValues) {
  int depth = 0;
  size_t values = 0;
  bool inString = false;
  for (size_t index = 0; index < text.size(); ++index) {
    char letter = text[index];
    if (letter == '\\')
      ++index;
    else if (letter == '"')
      inString = !inString;
    else if (!inString && (letter == '[' || letter == '{'))
      ++depth;
    else if (!inString && (letter == ']' || letter == '}'))
      --depth;
    if (depth > maxJsonDepth)
      return fail("{} is nested too deeply; the limit is {} levels", source, maxJsonDepth);
    if (!inString && (letter == ',' || letter == '[' || letter == '{') && ++values > maxValues)
      return fail("{} has more values than the limit of {}", source, maxValues);
  }
  return {};
}

Result<nlohmann::json> parseJson(std::string_view text, std::string_view source, size_t maxValues) {
  if (text.size() > maxJsonBytes)
    return fail("{} has {} bytes, and the limit is {}", source, text.size(), maxJsonBytes);
  INGOT_TRY(checkExtent(text, source, maxValues));
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception &error) {
    std::string_view cause = error.what();
    return fail("{} is not valid JSON: {:.300}", source, cause.substr(cause.find("] ") + 2));
  }
}

Result<nlohmann::json> parseJsonObject(std::string_view text, std::string_view source,
                                       size_t maxValues) {
  INGOT_ASSIGN(nlohmann::json json, parseJson(text, source, maxValues));
  if (!json.is_object())
    return fail("{} holds a JSON {}, expected an object", source, json.type_name());
  return json;
}

} // namespace ingot
