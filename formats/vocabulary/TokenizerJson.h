// Reads Hugging Face's tokenizer.json.
#pragma once

#include "artifact/Vocabulary_generated.h"
#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace ingot {

// These functions let nlohmann::json's exceptions for a value of the wrong type pass.

/// The member `key`, or null if there is none.
const nlohmann::json &member(const nlohmann::json &object, std::string_view key);
/// A member that is null counts as absent.
bool flag(const nlohmann::json &object, std::string_view key, bool fallback = false);
std::string text(const nlohmann::json &object, std::string_view key,
                 std::string_view fallback = {});

/// nlohmann::json would round a fraction, and wrap a number that is too large.
Result<int64_t> readInteger(const nlohmann::json &value);

Status readTokenizerJson(const nlohmann::json &document, schema::VocabularyT &vocabulary);

/// `token` is an entry of `added_tokens`, or of tokenizer_config.json's `added_tokens_decoder`.
Status readAddedToken(int64_t id, const nlohmann::json &token, schema::VocabularyT &vocabulary);

} // namespace ingot
