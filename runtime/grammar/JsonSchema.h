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

} // namespace ingot::grammar
