// What the commands that print JSON share.
#pragma once

#include "runtime/engine/Counts.h"

#include <nlohmann/json.hpp>

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Names come from model files, and need not be valid UTF-8.
inline std::string toText(const Json &value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline void addCounts(Json &object, const Counts &counts) {
  object["instructions"] = counts.instructions;
  object["bytes_loaded"] = {
      {"weights", counts.weightBytes}, {"cache", counts.cacheBytes}, {"other", counts.otherBytes}};
}

} // namespace ingot::cli
