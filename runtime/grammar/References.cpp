// Finds the schema that a `$ref` names.
#include "runtime/grammar/References.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace ingot::grammar {

static constexpr size_t maxReferences = 1024;

static std::string percentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t index = 0; index < text.size(); ++index) {
    auto byte = static_cast<uint8_t>(text[index]);
    if (byte == '%' && index + 2 < text.size()) {
      const char *digits = text.data() + index + 1;
      uint8_t coded = 0;
      if (std::from_chars(digits, digits + 2, coded, 16).ptr == digits + 2) {
        byte = coded;
        index += 2;
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void References::collectNames(const Json &value) {
  if (!value.is_structured())
    return;
  for (auto [keyword, prefix] : {std::pair("$id", ""), std::pair("$anchor", "#")})
    if (auto name = value.find(keyword); name != value.end() && name->is_string())
      named->emplace(prefix + name->get<std::string>(), &value);
  for (const Json &inner : value)
    collectNames(inner);
}

Result<const References::Json *> References::search(std::string_view reference) {
  if (reference == "#" || reference.starts_with("#/")) {
    // Generators differ on whether they encode the names.
    std::string pointer(reference.substr(1));
    for (const std::string &spelling : {pointer, percentDecoded(pointer)}) {
      try {
        return &root.at(Json::json_pointer(spelling));
      } catch (const Json::exception &) {
        continue;
      }
    }
  } else {
    if (!named) {
      named.emplace();
      collectNames(root);
    }
    if (auto found = named->find(reference); found != named->end())
      return found->second;
    if (!reference.starts_with('#'))
      return nullptr;
  }
  return fail("'$ref' is '{}', which is not in the schema", reference);
}

Result<const References::Json *> References::resolve(std::string_view reference) {
  if (auto known = targets.find(reference); known != targets.end())
    return known->second;
  if (targets.size() == maxReferences)
    return fail("'$ref' names more than {} schemas, which is the limit", maxReferences);
  INGOT_ASSIGN(const Json *target, search(reference));
  return targets[reference] = target;
}

} // namespace ingot::grammar
