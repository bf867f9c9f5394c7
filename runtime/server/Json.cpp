// Reads and writes the JSON of requests and responses.
#include "runtime/server/Json.h"

#include "runtime/server/Limits.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace ingot::server {
namespace {

/// Receives the parser's events. The library's own builder takes quadratic time on an object.
class JsonBuilder final : public Json::json_sax_t {
public:
  Result<Json> result = Json();

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string &) override { return add(value); }
  bool string(std::string &value) override { return add(std::move(value)); }
  bool binary(binary_t &) override { return false; }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }

  bool key(std::string &name) override {
    containers.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() override {
    Json array = std::move(containers.back().values);
    containers.pop_back();
    return add(std::move(array));
  }

  bool end_object() override {
    auto &[keys, values] = containers.back();
    Json::object_t members;
    members.reserve(keys.size());
    // As in Python, a repeated key keeps its first place and its last value.
    std::map<std::string_view, size_t> places;
    for (size_t index = 0; index < keys.size(); ++index) {
      auto [place, isNew] = places.try_emplace(keys[index], members.size());
      if (isNew)
        members.emplace_back(keys[index], nullptr);
      members.data()[place->second].second = std::move(values[index]);
    }
    containers.pop_back();
    return add(std::move(members));
  }

  bool parse_error(size_t, const std::string &, const Json::exception &error) override {
    // The message quotes the token at fault, which may be most of the body.
    constexpr size_t mostBytes = 300;
    std::string_view message = error.what();
    result = fail("invalid JSON: {}", message.substr(message.find(' ') + 1, mostBytes));
    return false;
  }

private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool open() {
    containers.emplace_back();
    if (containers.size() > maxJsonNesting)
      result = fail("the JSON is nested deeper than the limit of {}", maxJsonNesting);
    return result.has_value();
  }

  bool add(Json value) {
    if (++count > maxJsonValues)
      result = fail("the JSON has more values than the limit of {}", maxJsonValues);
    else if (containers.empty())
      *result = std::move(value);
    else
      containers.back().values.push_back(std::move(value));
    return result.has_value();
  }

  std::vector<Container> containers;
  size_t count = 0;
};

} // namespace

Result<Json> parseJson(std::string_view text) {
  // The library takes a NUL for the end of the text.
  if (text.find('\0') != text.npos)
    return fail("invalid JSON: it has a NUL byte, so it may be UTF-16 instead of UTF-8");
  JsonBuilder builder;
  Json::sax_parse(text, &builder);
  return std::move(builder.result);
}

size_t parsingBytes(std::string_view text) {
  // The lexer has a string twice, and copies one as it grows. Each value and each key follows one
  // of the marks.
  constexpr size_t copies = 3;
  constexpr size_t bytesPerMark = 112;
  size_t marks = std::ranges::count_if(
      text, [](char byte) { return byte == ',' || byte == ':' || byte == '[' || byte == '{'; });
  return copies * text.size() + bytesPerMark * std::min(marks, 2 * maxJsonValues);
}

size_t memoryBytes(const Json &value) {
  // A string or a container, and what the allocator adds to it and to its contents.
  constexpr size_t holderBytes = 64;
  size_t bytes = sizeof(Json) + (value.is_structured() || value.is_string() ? holderBytes : 0);
  if (value.is_string())
    bytes += value.get_ref<const std::string &>().size();
  else if (value.is_array())
    for (const Json &item : value)
      bytes += memoryBytes(item);
  else if (value.is_object())
    for (const auto &[name, member] : value.get_ref<const Json::object_t &>())
      bytes += sizeof(std::string) + name.size() + memoryBytes(member);
  return bytes;
}

bool isInteger(const Json &value) {
  return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
}

std::string toText(const Json &value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace ingot::server
