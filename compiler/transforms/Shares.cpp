#include "compiler/transforms/Shares.h"

#include <numeric>

using namespace mlir;

namespace ingot::llm {
namespace {

int64_t headSizeOf(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return type.getRank() == 3 ? type.getDimSize(2) : 1;
}

/// The best distance between cuts that leaves a piece for every rank.
int64_t chooseStep(int64_t width, Grain grain, int64_t ranks) {
  for (int64_t pieces = 1; pieces < grain.group; ++pieces)
    if (int64_t step = std::lcm(grain.unit, grain.group / pieces);
        grain.group % pieces == 0 && llvm::divideCeilSigned(width, step) >= ranks)
      return step;
  return grain.unit;
}

} // namespace

ArrayRef<int32_t> columnsOf(Shares shares, int64_t rank) {
  return cast<DenseI32ArrayAttr>(shares[rank]).asArrayRef();
}

Shares mapShares(Shares shares, function_ref<Columns(ArrayRef<int32_t>)> map) {
  SmallVector<Attribute> mapped;
  for (auto columns : shares.getAsRange<DenseI32ArrayAttr>())
    mapped.push_back(DenseI32ArrayAttr::get(shares.getContext(), map(columns)));
  return ArrayAttr::get(shares.getContext(), mapped);
}

Shares headShares(Shares shares, int64_t size) {
  return mapShares(shares, [&](ArrayRef<int32_t> columns) {
    Columns heads;
    for (size_t index = 0; index < columns.size(); index += size)
      heads.push_back(columns[index] / size);
    return heads;
  });
}

Columns columnsOfHeads(ArrayRef<int32_t> heads, int64_t size) {
  Columns columns;
  for (int32_t head : heads)
    llvm::append_range(columns, llvm::seq<int32_t>(head * size, (head + 1) * size));
  return columns;
}

void Grains::add(Value value, Grain grain) {
  // An all-gather moves floats.
  if (auto type = dyn_cast<ShapedType>(value.getType()); !type || !type.getElementType().isF32())
    return;
  grain.unit = std::lcm(grain.unit, headSizeOf(value));
  grains[value] = grain;
}

MaybeGrain Grains::of(Value value) const {
  auto found = grains.find(value);
  return found == grains.end() ? MaybeGrain() : found->second;
}

bool Grains::haveLooseHeads(ArrayRef<Value> tensors) const {
  return llvm::all_of(
      tensors, [&](Value tensor) { return of(tensor) && of(tensor)->unit == headSizeOf(tensor); });
}

MaybeGrain Grains::common(Operation *op, int64_t unit) const {
  Grain joined = {unit, 1};
  for (Value operand : op->getOperands()) {
    if (!isa<ShapedType>(operand.getType()))
      continue;
    MaybeGrain grain = of(operand);
    if (!grain)
      return std::nullopt;
    joined = {std::lcm(joined.unit, grain->unit), std::max(joined.group, grain->group),
              std::max(joined.cycles, grain->cycles)};
  }
  return joined;
}

Shares cut(MLIRContext *context, int64_t width, Grain grain, int64_t ranks) {
  bool repeats =
      width % (grain.cycles * grain.unit) == 0 && width / grain.cycles / grain.unit >= ranks;
  int64_t period = repeats ? width / grain.cycles : width;
  int64_t step = chooseStep(period, grain, ranks), steps = llvm::divideCeil(period, step);
  SmallVector<Attribute> shares;
  for (int64_t rank = 0, begin = 0; rank < ranks; ++rank) {
    int64_t end = std::min(period, begin + step * (steps / ranks + (rank < steps % ranks)));
    Columns columns;
    for (int64_t start = 0; start < width; start += period)
      llvm::append_range(columns, llvm::seq<int32_t>(start + begin, start + end));
    shares.push_back(DenseI32ArrayAttr::get(context, columns));
    begin = end;
  }
  return ArrayAttr::get(context, shares);
}

bool Cutter::notePieces(Operation *op, int64_t pieces, const std::string &what) {
  if (pieces < tightest.pieces)
    tightest = {op, pieces, what};
  return pieces >= ranks;
}

Shares Cutter::cutFor(Operation *op, int64_t width, Grain grain, StringRef columns) {
  int64_t pieces = llvm::divideCeil(width, grain.unit);
  if (notePieces(op, pieces,
                 (Twine(width) + " " + columns + ", in " + Twine(pieces) + " run(s) of " +
                  Twine(grain.unit) + " that keep heads and quantization blocks whole")
                     .str()))
    return cut(op->getContext(), width, grain, ranks);
  SmallVector<Attribute> all(ranks, cut(op->getContext(), width, grain, 1)[0]);
  return ArrayAttr::get(op->getContext(), all);
}

LogicalResult Cutter::checkPieces() const {
  if (tightest.pieces >= ranks)
    return success();
  return emitError(tightest.op->getLoc())
         << "cannot split this across " << ranks << " GPUs, since it has only " << tightest.what
         << "; --tensor-parallel can be "
         << (tightest.pieces == 1 ? "only 1" : "1 to " + std::to_string(tightest.pieces))
         << " for this model, and --layer-split keeps layers whole";
}

} // namespace ingot::llm
