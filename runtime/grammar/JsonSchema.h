// Turns a JSON Schema into a rule of a grammar.
#pragma once

#include "runtime/grammar/Grammar.h"

#include <nlohmann/json_fwd.hpp>

#include <set>

namespace ingot::grammar {

using Keywords = std::set<std::string>;

/// Every text of the rule is valid under the schema, but for the keywords that `unenforced` gains.
/// Unknown keywords and formats are annotations. Not every valid text is in the rule: declared
/// members keep their order, and others follow only if the schema describes them. Fails if the
/// schema is malformed or past a limit.
Result<State> addJsonSchema(Grammar &grammar, const nlohmann::ordered_json &schema,
                            Keywords &unenforced);

/// How a model writes the arguments of a call. Without any of these, it writes JSON.
struct Notation {
  /// Keys are bare, and strings are raw text between two of these.
  std::string_view quote;
  /// Rules that frame each argument, in place of braces and commas. An argument that is a string is
  /// then raw text, and any other is JSON.
  State beforeKey = deadEnd;
  State afterKey = deadEnd;
  State afterValue = deadEnd;
};

/// The same for an object in a model's notation. Its members come in any order if they are few.
Result<State> addArguments(Grammar &grammar, const nlohmann::ordered_json &schema,
                           const Notation &notation, Keywords &unenforced);

} // namespace ingot::grammar
