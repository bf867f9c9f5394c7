// Parses the JSON of a Hugging Face folder.
#pragma once

#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot {

/// `source` names the text in errors.
Result<nlohmann::json> parseJsonObject(std::string_view text, std::string_view source);

} // namespace ingot
