// The order of the passes, for `ingot compile` and for `ingot-opt` alike.
#pragma once

#include "artifact/Artifact_generated.h"
#include "compiler/pipeline/Options.h"

#include <mlir/Pass/PassManager.h>

namespace ingot {

/// From an ONNX file's graph to a plain graph, or to a decoder if it has a cache.
void addRaisingPasses(mlir::OpPassManager &passes, const CompileOptions &options);
/// The flags that change the model itself. `--emit llm` prints the result.
void addFlagPasses(mlir::OpPassManager &passes, const CompileOptions &options);

/// Leaves a decoder whole, simplified and planned, as its description needs it.
void addDecoderPasses(mlir::OpPassManager &passes, const CompileOptions &options);
schema::Split splitOf(const CompileOptions &options);
/// Makes a function for each GPU, if there are several.
void addSplitPasses(mlir::OpPassManager &passes, const CompileOptions &options);
void addFusionPasses(mlir::OpPassManager &passes);
/// What a plain graph has in place of those three.
void addGraphPasses(mlir::OpPassManager &passes, const std::string &activations);

/// From either to the stage that `--emit kernel` prints. `choices` are those of `kernel-configure`.
void addKernelPasses(mlir::OpPassManager &passes, llvm::StringRef target,
                     llvm::ArrayRef<std::string> choices, bool byteScores);

} // namespace ingot
