// The parameters of OpenAI, llama-server and vLLM that this server does not act on.
#pragma once

#include "runtime/server/Fields.h"

namespace ingot::server {

/// Accepts those that cannot change a reply, and the others at the values with which they do
/// nothing. To ignore any other value would give the client a reply that it did not ask for.
void checkForeignParameters(Fields &request);

} // namespace ingot::server
