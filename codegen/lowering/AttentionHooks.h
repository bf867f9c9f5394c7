// The one lowering of masks and score changes: to the scalar regions of a `kernel.attention`.
#pragma once

#include "codegen/lowering/KernelBuilder.h"

namespace ingot::kernel {

/// An attention op of any dialect, as far as its mask and its score need it. A term that reads a
/// new operand adds a pure method here, so that it builds only once every op has an answer.
class AttentionOperands {
public:
  struct Rules {
    llm::MaskAttr mask;
    llm::ScoreAttr score;
    llm::QueryPositions positions = llm::QueryPositions::AfterCache;
    bool positionsMayBeNegative = false;
    /// A bias of at most this hides its key.
    float hidingBias;
    /// What the source's softmax takes for the score of a hidden key.
    float hiddenScore;
  };

  /// The arguments of a region, as `kernel.attention` describes them.
  struct Query {
    mlir::Value token, head, position, index, spanBegin, spanEnd;
  };

  virtual ~AttentionOperands() = default;

  virtual Rules rules() = 0;
  /// The mask's `tensor` term.
  virtual mlir::Value visible(const Query &query, mlir::Value key) = 0;
  /// ALiBi's.
  virtual mlir::Value slope(mlir::Value head) = 0;
  /// These two are null if the op has no such operand.
  virtual mlir::Value bias(const Query &query, mlir::Value key) = 0;
  virtual mlir::Value sink(mlir::Value head) = 0;
  /// May report a fault for a score before its bias. `isVisible` builds the mask for its key.
  virtual void checkScore(mlir::Value score, llvm::function_ref<mlir::Value()> isVisible) = 0;
};

/// Builds the `kernel.attention` over a source.
void attend(KernelBuilder &kernel, mlir::Value source, AttentionOperands &operands);

} // namespace ingot::kernel
