// Python's arithmetic and comparisons.
#pragma once

#include "text/jinja/Limits.h"
#include "text/jinja/Value.h"

namespace ingot::jinja {

/// `name` is one of `+ - * / // % ** ~`.
Result<Value> applyArithmetic(std::string_view name, const Value &left, const Value &right,
                              Budget &budget);

/// `name` is one of `== != < <= > >=`, `in` and `not in`.
Result<bool> applyComparison(std::string_view name, const Value &left, const Value &right,
                             Budget &budget);

/// `name` is `+` or `-`.
Result<Value> applySign(std::string_view name, const Value &operand);

} // namespace ingot::jinja
