// Computes the values of a fusion as tiles of one layout: any prologue or epilogue of a kernel.
#pragma once

#include "codegen/lowering/llm/LlmProgram.h"

namespace ingot::kernel {

/// Applies a copy of an `llm` op's scalar region to tiles.
mlir::Value mapRegion(LlmKernel &kernel, TileType result, mlir::ValueRange tiles,
                      mlir::Region &region);

class TileBuilder {
public:
  TileBuilder(LlmKernel &kernel, llm::FusionOp fusion, mlir::Value layout)
      : kernel(kernel), layout(layout), fusion(fusion) {}

  /// Builds the ops of the fusion that give the value; one from outside is loaded.
  mlir::Value get(mlir::Value value);
  /// For a value that the kernel's core computes.
  void set(mlir::Value value, mlir::Value tile) { tiles[value] = tile; }
  /// Writes the value to memory if it is one of the fusion's results.
  void storeIfResult(mlir::Value value);
  /// Writes the fusion's results that `get` has computed on its way, as a prologue may. `repeated`
  /// says that every workgroup along x computes the same strip.
  void storeComputedResults(bool repeated);
  /// Gives every row the same elements, from a buffer of the program.
  mlir::Value broadcast(mlir::Value buffer);
  TileType floats() { return kernel.floatTile(layout); }

  LlmKernel &kernel;
  const mlir::Value layout;

private:
  mlir::Value read(mlir::Value value);

  llm::FusionOp fusion;
  llvm::DenseMap<mlir::Value, mlir::Value> tiles;
};

} // namespace ingot::kernel
