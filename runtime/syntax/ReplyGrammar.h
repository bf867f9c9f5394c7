// Builds the grammar of a whole reply, with its reasoning and calls in the model's own syntax.
#pragma once

#include "runtime/grammar/JsonSchema.h"
#include "runtime/syntax/Markup.h"

namespace ingot::syntax {

struct SchemaFault {
  /// Otherwise the fault is in the schema of the content.
  bool isInTools = false;
  std::string message;
};

/// `ReplyParser` reads each of its texts as content or calls that satisfy `format`. `unenforced`
/// gains the keywords for which that is not ensured; in a strict schema they are a fault.
tl::expected<grammar::Grammar, SchemaFault> buildReplyGrammar(const ReplyFormat &format,
                                                              const ReplyMarkup &markup,
                                                              grammar::Keywords &unenforced);

} // namespace ingot::syntax
