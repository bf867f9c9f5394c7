// What the commands that print JSON share.
#pragma once

#include "runtime/bench/Counts.h"

#include <nlohmann/json.hpp>

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Names come from model files, and need not be valid UTF-8.
inline std::string toText(const Json &value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// The simulator has no prices for PTX, and so no cycles and no card.
bool isPriced(const sim::Costs &costs);

/// Adds "instructions", "bytes_loaded", "bytes_by_width" and "cycles".
void addCounts(Json &object, const Counts &counts, bool withCycles = true);
/// Adds the size of a launch's grid and, if it is priced, how it lies on the card.
void addPlacement(Json &object, const sim::Costs &costs);

} // namespace ingot::cli
