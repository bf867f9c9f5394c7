// Python's arithmetic and comparisons.
#include "text/jinja/Operators.h"

#include "text/jinja/Printing.h"
#include "text/jinja/Strings.h"

#include <algorithm>
#include <cmath>

namespace ingot::jinja {
namespace {

/// Wide enough for any product, so that overflow is found afterwards.
using Wide = __int128;

bool fits(Wide value) { return value >= INT64_MIN && value <= INT64_MAX; }

Wide power(Wide base, int64_t exponent) {
  // By the 64th power only -1, 0 and 1 still fit, and for them only the parity matters.
  exponent = std::min<int64_t>(exponent, 64 + exponent % 2);
  Wide result = 1;
  for (; exponent > 0 && fits(result); --exponent)
    result *= base;
  return result;
}

Result<Value> applyToIntegers(std::string_view name, Wide left, Wide right) {
  Wide result = 0;
  if (name == "+") {
    result = left + right;
  } else if (name == "-") {
    result = left - right;
  } else if (name == "*") {
    result = left * right;
  } else if (name == "**") {
    result = power(left, right);
  } else {
    // The remainder has the divisor's sign.
    Wide remainder = (left % right + right) % right;
    result = name == "%" ? remainder : (left - remainder) / right;
  }
  if (!fits(result))
    return fail("the result of '{}' does not fit in 64 bits", name);
  return Value::integer(result);
}

double applyToReals(std::string_view name, double left, double right) {
  if (name == "+")
    return left + right;
  if (name == "-")
    return left - right;
  if (name == "*")
    return left * right;
  if (name == "/")
    return left / right;
  if (name == "**")
    return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (remainder != 0 && (remainder < 0) != (right < 0))
    remainder += right;
  return name == "%" ? remainder : std::round((left - remainder) / right);
}

Result<Value> applyToNumbers(std::string_view name, const Value &left, const Value &right) {
  if ((name == "/" || name == "//" || name == "%") && !right.isTrue())
    return fail("division by zero");
  bool givesReal = name == "/" || (name == "**" && *right.asNumber() < 0);
  if (left.isReal() || right.isReal() || givesReal)
    return Value::real(applyToReals(name, *left.asNumber(), *right.asNumber()));
  return applyToIntegers(name, *left.asInteger(), *right.asInteger());
}

Result<Value> joinTexts(const Value &left, const Value &right, Budget &budget) {
  INGOT_ASSIGN(std::string first, toText(left, budget));
  INGOT_ASSIGN(std::string second, toText(right, budget));
  INGOT_TRY(checkSize(first.size() + second.size()));
  return Value::text(std::move(first) + second);
}

Result<Value> joinLists(const List &left, const List &right, Budget &budget) {
  INGOT_TRY(budget.spendBytes((left.items.size() + right.items.size()) * sizeof(Value)));
  std::vector<Value> items = left.items;
  items.insert(items.end(), right.items.begin(), right.items.end());
  return Value::list(std::move(items), left.kind);
}

Result<Value> repeat(const Value &value, int64_t times, Budget &budget) {
  const List *list = value.asList();
  size_t bytes = list ? list->extent.weight : value.textBytes();
  size_t count = bytes == 0 ? 0 : std::clamp<int64_t>(times, 0, maxValueBytes + 1);
  INGOT_TRY(checkSize(bytes * count));
  INGOT_TRY(budget.spend(count / 8 + bytes * count / bytesPerStep));
  if (!list) {
    std::string text;
    for (size_t done = 0; done < count; ++done)
      text += *value.asText();
    return Value::text(std::move(text));
  }
  std::vector<Value> items;
  for (size_t done = 0; done < count; ++done)
    items.insert(items.end(), list->items.begin(), list->items.end());
  return Value::list(std::move(items), list->kind);
}

Result<bool> contains(const Value &container, const Value &item, Budget &budget) {
  if (container.isUndefined())
    return false;
  if (const Dict *dict = container.asDict()) {
    INGOT_TRY(budget.spendBytes(item.textBytes()));
    return dict->find(item) != nullptr;
  }
  INGOT_TRY(budget.spendBytes(container.weight()));
  if (const List *list = container.asList())
    return std::ranges::find(list->items, item) != list->items.end();
  if (container.asText() && item.asText())
    return findText(*container.asText(), *item.asText()) != std::string_view::npos;
  return fail("cannot look for {} in {}", item.describe(), container.describe());
}

} // namespace

Result<Value> applyArithmetic(std::string_view name, const Value &left, const Value &right,
                              Budget &budget) {
  if (name == "~" || (name == "+" && left.asText() && right.asText()))
    return joinTexts(left, right, budget);
  if (left.asNumber() && right.asNumber())
    return applyToNumbers(name, left, right);
  if (name == "+" && left.asList() && right.asList() && left.asList()->kind == right.asList()->kind)
    return joinLists(*left.asList(), *right.asList(), budget);
  if (name == "*" && (left.asText() || left.asList()) && right.asInteger())
    return repeat(left, *right.asInteger(), budget);
  if (name == "*" && (right.asText() || right.asList()) && left.asInteger())
    return repeat(right, *left.asInteger(), budget);
  return fail("cannot apply '{}' to {} and {}", name, left.describe(), right.describe());
}

Result<bool> applyComparison(std::string_view name, const Value &left, const Value &right,
                             Budget &budget) {
  if (name == "in" || name == "not in") {
    INGOT_ASSIGN(bool isInside, contains(right, left, budget));
    return isInside == (name == "in");
  }
  INGOT_TRY(budget.spendBytes(std::min(left.weight(), right.weight())));
  if (name == "==" || name == "!=")
    return (left == right) == (name == "==");
  INGOT_ASSIGN(std::partial_ordering order, compare(left, right));
  if (std::is_eq(order))
    return name.ends_with('=');
  return name.starts_with('<') ? std::is_lt(order) : std::is_gt(order);
}

Result<Value> applySign(std::string_view name, const Value &operand) {
  if (!operand.asNumber())
    return fail("cannot apply '{}' to {}", name, operand.describe());
  return applyToNumbers("*", Value::integer(name == "-" ? -1 : 1), operand);
}

} // namespace ingot::jinja
