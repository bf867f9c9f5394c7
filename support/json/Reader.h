// Reads JSON into a tree of any type. For nlohmann's types, support/json/Json.h is enough.
//
// A `Tree` has the types `Value` and `Members`, and these static functions:
//
//   Value leaf(x)                      for nullptr, bool, int64_t, uint64_t, double and std::string
//   void set(Members &, std::string key, Value)
//   Result<Value> object(Members)
//   Result<Value> array(std::vector<Value>)
#pragma once

#include "support/json/Json.h"

#include <nlohmann/json.hpp>

#include <optional>
#include <vector>

namespace ingot {

/// Refuses a text that is past the limits, without allocating. The parser has no limits of its own,
/// and spends far more memory on a value than its few bytes.
Status checkJsonExtent(std::string_view text, std::string_view source, JsonLimits limits);

/// Receives the parser's events.
template <class Tree>
class JsonReader final : public nlohmann::json::json_sax_t {
public:
  using Value = typename Tree::Value;

  static Result<Value> read(std::string_view text, std::string_view source, JsonLimits limits) {
    INGOT_TRY(checkJsonExtent(text, source, limits));
    JsonReader reader(source);
    nlohmann::json::sax_parse(text, &reader);
    return std::move(reader.result);
  }

  bool null() override { return add(Tree::leaf(nullptr)); }
  bool boolean(bool value) override { return add(Tree::leaf(value)); }
  bool number_integer(int64_t value) override { return add(Tree::leaf(value)); }
  bool number_unsigned(uint64_t value) override { return add(Tree::leaf(value)); }
  bool number_float(double value, const std::string &) override { return add(Tree::leaf(value)); }
  bool string(std::string &value) override { return add(Tree::leaf(std::move(value))); }
  bool binary(binary_t &) override { return stop(fail("{} has a binary value", source)); }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }
  bool end_object() override { return close(Tree::object(std::move(containers.back().members))); }
  bool end_array() override { return close(Tree::array(std::move(containers.back().items))); }

  bool key(std::string &name) override {
    containers.back().key = std::move(name);
    return true;
  }

  bool parse_error(size_t, const std::string &, const nlohmann::json::exception &error) override {
    // The message starts with an ID, and quotes the token at fault, which may be most of the text.
    std::string_view cause = error.what();
    return stop(fail("{} is not valid JSON: {:.300}", source, cause.substr(cause.find(' ') + 1)));
  }

private:
  /// An array, or an object once it has a key.
  struct Container {
    std::vector<Value> items;
    typename Tree::Members members;
    std::optional<std::string> key;
  };

  explicit JsonReader(std::string_view source) : source(source) {}

  bool open() {
    containers.emplace_back();
    return true;
  }

  bool close(Result<Value> value) {
    containers.pop_back();
    return value ? add(std::move(*value)) : stop(tl::unexpected(std::move(value.error())));
  }

  bool add(Value value) {
    if (containers.empty())
      *result = std::move(value);
    else if (Container &parent = containers.back(); parent.key)
      Tree::set(parent.members, std::move(*parent.key), std::move(value));
    else
      parent.items.push_back(std::move(value));
    return true;
  }

  bool stop(tl::unexpected<Error> error) {
    result = std::move(error);
    return false;
  }

  std::string_view source;
  std::vector<Container> containers;
  Result<Value> result;
};

} // namespace ingot
