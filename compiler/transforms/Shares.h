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
Shares headShares(Shares shares, int64_t size);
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

using MaybeGrain = std::optional<Grain>;

/// The tensors that have a grain: the outputs of a linear layer whose input has none, and whatever
/// follows from such tensors column by column or head by head.
class Grains {
public:
  /// Only a tensor of f32 takes one, and its heads stay whole.
  void add(mlir::Value value, Grain grain);
  MaybeGrain of(mlir::Value value) const;
  /// Whether any list of each tensor's heads can be computed alone.
  bool haveLooseHeads(llvm::ArrayRef<mlir::Value> tensors) const;
  /// The grain that suits all the op's tensors, if each has one.
  MaybeGrain common(mlir::Operation *op, int64_t unit = 1) const;

private:
  llvm::DenseMap<mlir::Value, Grain> grains;
};

/// Cuts as evenly as the grain allows; earlier ranks get the larger shares. The last unit may be
/// short, and ranks for which no unit is left get no columns.
Shares cut(mlir::MLIRContext *context, int64_t width, Grain grain, int64_t ranks);

/// Cuts for the ops of one decoder, and keeps the op that has the fewest pieces.
class Cutter {
public:
  Cutter(const Grains &grains, int64_t ranks) : grains(grains), ranks(ranks) {}

  /// Returns whether the op has a piece for every rank.
  bool notePieces(mlir::Operation *op, int64_t pieces, const std::string &what);
  /// With too few pieces, it notes that and gives each rank all, so that planning goes on to find
  /// the tightest place.
  Shares cutFor(mlir::Operation *op, int64_t width, Grain grain, llvm::StringRef columns);
  /// Fails, naming the counts that work, if some op had too few.
  mlir::LogicalResult checkPieces() const;

  const Grains &grains;
  const int64_t ranks;

private:
  struct Limit {
    mlir::Operation *op = nullptr;
    int64_t pieces = INT64_MAX;
    std::string what;
  };

  Limit tightest;
};

} // namespace ingot::llm
