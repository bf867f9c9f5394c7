// Parses the JSON of a Hugging Face folder.
#pragma once

#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot {

/// Gemma 3's tokenizer.json, among the largest, has 1.8 million.
inline constexpr size_t maxJsonValues = 1 << 22;

/// `source` names the text in errors.
Result<nlohmann::json> parseJson(std::string_view text, std::string_view source, size_t maxValues);
Result<nlohmann::json> parseJsonObject(std::string_view text, std::string_view source,
                                       size_t maxValues = maxJsonValues);

} // namespace ingot
