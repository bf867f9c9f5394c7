// Finds the drafter that is to be compiled with a model.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/models/Models.h"

namespace ingot {

/// The model's own, in its file or in one beside it.
Result<std::optional<DrafterDescription>> findDraftLayer(const ModelDescription &model);

/// Fails if both have a tokenizer, and their tokens differ.
Status checkSameTokens(const ImportedModel &model, const DrafterDescription &drafter);

} // namespace ingot
