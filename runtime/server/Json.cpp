// Reads and writes the JSON of requests and responses.
#include "runtime/server/Json.h"

#include "runtime/server/Limits.h"
#include "support/json/Json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace ingot::server {

Result<Json> parseJson(std::string_view text) {
  // The size of a body is bounded as it arrives.
  return ingot::parseJson<Json>(text, "the body",
                                {.maxBytes = SIZE_MAX, .maxValues = maxJsonValues});
}

size_t parsingBytes(std::string_view text) {
  // The lexer has a string twice, and copies one as it grows. Each value and each key follows one
  // of the marks.
  constexpr size_t copies = 3;
  constexpr size_t bytesPerMark = 112;
  size_t marks = std::ranges::count_if(
      text, [](char byte) { return byte == ',' || byte == ':' || byte == '[' || byte == '{'; });
  return copies * text.size() + bytesPerMark * std::min(marks, 2 * maxJsonValues);
}

size_t memoryBytes(const Json &value) {
  // A string or a container, and what the allocator adds to it and to its contents.
  constexpr size_t holderBytes = 64;
  size_t bytes = sizeof(Json) + (value.is_structured() || value.is_string() ? holderBytes : 0);
  if (value.is_string())
    bytes += value.get_ref<const std::string &>().size();
  else if (value.is_array())
    for (const Json &item : value)
      bytes += memoryBytes(item);
  else if (value.is_object())
    for (const auto &[name, member] : value.get_ref<const Json::object_t &>())
      bytes += sizeof(std::string) + name.size() + memoryBytes(member);
  return bytes;
}

bool isInteger(const Json &value) {
  return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
}

std::string toText(const Json &value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace ingot::server
