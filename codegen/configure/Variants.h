// The launch programs that each op is configured for.
#pragma once

#include "codegen/targets/Target.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <optional>

namespace ingot::kernel {

/// Up to this many rows of a prompt take a thin matmul. The few workgroups of a large one would
/// leave most of the GPU idle.
inline constexpr int64_t maxThinRows = 64;
/// A batch of more sequences takes thin matmuls whose weights serve several tiles of tokens.
inline constexpr int64_t maxNarrowBatch = 32;
inline constexpr int64_t maxWideBatch = 256;

struct Variant {
  llvm::StringRef name;
  /// Whether attention takes each row as a sequence of one token.
  bool isDecode = false;
  std::optional<int64_t> mostTokens;
  /// Set for the rounds of artifact/Rounds.h: the most rows of a sequence.
  std::optional<int64_t> roundRows;

  bool hasOneToken() const { return mostTokens == 1; }
  bool hasFewTokens() const { return mostTokens.has_value(); }
  bool isWide() const { return mostTokens > maxThinRows; }
};

/// Those of a decoder's rank, a follower or a drafter, in the order in which the runtime tries
/// them. In the last of each of a decoder's phases, a row's result does not depend on the other
/// rows.
llvm::SmallVector<Variant> variantsOf(mlir::func::FuncOp decoder, const Target &target);

inline constexpr Variant graphVariant = {.name = "graph"};

} // namespace ingot::kernel
