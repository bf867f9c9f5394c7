// What form a request demands of its replies: `response_format`, `tools` and `tool_choice`.
#pragma once

#include "runtime/grammar/Grammar.h"
#include "runtime/server/Fields.h"
#include "runtime/server/Markup.h"

namespace ingot::server {

/// The pointers lead into the request.
struct ReplyFormat {
  struct Tool {
    std::string name;
    /// Null if it takes none.
    const Json *parameters = nullptr;
    bool isStrict = false;
  };

  /// What the prompt leaves unfinished of the assistant's own message.
  enum class Continues { Nothing, Reasoning, Content };

  /// Of the content; null for any text.
  const Json *schema = nullptr;
  bool isSchemaStrict = false;
  /// Those that may be called.
  std::vector<Tool> tools;
  bool mustCall = false;
  bool allowsSeveralCalls = true;
  /// Whether the reply may start with reasoning, which is free text.
  bool mayReason = false;
  Continues continues = Continues::Nothing;
};

void readResponseFormat(Fields &request, ReplyFormat &reply);
void readTools(Fields &request, ReplyFormat &format);

ToolNames toolNamesOf(const ReplyFormat &format);

/// Null if the format allows any text. The grammar is added to `charge`. `ignored` gains the
/// keywords that it does not hold a reply to; those of a strict schema are refused.
ApiResult<std::shared_ptr<const grammar::Grammar>> buildGrammar(const ReplyFormat &format,
                                                                const ReplyMarkup &markup,
                                                                Charge &charge,
                                                                IgnoredNames &ignored);

} // namespace ingot::server
