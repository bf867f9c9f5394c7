#include "codegen/lowering/llm/EarlyRounding.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

/// What lies between a value and the linear layers of a fusion.
struct Prologue {
  llm::HadamardOp rotation;
  llm::RmsNormOp norm;
};

bool isUsedOnlyBy(Value value, function_ref<bool(Operation *)> accepts) {
  return llvm::all_of(value.getUsers(), accepts);
}

/// The prologue that starts with `reader`, if the rest of the fusion needs nothing of it.
std::optional<Prologue> matchPrologue(LlmProgram &program, Operation *reader) {
  auto fusion = dyn_cast<llm::FusionOp>(reader->getParentOp());
  if (!fusion || !isa_and_present<llm::LinearOp>(fusion.getCore()))
    return std::nullopt;
  Prologue prologue;
  while (!isa<llm::LinearOp>(reader)) {
    // Of one token, the wanted row can only be its own.
    bool passesOn = isa<llm::OutputRowsOp>(reader) && program.mostTokens() == 1;
    if (isa<llm::RmsNormOp>(reader) && !prologue.norm)
      prologue.norm = cast<llm::RmsNormOp>(reader);
    else if (isa<llm::HadamardOp>(reader) && !prologue.norm && !prologue.rotation)
      prologue.rotation = cast<llm::HadamardOp>(reader);
    else if (!passesOn)
      return std::nullopt;
    Value next = reader->getResult(0);
    if (next.use_empty() ||
        (!next.hasOneUse() && !isUsedOnlyBy(next, llvm::IsaPred<llm::LinearOp>)))
      return std::nullopt;
    reader = *next.user_begin();
  }
  return prologue;
}

/// The elements that can share a scale in a tile of this layout, or 0 if it cannot be rounded.
int64_t groupOf(Type layout, const Prologue &prologue, int64_t waveSize) {
  if (auto strip = dyn_cast<StripType>(layout)) {
    int64_t rotated = prologue.rotation ? llm::HadamardOp(prologue.rotation).getSize() : 1;
    bool fits = strip.getWidth() % std::max(rotated, llm::blockElements) == 0 &&
                rotated <= strip.getRun() * std::min(strip.getThreads(), waveSize) &&
                strip.getRun() <= matrixSize;
    // A norm's weight is a row, which the strip of one head cannot read.
    return fits && (!prologue.norm || strip.getHeads() == 1) ? llm::blockElements : 0;
  }
  if (prologue.rotation)
    return 0;
  if (auto matVec = dyn_cast<MatVecType>(layout))
    return std::min(matVec.getRows(), llm::blockElements);
  return isa<ThinType>(layout) ? llm::blockElements : 0;
}

void storeRounded(LlmKernel &kernel, Value layout, Value tile, Prologue prologue, Value rounded) {
  if (prologue.rotation)
    tile = HadamardOp::create(kernel, tile.getType(), tile, prologue.rotation.getSize());
  Value squares;
  if (llm::RmsNormOp norm = prologue.norm) {
    float width = llm::rowWidth(norm.getType());
    squares = kernel.mapFloats(tile, [&](ValueRange x) {
      Value square = arith::MulFOp::create(kernel, x[0], x[0]);
      Value epsilon = kernel.floatConstant(norm.getEpsilon().convertToFloat());
      square = arith::AddFOp::create(kernel, square, epsilon);
      return arith::MulFOp::create(kernel, square, kernel.floatConstant(1 / width));
    });
    if (norm.getWeight()) {
      Value weight = BroadcastOp::create(kernel, tile.getType(), layout,
                                         kernel.parameter(kernel.program.vector(norm.getWeight())));
      tile = kernel.mapFloats({tile, weight}, [&](ValueRange pair) {
        return arith::MulFOp::create(kernel, pair[0], pair[1]);
      });
    }
  }
  StoreActivationsOp::create(kernel, tile, kernel.parameter(rounded), squares);
  kernel.describe("round");
}

/// Returns whether the reader's fusion now has its input.
bool roundFor(LlmKernel &kernel, Value layout, Value tile, Operation *reader) {
  LlmProgram &program = kernel.program;
  std::optional<Prologue> prologue = matchPrologue(program, reader);
  if (!prologue)
    return false;
  auto fusion = cast<llm::FusionOp>(reader->getParentOp());
  if (program.roundedInputs.contains(fusion))
    return true;

  ActivationsType plain = activationsOf(program.selection, fusion, /*inBlocks=*/true);
  const Tuning &tuning = program.selection.tuning;
  int64_t group = groupOf(layout.getType(), *prologue, tuning.waveSize());
  if (group == 0 || plain.getSize() != plain.getWidth())
    return false;
  auto type = kernel.getType<ActivationsType>(plain.getElement(), plain.getWidth(), group,
                                              prologue->norm != nullptr);
  bool forMatVec = program.mostTokens() == 1 && tuning.fitsMatVec(type);
  if (group != llm::blockElements && !forMatVec)
    return false;
  Value rounded = program.scratchRows(type, type.getRowBytes());
  storeRounded(kernel, layout, tile, *prologue, rounded);
  program.roundedInputs[fusion] = rounded;
  return true;
}

/// Returns whether every reader of the value was served.
bool roundForReaders(LlmKernel &kernel, Value layout, Value tile, Value value) {
  bool all = !value.use_empty();
  for (Operation *reader : value.getUsers())
    all &= isa<llm::ReshapeOp>(reader) ? roundForReaders(kernel, layout, tile, reader->getResult(0))
                                       : roundFor(kernel, layout, tile, reader);
  return all;
}

} // namespace

ActivationsType activationsOf(const Selection &selection, llm::FusionOp fusion, bool inBlocks) {
  auto linears = fusion.getOps<llm::LinearOp>();
  bool allQuantized = llvm::all_of(
      linears, [](llm::LinearOp linear) { return linear.getWeight().getType().isQuantized(); });
  Type element = allQuantized ? selection.activations : selection.floatActivations();
  return ActivationsType::get(fusion.getContext(), element,
                              llm::rowWidth((*linears.begin()).getInput().getType()),
                              inBlocks || element.isInteger() ? llm::blockElements : 0, false);
}

void storeResult(LlmKernel &kernel, Value layout, Value tile, Value result) {
  // A large matmul neither gives nor takes such rows, and one launch more costs it little.
  std::optional<int64_t> tokens = kernel.program.mostTokens();
  if (tokens && *tokens <= maxThinRows && roundForReaders(kernel, layout, tile, result))
    return;
  StoreOp::create(kernel, tile, kernel.parameter(kernel.program.buffer(result)));
}

} // namespace ingot::kernel
