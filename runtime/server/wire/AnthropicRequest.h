// Translates a request of Anthropic's Messages API.
#pragma once

#include "runtime/server/Fields.h"
#include "runtime/server/TextModel.h"
#include "runtime/server/wire/Origins.h"

namespace ingot::server {

/// Gives a chat completion's body, and sets `origins`, which are added to `charge`.
ApiResult<Fields> translateAnthropic(Fields request, const TextModel &model, Origins &origins,
                                     Charge &charge);

/// Answers /v1/messages/count_tokens.
ApiResult<size_t> countAnthropicTokens(Fields request, const TextModel &model);

} // namespace ingot::server
