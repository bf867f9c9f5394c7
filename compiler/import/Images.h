// Joins an image encoder to a decoder.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/vision/VisionTower.h"

namespace ingot {

/// The one that --mmproj names, or else the model's own if `source` is a folder that has one.
Result<std::optional<VisionTower>> findVisionTower(const std::filesystem::path &source,
                                                   const CompileOptions &options);

/// Fails unless the decoder has a place for images if and only if there is a tower.
Status addImageEncoder(ImportedModel &model, std::optional<VisionTower> tower);

} // namespace ingot
