// What a chat request asks of the model's reasoning, and how its template spells that.
#pragma once

#include "runtime/server/FormatParameters.h"
#include "runtime/server/Messages.h"
#include "runtime/server/ReasoningBudget.h"

namespace ingot::server {

/// Reads `reasoning_effort` and the budget. What the template can express goes into its
/// `variables`, unless the request has set those itself.
std::optional<ReasoningLimit> readReasoning(Fields &request, const TextModel &model,
                                            const TemplateHabits &habits, Json &variables);

/// Adds the start of a reply, which has one text, to a prompt that ends where a reply begins.
ReplyFormat::Continues beginReply(std::string &prompt, const Message &start, const TextModel &model,
                                  const TemplateHabits &habits);

} // namespace ingot::server
