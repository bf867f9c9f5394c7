// The functions that every template can call: Jinja's, and the two that transformers adds.
#include "text/jinja/Access.h"
#include "text/jinja/Builtin.h"

#include <array>
#include <ctime>

namespace ingot::jinja {
namespace {

Result<Value> range(const Call &call) {
  INGOT_TRY(call.required(0));
  INGOT_ASSIGN(int64_t start, call.integer(0, 0));
  INGOT_ASSIGN(int64_t stop, call.integer(1, start));
  INGOT_ASSIGN(int64_t step, call.integer(2, 1));
  if (!call.has(1))
    start = 0;
  if (step == 0)
    return fail("the step of a range is 0");
  uint64_t length = rangeLength(start, stop, step);
  if (length > maxRangeLength)
    return fail("a range has {} items; the limit is {}", length, maxRangeLength);
  INGOT_TRY(call.context.budget.spendBytes(length * sizeof(Value)));
  std::vector<Value> items;
  items.reserve(length);
  for (uint64_t index = 0; index < length; ++index)
    items.push_back(Value::integer(start + index * step));
  return Value::list(std::move(items));
}

/// The entries of a dict argument, then the keyword arguments.
Result<Dict> collectMembers(const Call &call) {
  const std::vector<Value> &positional = call.arguments.positional;
  if (positional.size() > 1 || (positional.size() == 1 && !positional.front().asDict()))
    return fail("'{}' takes one dict and keyword arguments", call.builtin.name);
  Dict members = positional.empty() ? Dict() : *positional.front().asDict();
  for (const auto &[name, value] : call.arguments.keywords)
    members.set(name, value);
  // A namespace lives to the end of the rendering, so its memory is paid for here.
  size_t bytes = sizeof(Dict);
  for (const Dict::Entry &entry : members.entries())
    bytes += sizeof(Dict) + entry.first.textBytes();
  INGOT_TRY(call.context.budget.spendBytes(2 * bytes));
  return members;
}

Result<Value> makeDict(const Call &call) { return collectMembers(call).and_then(Value::dict); }

Result<Value> makeNamespace(const Call &call) {
  INGOT_ASSIGN(Dict members, collectMembers(call));
  return Value::nameSpace(call.context.namespaces.emplace_back(std::move(members)));
}

Result<Value> raiseException(const Call &call) {
  INGOT_ASSIGN(std::string message, call.printed(0));
  call.context.raised = true;
  return fail("{}", message);
}

Result<Value> formatNow(const Call &call) {
  INGOT_ASSIGN(std::string_view format, call.text(0));
  std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  // The space tells an empty result from one that does not fit.
  std::array<char, 1024> buffer{};
  size_t length =
      std::strftime(buffer.data(), buffer.size(), (" " + std::string(format)).c_str(), &local);
  if (length == 0)
    return fail("the formatted time is longer than the limit of {} bytes", buffer.size());
  return Value::text(std::string(buffer.data() + 1, length - 1));
}

} // namespace

BuiltinTable globals() {
  static const std::vector<Builtin> table = {
      {.name = "dict", .function = makeDict, .isVariadic = true},
      {.name = "namespace", .function = makeNamespace, .isVariadic = true},
      {"raise_exception", raiseException, {"message"}},
      {"range", range, {"start", "stop", "step"}},
      {"strftime_now", formatNow, {"format"}},
  };
  return table;
}

} // namespace ingot::jinja
