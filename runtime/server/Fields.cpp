#include "runtime/server/Fields.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::server {

struct Fields::Document {
  IgnoredNames &ignored;
  Charge charge;
  Json root;
  ApiStatus status;
};

Fields::Fields(std::shared_ptr<Document> document, const Json &members, std::string path)
    : document(std::move(document)), members(&members), path(std::move(path)) {}

ApiResult<Fields> Fields::parse(std::string_view body, const Charge &request,
                                IgnoredNames &ignored) {
  auto document = std::make_shared<Document>(Document{.ignored = ignored});
  {
    INGOT_ASSIGN(Charge loan, request.borrow(parsingBytes(body), "the parsing of the JSON"));
    INGOT_ASSIGN(document->root, parseJson(body));
  }
  INGOT_ASSIGN(document->charge, request.hold(memoryBytes(document->root), "the JSON"));
  if (!document->root.is_object())
    return fail("the body should be a JSON object, not {}", document->root.type_name());
  return Fields(document, document->root, "");
}

ApiResult<Fields> Fields::translated(Json body) const {
  INGOT_ASSIGN(Charge held, charge().hold(memoryBytes(body), "the JSON"));
  auto made = std::make_shared<Document>(
      Document{.ignored = ignored(), .charge = std::move(held), .root = std::move(body)});
  return Fields(made, made->root, "");
}

IgnoredNames &Fields::ignored() const { return document->ignored; }

const Charge &Fields::charge() const { return document->charge; }

const Json *Fields::find(std::string_view name) const {
  auto found = members->find(std::string(name));
  return found == members->end() || found->is_null() ? nullptr : &*found;
}

bool Fields::has(std::string_view name) const { return find(name) != nullptr; }

bool Fields::hasText(std::string_view name) const { return has(name) && find(name)->is_string(); }

const Json *Fields::any(std::string_view name) {
  const Json *value = find(name);
  if (value)
    taken.push_back(value);
  return value;
}

const Json *Fields::expect(std::string_view name, bool (*isRight)(const Json &),
                           std::string_view kind) {
  const Json *value = any(name);
  if (!value || isRight(*value))
    return value;
  refuse(name, fmt::format("should be {}, not {}", kind,
                           value->is_number() ? toText(*value) : value->type_name()));
  return nullptr;
}

std::optional<bool> Fields::flag(std::string_view name) {
  const Json *value = expect(name, [](const Json &v) { return v.is_boolean(); }, "true or false");
  return value ? std::optional(value->get<bool>()) : std::nullopt;
}

std::optional<int64_t> Fields::integer(std::string_view name, int64_t least, int64_t most) {
  const Json *value = expect(name, isInteger, "an integer");
  if (!value)
    return std::nullopt;
  if (auto exact = value->get<long double>(); exact >= least && exact <= most)
    return value->get<int64_t>();
  refuse(name, fmt::format("is {}; it should be from {} to {}", toText(*value), least, most));
  return std::nullopt;
}

std::optional<double> Fields::number(std::string_view name, double least, double most) {
  const Json *value = expect(name, [](const Json &v) { return v.is_number(); }, "a number");
  if (!value)
    return std::nullopt;
  if (auto number = value->get<double>(); number >= least && number <= most)
    return number;
  refuse(name, fmt::format("is {}; it should be from {} to {}", toText(*value), least, most));
  return std::nullopt;
}

std::optional<std::string> Fields::text(std::string_view name) {
  const Json *value = expect(name, [](const Json &v) { return v.is_string(); }, "a string");
  return value ? std::optional(value->get<std::string>()) : std::nullopt;
}

std::string Fields::requiredText(std::string_view name) {
  if (!has(name))
    refuse(name, "is required");
  return text(name).value_or("");
}

std::optional<std::string> Fields::choice(std::string_view name,
                                          std::initializer_list<std::string_view> allowed) {
  std::optional<std::string> value = text(name);
  if (!value || std::ranges::count(allowed, *value) > 0)
    return value;
  refuse(name, fmt::format("is '{}', which is not supported; use '{}'", *value,
                           fmt::join(allowed, "' or '")));
  return std::nullopt;
}

Fields Fields::object(std::string_view name) {
  static const Json empty = Json::object();
  const Json *value = expect(name, [](const Json &v) { return v.is_object(); }, "an object");
  return {document, value ? *value : empty, fmt::format("{}{}.", path, name)};
}

std::vector<Fields> Fields::objects(std::string_view name) {
  std::vector<Fields> items;
  const Json *list = expect(name, [](const Json &v) { return v.is_array(); }, "an array");
  for (size_t index = 0; list && index < list->size(); ++index) {
    const Json &item = (*list)[index];
    std::string itemName = fmt::format("{}[{}]", name, index);
    if (item.is_object())
      items.push_back({document, item, path + itemName + "."});
    else
      refuse(itemName, fmt::format("should be an object, not {}", item.type_name()));
  }
  return items;
}

void Fields::refuse(std::string_view name, std::string_view complaint) {
  if (document->status)
    document->status = badParameter(path + std::string(name), complaint);
}

void Fields::refuse(ApiError error) {
  if (document->status)
    document->status = tl::unexpected(std::move(error));
}

void Fields::pass(std::initializer_list<std::string_view> names) {
  for (std::string_view name : names)
    any(name);
}

void Fields::onlyNeutral(std::string_view name, std::span<const Json> neutral) {
  const Json *value = any(name);
  if (!value || std::ranges::count(neutral, *value) > 0)
    return;
  if (neutral.empty())
    refuse(name, "is not supported");
  else
    refuse(name, fmt::format("is not supported, except as {}", toText(neutral.front())));
}

void Fields::onlyNeutral(std::string_view name, std::initializer_list<Json> neutral) {
  onlyNeutral(name, std::span(neutral));
}

void Fields::noteIgnored(std::string_view name) {
  ignored().add(path + std::string(name.substr(0, IgnoredNames::maxNameBytes)));
}

void Fields::ignoreRest() {
  for (const auto &[name, value] : members->get_ref<const Json::object_t &>()) {
    if (!document->status || value.is_null() || std::ranges::count(taken, &value) > 0)
      continue;
    if (ignored().isStrict())
      refuse(name, "is not a known parameter, and the server was started with --strict");
    else
      noteIgnored(name);
  }
}

Json Fields::unread() const {
  // The keys are constant, so growing would copy each value. Callers add a few members.
  constexpr size_t spareMembers = 16;
  Json::object_t rest;
  rest.reserve(members->size() + spareMembers);
  for (const auto &[name, value] : members->get_ref<const Json::object_t &>())
    if (std::ranges::count(taken, &value) == 0)
      rest.emplace_back(name, value);
  return rest;
}

ApiStatus Fields::status() const { return document->status; }

ApiStatus Fields::finish() {
  ignoreRest();
  return status();
}

} // namespace ingot::server
