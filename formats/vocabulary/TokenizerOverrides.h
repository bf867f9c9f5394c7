// The keys of tokenizer_config.json with which transformers overrides tokenizer.json.
#pragma once

#include "artifact/Vocabulary_generated.h"
#include "support/Result.h"

#include <nlohmann/json_fwd.hpp>

#include <filesystem>

namespace ingot {

/// `settings` are those of `folder`. Like the readers of tokenizer.json, it throws on a value of
/// the wrong type.
Status applyOverrides(const nlohmann::json &settings, const std::filesystem::path &folder,
                      schema::VocabularyT &vocabulary);

} // namespace ingot
