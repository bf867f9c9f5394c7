#include "support/json/Json.h"

#include "support/json/Reader.h"

#include <map>

namespace ingot {
namespace {

template <class Json>
struct NlohmannTree {
  using Value = Json;
  using Members = typename Json::object_t;

  static Json leaf(Json value) { return value; }
  static Result<Json> array(std::vector<Json> items) { return Json(std::move(items)); }

  static void set(Members &members, std::string key, Json value) {
    members.insert_or_assign(std::move(key), std::move(value));
  }
  static Result<Json> object(Members members) { return Json(std::move(members)); }
};

/// An ordered object finds a key by looking at all, so filling one by key takes quadratic time.
struct OrderedTree : NlohmannTree<nlohmann::ordered_json> {
  using Members = std::vector<std::pair<std::string, Value>>;

  static void set(Members &members, std::string key, Value value) {
    members.emplace_back(std::move(key), std::move(value));
  }

  static Result<Value> object(Members members) {
    Value::object_t distinct;
    distinct.reserve(members.size());
    // As in Python, a repeated key keeps its first place and its last value.
    std::map<std::string_view, size_t> places;
    for (auto &[key, value] : members) {
      auto [place, isNew] = places.try_emplace(key, distinct.size());
      if (isNew)
        distinct.emplace_back(key, nullptr);
      distinct.data()[place->second].second = std::move(value);
    }
    return Value(std::move(distinct));
  }
};

} // namespace

Status checkJsonExtent(std::string_view text, std::string_view source, JsonLimits limits) {
  if (text.size() > limits.maxBytes)
    return fail("{} has {} bytes, and the limit is {}", source, text.size(), limits.maxBytes);
  // The parser takes a NUL for the end of the text.
  if (text.find('\0') != text.npos)
    return fail("{} is not valid JSON: it has a NUL byte, so it may be UTF-16 instead of UTF-8",
                source);

  ptrdiff_t depth = 0;
  size_t values = 1;
  bool inString = false;
  bool hasJustOpened = false;
  for (size_t index = 0; index < text.size(); ++index) {
    char letter = text[index];
    if (inString) {
      index += letter == '\\';
      inString = letter != '"';
      continue;
    }
    if (letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r')
      continue;
    bool opens = letter == '[' || letter == '{';
    bool closes = letter == ']' || letter == '}';
    // Every value but the root is the first of its container, or follows a comma.
    values += letter == ',' || (hasJustOpened && !closes);
    depth += int(opens) - int(closes);
    hasJustOpened = opens;
    inString = letter == '"';
    if (depth > maxJsonNesting)
      return fail("{} is nested deeper than the limit of {} levels", source, maxJsonNesting);
    if (values > limits.maxValues)
      return fail("{} has more values than the limit of {}", source, limits.maxValues);
  }
  return {};
}

template <class Json>
Result<Json> parseJson(std::string_view text, std::string_view source, JsonLimits limits) {
  using Tree = std::conditional_t<std::is_same_v<Json, nlohmann::ordered_json>, OrderedTree,
                                  NlohmannTree<nlohmann::json>>;
  return JsonReader<Tree>::read(text, source, limits);
}

template Result<nlohmann::json> parseJson(std::string_view, std::string_view, JsonLimits);
template Result<nlohmann::ordered_json> parseJson(std::string_view, std::string_view, JsonLimits);

Result<nlohmann::json> parseJsonObject(std::string_view text, std::string_view source,
                                       JsonLimits limits) {
  INGOT_ASSIGN(nlohmann::json json, parseJson(text, source, limits));
  if (!json.is_object())
    return fail("{} holds a JSON {}, expected an object", source, json.type_name());
  return json;
}

} // namespace ingot
