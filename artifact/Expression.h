// Checks and evaluates the integer expressions of a launch program.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

#include <span>

namespace ingot::artifact {

/// The most values that an expression may hold on its stack.
inline constexpr size_t maxExpressionDepth = 64;

Status validate(const schema::ExpressionT &expression, size_t dimensionCount);

/// The expression must be valid for as many dimensions; a null one is 0. Overflow and a divisor
/// below 1 are errors.
Result<int64_t> evaluate(const schema::ExpressionT *expression,
                         std::span<const int64_t> dimensions);

} // namespace ingot::artifact
