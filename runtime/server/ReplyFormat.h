// What form a request demands of its replies: `response_format`, `tools` and `tool_choice`.
#pragma once

#include "runtime/server/Generation.h"

namespace ingot::server {

using syntax::ReplyFormat;

void readResponseFormat(Fields &request, ReplyFormat &reply);
void readTools(Fields &request, ReplyFormat &format);

/// Gives the generation its markup, and a grammar unless any text will do. `prompt` is a chat's.
/// `ignored` gains the keywords that the grammar does not hold a reply to; those of a strict schema
/// are refused.
ApiStatus applyReplyFormat(const ReplyFormat &format, const TextModel &model,
                           std::string_view prompt, Generation &generation, IgnoredNames &ignored);

} // namespace ingot::server
