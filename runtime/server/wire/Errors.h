// Spells a failure in each API's own shape.
#pragma once

#include "runtime/server/Json.h"

namespace ingot::server {

enum class Dialect : uint8_t { OpenAi, Anthropic, LlamaServer };

/// The body of a response. It has the error itself as its member `error`.
Json spellError(const ApiError &error, Dialect dialect);

} // namespace ingot::server
