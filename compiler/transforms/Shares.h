// Says where a tensor's columns can be cut, and cuts them into a share for each rank.
#pragma once

#include "dialects/llm/LlmDialect.h"

namespace ingot::llm {

/// For each rank, the columns that it holds, in its order, as a DenseI32ArrayAttr. A row's heads
/// lie end to end. Null stands for the whole tensor on every rank.
using Shares = mlir::ArrayAttr;
using Columns = llvm::SmallVector<int32_t, 0>;

llvm::ArrayRef<int32_t> columnsOf(Shares shares, int64_t rank);
Shares mapShares(Shares shares, llvm::function_ref<Columns(llvm::ArrayRef<int32_t>)> map);
/// The heads that columns make up, and the reverse.
Columns headsOf(llvm::ArrayRef<int32_t> columns, int64_t size);
Columns columnsOfHeads(llvm::ArrayRef<int32_t> heads, int64_t size);

/// How a tensor can be computed in shares, each from a share of the weights.
struct Grain {
  /// Cuts lie at multiples of this.
  int64_t unit = 1;
  /// The larger a divisor of this they lie at, the better: the columns that read one KV head, or
  /// those to which kernels pad a row.
  int64_t group = 2 * blockElements;
  /// The row is this many runs, and columns at the same place in each read the same key head.
  int64_t cycles = 1;
};

/// The tensors that have a grain: the outputs of a linear layer whose input has none, and whatever
/// follows from such tensors column by column or head by head.
llvm::DenseMap<mlir::Value, Grain> findGrains(mlir::func::FuncOp decoder);

/// Cuts as evenly as the grain allows; earlier ranks get the larger shares. The last unit may be
/// short, and ranks for which no unit is left get no columns.
Shares cut(mlir::MLIRContext *context, int64_t width, Grain grain, int64_t ranks);

} // namespace ingot::llm
