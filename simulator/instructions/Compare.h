// The conditions that vector and scalar compares share.
#pragma once

#include "simulator/instructions/Numbers.h"

namespace ingot::sim {

/// Calls `define(name, function)` for each condition on T. Vector and scalar integer compares spell
/// "not equal" differently, so its name is given.
template <class T, class Define>
void forEachCondition(const char *notEqual, Define define) {
  define("lt", [](T a, T b) { return a < b; });
  define("le", [](T a, T b) { return a <= b; });
  define("eq", [](T a, T b) { return a == b; });
  define("ge", [](T a, T b) { return a >= b; });
  define("gt", [](T a, T b) { return a > b; });
  define(notEqual, [](T a, T b) { return a != b; });
  if constexpr (!std::integral<T>) {
    define("lg", [](T a, T b) { return a < b || a > b; });
    define("o", [](T a, T b) { return !std::isunordered(+a, +b); });
    define("u", [](T a, T b) { return std::isunordered(+a, +b); });
    define("nlt", [](T a, T b) { return !(a < b); });
    define("nle", [](T a, T b) { return !(a <= b); });
    define("nge", [](T a, T b) { return !(a >= b); });
    define("ngt", [](T a, T b) { return !(a > b); });
    define("nlg", [](T a, T b) { return !(a < b || a > b); });
  }
}

} // namespace ingot::sim
