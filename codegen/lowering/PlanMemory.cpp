// Gives scratch buffers offsets, sharing bytes among those never alive together.
//
// Every buffer grows in proportion to the step's tokens, so one plan in bytes per token serves
// every size of step.
#include "codegen/lowering/Passes.h"

#include <map>

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_PLANMEMORY
#include "codegen/lowering/Passes.h.inc"

namespace {

/// A cache line of every target.
constexpr int64_t alignment = 128;

class Arena {
public:
  /// Takes the first gap that fits.
  int64_t take(int64_t bytes) {
    int64_t offset = 0;
    for (auto [begin, end] : taken) {
      if (begin - offset >= bytes)
        break;
      offset = end;
    }
    taken[offset] = offset + llvm::alignTo(bytes, alignment);
    peak = std::max(peak, taken[offset]);
    return offset;
  }

  void release(int64_t offset) { taken.erase(offset); }

  int64_t peak = 0;

private:
  std::map<int64_t, int64_t> taken;
};

void plan(ProgramOp program) {
  Arena arena;
  DenseMap<Operation *, size_t> usesLeft;
  for (Operation &step : program.getOps()) {
    auto buffers = llvm::filter_to_vector(
        llvm::map_range(step.getOperands(),
                        [](Value value) { return value.getDefiningOp<ScratchOp>(); }),
        [](ScratchOp buffer) { return buffer != nullptr; });
    // A launch's results never take the place of its inputs: other workgroups still read those.
    for (ScratchOp buffer : buffers)
      if (usesLeft.try_emplace(buffer, buffer.getResult().getNumUses()).second)
        buffer.setOffset(arena.take(buffer.getBytes()));
    for (ScratchOp buffer : buffers)
      if (--usesLeft[buffer] == 0)
        arena.release(*buffer.getOffset());
  }
  program.setScratchPerToken(arena.peak);
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override { llvm::for_each(getOperation().getOps<ProgramOp>(), plan); }
};

} // namespace
} // namespace ingot::kernel
