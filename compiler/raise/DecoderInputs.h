// Tells the ONNX importer what a decoder's inputs are.
#pragma once

#include "compiler/onnx/ImportOnnx.h"

namespace ingot::raise {

/// If the inputs are a decoder's, gives them the sizes of one step of one sequence.
bool refineDecoderInputs(llvm::MutableArrayRef<onnx::Input> inputs);

} // namespace ingot::raise
