// How filters, tests, methods and global functions are declared, found and called.
#pragma once

#include "text/jinja/Limits.h"
#include "text/jinja/Value.h"

#include <deque>
#include <span>

namespace ingot::jinja {

/// What belongs to one rendering.
struct Context {
  Budget budget;
  std::deque<Dict> namespaces;
  /// Set when the template itself refuses its input, with `raise_exception`.
  bool raised = false;
};

struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string_view, Value>> keywords;
};

/// Gives each argument to its parameter. Those that get none are empty.
Result<std::vector<std::optional<Value>>>
bindArguments(std::string_view function, std::span<const std::string_view> parameters,
              const Arguments &arguments);

/// A call in progress. Arguments are read by their parameter's position.
struct Call {
  const Builtin &builtin;
  Context &context;
  /// The filter's or test's input, or the method's object.
  const Value &self;
  const Arguments &arguments;
  std::vector<std::optional<Value>> bound;

  /// Whether the argument is there, and not none.
  bool has(size_t index) const { return bound[index] && !bound[index]->isNone(); }
  bool flag(size_t index) const { return bound[index] && bound[index]->isTrue(); }
  Result<Value> required(size_t index) const;
  Result<std::string_view> text(size_t index) const;
  /// An argument of any type, as `toText` writes it.
  Result<std::string> printed(size_t index) const;
  Result<std::optional<std::string_view>> optionalText(size_t index) const;
  Result<int64_t> integer(size_t index, int64_t fallback) const;
  /// What a loop over `self` yields.
  Result<std::vector<Value>> items() const;
};

struct Builtin {
  std::string_view name;
  Result<Value> (*function)(const Call &);
  std::vector<std::string_view> parameters;
  /// It takes any arguments, and reads `Call::arguments` itself.
  bool isVariadic = false;

  Result<Value> operator()(const Value &self, const Arguments &arguments, Context &context) const;
};

using BuiltinTable = std::span<const Builtin>;
BuiltinTable scalarFilters();
BuiltinTable sequenceFilters();
BuiltinTable tests();
BuiltinTable globals();
BuiltinTable methodsOf(const Value &object);

Result<const Builtin *> findFilter(std::string_view name);
Result<const Builtin *> findTest(std::string_view name);
/// These two give null for an unknown name.
const Builtin *findGlobal(std::string_view name);
const Builtin *findMethod(const Value &object, std::string_view name);

} // namespace ingot::jinja
