// What the attention and rotary embedding ops share: tensors of heads, and attention on them.
#pragma once

#include "compiler/onnx/Node.h"

namespace ingot::onnx {

/// [B, S, H * D] as [B, H, S, D].
mlir::Value splitHeads(graph::Builder &builder, mlir::Value rows, int64_t heads);
mlir::Value mergeHeads(graph::Builder &builder, mlir::Value heads);
Result<int64_t> headCount(Node &node, std::string_view name);
/// An input as [B, H, S, D], where the attribute `heads` says how to split one of three axes.
Result<mlir::Value> headsOf(Node &node, size_t index, std::string_view heads);

/// The operands of `graph.attention`, before they are made to fit each other.
struct Attention {
  mlir::Value queries, keys, values, offset, keyLength, visible, bias, sinks;
  /// How far a query sees before and after its own position.
  std::optional<int64_t> behind, ahead;
  std::optional<float> scale;
  float softcap = 0;

  Shape scoreShape() const {
    llvm::ArrayRef<Dim> shape = graph::shapeOf(queries);
    return {shape[0], shape[1], shape[2], graph::shapeOf(keys)[2]};
  }
};

/// Puts the node's inputs `index` and `index + 1` before the keys and the values.
Status prependPast(Node &node, size_t index, Attention &attention);
/// If `padded`, a mask that is too short hides the keys after it. Otherwise it must broadcast.
void addMask(graph::Builder &builder, mlir::Value mask, bool padded, Attention &attention);
/// Makes the operands fit, in place, and builds the op.
Result<mlir::Value> attend(graph::Builder &builder, Attention &attention);

/// `cos` and `sin` broadcast to [B, S, R / 2].
mlir::Value rotate(graph::Builder &builder, mlir::Value heads, mlir::Value cos, mlir::Value sin,
                   bool adjacent);
/// The positions of S tokens for each of the first positions in `first`, as [B or 1, S].
mlir::Value positionsFrom(graph::Builder &builder, mlir::Value first, Dim tokens);

} // namespace ingot::onnx
