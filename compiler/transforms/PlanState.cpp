// Places the recurrent states of all layers end to end in a sequence's slot.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_PLANSTATE
#include "compiler/transforms/Passes.h.inc"

namespace {

/// Keeps every state of every slot on cache lines of its own.
constexpr int64_t alignment = 256;

struct PlanState : impl::PlanStateBase<PlanState> {
  void runOnOperation() override {
    getOperation().walk([&](func::FuncOp rank) { plan(rank); });
  }

  void plan(func::FuncOp rank) {
    SmallVector<std::pair<StatefulOpInterface, int64_t>> offsets;
    int64_t slotBytes = 0;
    rank.walk([&](StatefulOpInterface op) {
      offsets.emplace_back(op, slotBytes);
      slotBytes += llvm::alignTo(op.getStateBytes(), alignment);
    });
    for (auto [op, offset] : offsets)
      op.setPlacementAttr(StatePlacementAttr::get(&getContext(), offset, slotBytes));
  }
};

} // namespace
} // namespace ingot::llm
