// Recasts a conversation in the forms that its chat template takes.
#pragma once

#include "runtime/server/Messages.h"

namespace ingot::server {

/// The template's variable `messages`. What it would refuse or leave out joins a neighbour, and
/// never moves to an earlier turn, so the prompts of a conversation keep their common start. What
/// cannot be shown at all is added to `ignored`.
Json fitMessages(std::vector<Message> messages, const TemplateHabits &habits,
                 IgnoredNames &ignored);

/// Removes the assistant's messages at the end, and makes one of them. The last has no calls.
Message takeLastReply(std::vector<Message> &messages);

} // namespace ingot::server
