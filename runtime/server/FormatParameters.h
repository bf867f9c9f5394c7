// Reads the parameters that give a reply its form: `response_format`, `tools` and `tool_choice`.
#pragma once

#include "runtime/server/TextRequest.h"

namespace ingot::server {

using syntax::ReplyFormat;

void readResponseFormat(Fields &request, ReplyFormat &reply);
void readTools(Fields &request, ReplyFormat &format);

/// Gives `asked` its markup, and a grammar unless any text will do. `prompt` is a chat's.
/// `ignored` gains the keywords that the grammar does not hold a reply to; those of a strict schema
/// are refused.
ApiStatus applyReplyFormat(const ReplyFormat &format, const TextModel &model,
                           std::string_view prompt, TextRequest &asked, IgnoredNames &ignored);

} // namespace ingot::server
