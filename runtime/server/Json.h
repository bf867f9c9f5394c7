// Reads and writes the JSON of requests and responses.
#pragma once

#include "runtime/server/ApiError.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot::server {

/// Keeps the order of members, which templates print and schemas follow.
using Json = nlohmann::ordered_json;

/// Within the limits of a request.
Result<Json> parseJson(std::string_view text);
/// About the most memory that parsing the text takes.
size_t parsingBytes(std::string_view text);
/// About the memory that the value has.
size_t memoryBytes(const Json &value);
/// As in JSON Schema, so 40.0 is one.
bool isInteger(const Json &value);
/// Bytes that are not UTF-8 become U+FFFD.
std::string toText(const Json &value);

} // namespace ingot::server
