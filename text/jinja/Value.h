// The values of a template, which behave as Python's do.
#pragma once

#include "support/Result.h"

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::jinja {

class Dict;
struct Builtin;
struct Function;
struct List;
struct Loop;
struct Scope;
struct Statement;

enum class ListKind {
  List,
  Tuple,
  /// What `map` and `select` give. It is true even when empty.
  Generator,
};

/// Immutable, as in Jinja's immutable sandbox, so copies share their contents. Only a namespace
/// changes; it belongs to the rendering, so that one which contains itself is still freed.
class Value {
public:
  /// None.
  Value() = default;
  /// `name` is the variable or member that was not found.
  static Value undefined(std::string_view name);
  static Value boolean(bool value) { return Value(value); }
  static Value integer(int64_t value) { return Value(value); }
  static Value real(double value) { return Value(value); }
  static Value text(std::string value);
  static Value text(std::string_view value) { return text(std::string(value)); }
  static Result<Value> list(std::vector<Value> items, ListKind kind = ListKind::List);
  static Result<Value> dict(Dict entries);
  static Value nameSpace(Dict &members) { return Value(&members); }
  static Value function(Function function);
  static Value loop(Loop loop);

  bool isNone() const { return std::holds_alternative<std::monostate>(data); }
  bool isUndefined() const { return std::holds_alternative<Undefined>(data); }
  bool isBoolean() const { return std::holds_alternative<bool>(data); }
  bool isReal() const { return std::holds_alternative<double>(data); }

  /// Each is empty or null for another type. As in Python, a boolean is also an integer.
  std::optional<int64_t> asInteger() const;
  std::optional<double> asNumber() const;
  const std::string *asText() const { return shared<std::string>(); }
  const List *asList() const { return shared<List>(); }
  const Dict *asDict() const { return shared<Dict>(); }
  const Function *asFunction() const { return shared<Function>(); }
  const Loop *asLoop() const { return shared<Loop>(); }
  Dict *asNamespace() const;

  bool isTrue() const;
  /// For messages: "a string", "none", "the undefined 'tools'".
  std::string describe() const;
  /// About how many bytes it would take with nothing shared, which bounds the work to print it.
  size_t weight() const;
  size_t textBytes() const { return asText() ? asText()->size() : 0; }
  int depth() const;

  bool operator==(const Value &other) const;

private:
  struct Undefined {
    std::shared_ptr<const std::string> name;
  };
  using Data = std::variant<std::monostate, Undefined, bool, int64_t, double,
                            std::shared_ptr<const std::string>, std::shared_ptr<const List>,
                            std::shared_ptr<const Dict>, Dict *, std::shared_ptr<const Function>,
                            std::shared_ptr<const Loop>>;

  explicit Value(Data data) : data(std::move(data)) {}

  template <class T>
  const T *shared() const {
    const auto *pointer = std::get_if<std::shared_ptr<const T>>(&data);
    return pointer ? pointer->get() : nullptr;
  }

  Data data;
};

/// Python's `<`, as an ordering. Fails for types that have none.
Result<std::partial_ordering> compare(const Value &left, const Value &right);

/// What a list or dict knows about everything inside it.
struct Extent {
  size_t weight = 0;
  int depth = 1;

  void include(const Value &value);
  Status check() const;
};

struct List {
  std::vector<Value> items;
  ListKind kind;
  Extent extent;
};

/// Keeps its entries in the order of insertion.
class Dict {
public:
  using Entry = std::pair<Value, Value>;

  /// Keys may be strings, numbers, booleans and none.
  Status set(const Value &key, Value value);
  void set(std::string_view key, Value value);
  const Value *find(const Value &key) const;
  const Value *find(std::string_view key) const;
  const std::vector<Entry> &entries() const { return ordered; }

private:
  friend class Value;
  using Index = std::map<std::string, size_t, std::less<>>;

  void store(Index &index, std::string_view spelling, const Value &key, Value value);

  std::vector<Entry> ordered;
  Index textKeys;
  Index otherKeys;
  Extent extent;
};

/// A macro with the scope that defined it, or a builtin with the value that it is a method of.
struct Function {
  const Statement *macro = nullptr;
  std::weak_ptr<Scope> scope;
  const Builtin *builtin = nullptr;
  Value self;
};

/// The variable `loop`.
struct Loop {
  /// A list.
  Value items;
  size_t index;
};

} // namespace ingot::jinja
