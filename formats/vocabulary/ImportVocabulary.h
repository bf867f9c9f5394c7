// Reads a model's tokenizer and chat templates into the form that an artifact stores.
#pragma once

#include "artifact/Vocabulary_generated.h"
#include "support/Result.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace ingot {

class GgufFile;

/// From the `tokenizer.*` metadata. Empty if the file has no tokenizer.
Result<std::optional<schema::VocabularyT>> importVocabulary(const GgufFile &file);

/// From a Hugging Face folder's tokenizer.json and the files that go with it. Empty if the folder
/// has no tokenizer.
Result<std::optional<schema::VocabularyT>> importVocabulary(const std::filesystem::path &folder);

/// The files that `importVocabulary` reads in this folder.
std::vector<std::filesystem::path> vocabularyFiles(const std::filesystem::path &folder);

} // namespace ingot
