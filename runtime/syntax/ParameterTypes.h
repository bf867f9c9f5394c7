// The types that a tool's schema allows its parameters, for calls whose text does not tell.
#pragma once

#include "runtime/grammar/Grammar.h"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace ingot::syntax {

/// A set of JSON's types.
using Types = uint8_t;
inline constexpr Types nullType = 1, booleanType = 2, integerType = 4, fractionType = 8,
                       stringType = 16, arrayType = 32, objectType = 64, anyType = 127;

struct ParameterTypes {
  std::map<std::string, Types, std::less<>> declared;
  Types others = anyType;

  Types of(std::string_view name) const {
    auto found = declared.find(name);
    return found == declared.end() ? others : found->second;
  }
};

/// Follows `$ref`, `anyOf` and the like. What is malformed, or past the limit on `work`, allows any
/// type.
ParameterTypes parameterTypesOf(const nlohmann::ordered_json &schema, grammar::Grammar &work);

/// Whether the text is one JSON value, of one of the types, with no white space before it.
bool isJsonOf(std::string_view text, Types types);

} // namespace ingot::syntax
