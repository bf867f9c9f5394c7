// Gives a plain graph what the files around it say about text: its tokenizer and its pooling.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

Status addEncoderFiles(ImportedModel &model, const CompileOptions &options);

} // namespace ingot
