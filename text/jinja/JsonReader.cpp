// Reads JSON into template values.
#include "text/jinja/JsonReader.h"

#include "text/jinja/Limits.h"

#include <nlohmann/json.hpp>

namespace ingot::jinja {
namespace {

/// Receives the parser's events. nlohmann::ordered_json would take quadratic time on an object.
class ValueBuilder final : public nlohmann::json::json_sax_t {
public:
  Result<Value> result;

  bool null() override { return add(Value()); }
  bool boolean(bool value) override { return add(Value::boolean(value)); }
  bool number_integer(int64_t value) override { return add(Value::integer(value)); }
  bool number_unsigned(uint64_t value) override {
    return add(value > INT64_MAX ? Value::real(value) : Value::integer(value));
  }
  bool number_float(double value, const std::string &) override { return add(Value::real(value)); }
  bool string(std::string &value) override { return add(Value::text(std::move(value))); }
  bool binary(binary_t &) override { return add(fail("JSON text has no binary values")); }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }
  bool end_object() override { return add(Value::dict(close().members)); }
  bool end_array() override { return add(Value::list(close().items)); }

  bool key(std::string &name) override {
    containers.back().key = std::move(name);
    return true;
  }

  bool parse_error(size_t, const std::string &, const nlohmann::json::exception &error) override {
    std::string_view message = error.what();
    return add(fail("invalid JSON: {}", message.substr(message.find(' ') + 1)));
  }

private:
  struct Container {
    std::vector<Value> items;
    Dict members;
    std::optional<std::string> key;
  };

  bool open() {
    if (containers.size() == maxNesting)
      return add(fail("the JSON is nested deeper than the limit of {}", maxNesting));
    containers.emplace_back();
    return true;
  }

  Container close() {
    Container container = std::move(containers.back());
    containers.pop_back();
    return container;
  }

  bool add(Result<Value> value) {
    if (!value || containers.empty()) {
      result = std::move(value);
      return result.has_value();
    }
    Container &parent = containers.back();
    if (parent.key)
      parent.members.set(*parent.key, std::move(*value));
    else
      parent.items.push_back(std::move(*value));
    return true;
  }

  std::vector<Container> containers;
};

} // namespace

Result<Value> parseJson(std::string_view text) {
  INGOT_TRY(checkSize(text.size()));
  ValueBuilder builder;
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder.result);
}

} // namespace ingot::jinja
