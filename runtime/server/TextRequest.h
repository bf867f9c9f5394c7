// A request for text, once it has been read and checked.
#pragma once

#include "runtime/batching/Request.h"
#include "runtime/grammar/Grammar.h"
#include "runtime/server/Fields.h"
#include "runtime/server/ReasoningBudget.h"
#include "runtime/server/TextModel.h"

namespace ingot::server {

struct Prompt {
  std::vector<uint32_t> tokens;
  /// Absent if the client sent tokens.
  std::optional<std::string> text;
  /// One for each of the request's images.
  std::vector<Span> spans;
};

struct TextRequest {
  /// For the prompts, the grammar and the markup.
  Charge charge;
  bool isChat = false;
  std::vector<Prompt> prompts;
  /// For each prompt.
  size_t choices = 1;
  /// All but the prompt, its spans, the filter and the callbacks.
  batching::Request settings;
  std::shared_ptr<const std::vector<std::string>> stops;
  /// Null if any text will do.
  std::shared_ptr<const grammar::Grammar> grammar;
  std::shared_ptr<const syntax::ReplyMarkup> markup;
  std::optional<ReasoningLimit> reasoningLimit;
  bool echoes = false;
  bool streams = false;
  bool streamsUsage = false;
  /// Whether a stream tells how far its prompt has been read.
  bool streamsProgress = false;
  /// Whether the response says which service tier it had.
  bool namesTier = false;
  /// Whom the client says that it speaks for, and its `cache_salt`.
  ContentKey user = {};
  ContentKey cacheSalt = {};
};

/// Read the bodies of /v1/chat/completions and /v1/completions.
ApiResult<TextRequest> readChat(Fields request, const TextModel &model);
ApiResult<TextRequest> readCompletion(Fields request, const TextModel &model);

/// The prompt that `readChat` makes of a body, as text, which is added to `charge`.
ApiResult<std::string> renderChat(Fields request, const TextModel &model, Charge &charge);
/// The length of that prompt, even if it is beyond the context.
ApiResult<size_t> countChatTokens(Fields request, const TextModel &model);

/// The parameters that both kinds of request have.
TextRequest readCommonParameters(Fields &request, const TextModel &model);

/// A text or a list of token ids, or a list of either. Texts get the tokenizer's BOS and EOS.
/// The prompts are added to `charge`.
ApiResult<std::vector<Prompt>> readPrompts(Fields &request, const std::string &name,
                                           const TextModel &model, Charge &charge);
ApiResult<std::vector<uint32_t>> readTokenIds(const Json *list, const std::string &name,
                                              const Tokenizer &tokenizer, Charge &charge);

} // namespace ingot::server
