// Writes values as text, exactly as Python does.
#pragma once

#include "text/jinja/Limits.h"
#include "text/jinja/Value.h"

namespace ingot::jinja {

/// Python's `str`; an undefined value gives nothing.
Result<std::string> toText(const Value &value, Budget &budget);

/// The arguments of Python's `json.dumps`.
struct JsonStyle {
  bool escapesNonAscii = false;
  bool sortsKeys = false;
  /// With an indent, each item is on a line of its own.
  std::optional<std::string> indent;
  std::string itemSeparator = ", ";
  std::string keySeparator = ": ";
};

Result<std::string> toJson(const Value &value, const JsonStyle &style);

} // namespace ingot::jinja
