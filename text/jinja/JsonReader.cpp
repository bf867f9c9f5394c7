// Reads JSON into template values.
#include "text/jinja/JsonReader.h"

#include "support/json/Reader.h"
#include "text/jinja/Limits.h"

namespace ingot::jinja {
namespace {

struct ValueTree {
  using Value = jinja::Value;
  using Members = Dict;

  static Value leaf(std::nullptr_t) { return {}; }
  static Value leaf(bool value) { return Value::boolean(value); }
  static Value leaf(int64_t value) { return Value::integer(value); }
  static Value leaf(uint64_t value) {
    return value > INT64_MAX ? Value::real(value) : Value::integer(value);
  }
  static Value leaf(double value) { return Value::real(value); }
  static Value leaf(std::string value) { return Value::text(std::move(value)); }

  static void set(Dict &members, std::string_view key, Value value) {
    members.set(key, std::move(value));
  }
  static Result<Value> object(Dict members) { return Value::dict(std::move(members)); }
  static Result<Value> array(std::vector<Value> items) { return Value::list(std::move(items)); }
};

} // namespace

Result<Value> parseJson(std::string_view text) {
  INGOT_TRY(checkSize(text.size()));
  // A list or a dict bounds its own size.
  return JsonReader<ValueTree>::read(text, "the request", {.maxValues = SIZE_MAX});
}

} // namespace ingot::jinja
