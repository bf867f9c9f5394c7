// Reads JSON into template values.
#pragma once

#include "text/jinja/Value.h"

namespace ingot::jinja {

/// Objects keep the order of their members, which shows in a rendered prompt.
Result<Value> parseJson(std::string_view text);

} // namespace ingot::jinja
