// The tests that follow `is`.
#include "text/jinja/Builtin.h"
#include "text/jinja/Operators.h"

namespace ingot::jinja {
namespace {

bool isDefined(const Value &value) { return !value.isUndefined(); }
bool isUndefined(const Value &value) { return value.isUndefined(); }
bool isNone(const Value &value) { return value.isNone(); }
bool isBoolean(const Value &value) { return value.isBoolean(); }
bool isTrue(const Value &value) { return value.isBoolean() && value.isTrue(); }
bool isFalse(const Value &value) { return value.isBoolean() && !value.isTrue(); }
bool isInteger(const Value &value) { return value.asInteger() && !value.isBoolean(); }
bool isFloat(const Value &value) { return value.isReal(); }
bool isNumber(const Value &value) { return value.asNumber().has_value(); }
bool isString(const Value &value) { return value.asText() != nullptr; }
bool isMapping(const Value &value) { return value.asDict() != nullptr; }

// Jinja's undefined value has all the methods that the next three look for.
bool isCallable(const Value &value) { return value.asFunction() || value.isUndefined(); }

bool isIterable(const Value &value) {
  return value.asText() || value.asList() || value.asDict() || value.isUndefined();
}

bool isSequence(const Value &value) {
  return isIterable(value) && !(value.asList() && value.asList()->kind == ListKind::Generator);
}

template <bool (*predicate)(const Value &)>
Result<Value> holds(const Call &call) {
  return Value::boolean(predicate(call.self));
}

Result<Value> comparesAs(std::string_view name, const Call &call) {
  INGOT_ASSIGN(Value other, call.required(0));
  INGOT_ASSIGN(bool verdict, applyComparison(name, call.self, other, call.context.budget));
  return Value::boolean(verdict);
}

Result<Value> equal(const Call &call) { return comparesAs("==", call); }
Result<Value> unequal(const Call &call) { return comparesAs("!=", call); }
Result<Value> less(const Call &call) { return comparesAs("<", call); }
Result<Value> atMost(const Call &call) { return comparesAs("<=", call); }
Result<Value> greater(const Call &call) { return comparesAs(">", call); }
Result<Value> atLeast(const Call &call) { return comparesAs(">=", call); }
Result<Value> inside(const Call &call) { return comparesAs("in", call); }

Result<Value> sameAs(const Call &call) {
  INGOT_ASSIGN(Value other, call.required(0));
  if (!other.isNone() && !other.isBoolean())
    return fail("'sameas' is supported for none, true and false, not {}", other.describe());
  return Value::boolean(call.self.isBoolean() == other.isBoolean() && call.self == other);
}

Result<Value> leavesRemainder(const Call &call, const Value &divisor, int64_t expected) {
  INGOT_ASSIGN(Value remainder, applyArithmetic("%", call.self, divisor, call.context.budget));
  return Value::boolean(remainder == Value::integer(expected));
}

Result<Value> even(const Call &call) { return leavesRemainder(call, Value::integer(2), 0); }
Result<Value> odd(const Call &call) { return leavesRemainder(call, Value::integer(2), 1); }

Result<Value> divisibleBy(const Call &call) {
  INGOT_ASSIGN(Value divisor, call.required(0));
  return leavesRemainder(call, divisor, 0);
}

} // namespace

BuiltinTable tests() {
  static const std::vector<Builtin> table = {
      {"defined", holds<isDefined>},
      {"undefined", holds<isUndefined>},
      {"none", holds<isNone>},
      {"boolean", holds<isBoolean>},
      {"true", holds<isTrue>},
      {"false", holds<isFalse>},
      {"integer", holds<isInteger>},
      {"float", holds<isFloat>},
      {"number", holds<isNumber>},
      {"string", holds<isString>},
      {"mapping", holds<isMapping>},
      {"callable", holds<isCallable>},
      {"iterable", holds<isIterable>},
      {"sequence", holds<isSequence>},
      {"even", even},
      {"odd", odd},
      {"divisibleby", divisibleBy, {"num"}},
      {"sameas", sameAs, {"other"}},
      {"in", inside, {"seq"}},
      {"==", equal, {"other"}},
      {"eq", equal, {"other"}},
      {"equalto", equal, {"other"}},
      {"!=", unequal, {"other"}},
      {"ne", unequal, {"other"}},
      {"<", less, {"other"}},
      {"lt", less, {"other"}},
      {"lessthan", less, {"other"}},
      {"<=", atMost, {"other"}},
      {"le", atMost, {"other"}},
      {">", greater, {"other"}},
      {"gt", greater, {"other"}},
      {"greaterthan", greater, {"other"}},
      {">=", atLeast, {"other"}},
      {"ge", atLeast, {"other"}},
  };
  return table;
}

} // namespace ingot::jinja
