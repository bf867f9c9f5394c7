// Parses JSON that a user or a download supplies, in bounded time and memory.
#pragma once

#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot {

/// Code that walks a document may recurse.
inline constexpr int maxJsonNesting = 64;

/// The defaults suit a model's files.
struct JsonLimits {
  /// The limit that the safetensors format puts on its header.
  size_t maxBytes = 100'000'000;
  /// Gemma 3's tokenizer.json, among the largest, has 1.8 million.
  size_t maxValues = 1 << 22;
};

/// `Json` is nlohmann::json, or nlohmann::ordered_json to keep the order of members. `source` names
/// the text in errors. A BOM is skipped, and a repeated key keeps its last value.
template <class Json = nlohmann::json>
Result<Json> parseJson(std::string_view text, std::string_view source, JsonLimits limits = {});

/// Refuses any other kind of value.
Result<nlohmann::json> parseJsonObject(std::string_view text, std::string_view source,
                                       JsonLimits limits = {});

} // namespace ingot
