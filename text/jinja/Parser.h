// Parses a template's statements.
#pragma once

#include "text/jinja/Syntax.h"

namespace ingot::jinja {

/// An error starts with the line at fault.
Result<Block> parse(std::string_view source);

} // namespace ingot::jinja
