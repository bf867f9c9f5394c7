// Removes the checkpoints that only a self-test needs.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_DROPCHECKPOINTS
#include "compiler/transforms/Passes.h.inc"

namespace {

struct DropCheckpoints : impl::DropCheckpointsBase<DropCheckpoints> {
  void runOnOperation() override {
    getOperation().walk([](CheckpointOp checkpoint) {
      if (!checkpoint.getInput().hasOneUse())
        checkpoint.erase();
    });
  }
};

} // namespace
} // namespace ingot::llm
