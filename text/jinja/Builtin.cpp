// How filters, tests, methods and global functions are declared, found and called.
#include "text/jinja/Builtin.h"

#include "text/jinja/Access.h"
#include "text/jinja/Printing.h"

#include <algorithm>

namespace ingot::jinja {
namespace {

const Builtin *findIn(BuiltinTable table, std::string_view name) {
  auto found = std::ranges::find(table, name, &Builtin::name);
  return found == table.end() ? nullptr : &*found;
}

} // namespace

Result<std::vector<std::optional<Value>>>
bindArguments(std::string_view function, std::span<const std::string_view> parameters,
              const Arguments &arguments) {
  if (arguments.positional.size() > parameters.size())
    return fail("'{}' takes at most {} arguments, not {}", function, parameters.size(),
                arguments.positional.size());
  std::vector<std::optional<Value>> bound(parameters.size());
  std::ranges::copy(arguments.positional, bound.begin());
  for (const auto &[name, value] : arguments.keywords) {
    size_t index = std::ranges::find(parameters, name) - parameters.begin();
    if (index == parameters.size())
      return fail("'{}' has no parameter '{}'", function, name);
    if (bound[index])
      return fail("'{}' is given '{}' twice", function, name);
    bound[index] = value;
  }
  return bound;
}

Result<Value> Call::required(size_t index) const {
  if (!bound[index])
    return fail("'{}' needs the argument '{}'", builtin.name, builtin.parameters[index]);
  return *bound[index];
}

Result<std::string_view> Call::text(size_t index) const {
  INGOT_TRY(required(index));
  if (const std::string *text = bound[index]->asText())
    return *text;
  return fail("'{}' needs a string as '{}', not {}", builtin.name, builtin.parameters[index],
              bound[index]->describe());
}

Result<std::string> Call::printed(size_t index) const {
  INGOT_ASSIGN(Value value, required(index));
  return toText(value, context.budget);
}

Result<std::optional<std::string_view>> Call::optionalText(size_t index) const {
  if (!has(index))
    return std::nullopt;
  INGOT_ASSIGN(std::string_view given, text(index));
  return given;
}

Result<int64_t> Call::integer(size_t index, int64_t fallback) const {
  if (!has(index))
    return fallback;
  if (std::optional<int64_t> integer = bound[index]->asInteger())
    return *integer;
  return fail("'{}' needs an integer as '{}', not {}", builtin.name, builtin.parameters[index],
              bound[index]->describe());
}

Result<std::vector<Value>> Call::items() const { return itemsOf(self, context.budget); }

Result<Value> Builtin::operator()(const Value &self, const Arguments &arguments,
                                  Context &context) const {
  Call call{.builtin = *this, .context = context, .self = self, .arguments = arguments};
  if (!isVariadic) {
    INGOT_ASSIGN(call.bound, bindArguments(name, parameters, arguments));
  }
  INGOT_ASSIGN(Value result, function(call));
  INGOT_TRY(checkSize(result.textBytes()));

  // Most builtins decode their text. `map` hands all its arguments on for each item.
  INGOT_TRY(context.budget.spend(arguments.positional.size() + arguments.keywords.size()));
  size_t bytes = std::max(self.textBytes(), result.textBytes());
  for (const Value &argument : arguments.positional)
    bytes += argument.textBytes();
  for (const auto &[keyword, argument] : arguments.keywords)
    bytes += argument.textBytes();
  INGOT_TRY(context.budget.spendDecoding(bytes));
  return result;
}

Result<const Builtin *> findFilter(std::string_view name) {
  for (BuiltinTable table : {scalarFilters(), sequenceFilters()})
    if (const Builtin *filter = findIn(table, name))
      return filter;
  return fail("the filter '{}' is not supported", name);
}

Result<const Builtin *> findTest(std::string_view name) {
  if (const Builtin *test = findIn(tests(), name))
    return test;
  return fail("the test '{}' is not supported", name);
}

const Builtin *findGlobal(std::string_view name) { return findIn(globals(), name); }

const Builtin *findMethod(const Value &object, std::string_view name) {
  return findIn(methodsOf(object), name);
}

} // namespace ingot::jinja
