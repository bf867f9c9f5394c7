// Renders a parsed template.
#pragma once

#include "text/jinja/Syntax.h"

namespace ingot::jinja {

/// An error starts with the line at fault, unless the template raised it: then it is the template's
/// own words after "it refuses this input: ".
Result<std::string> render(const Block &body, const Dict &variables);

} // namespace ingot::jinja
