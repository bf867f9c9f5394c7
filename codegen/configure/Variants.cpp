#include "codegen/configure/Variants.h"

#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::kernel {

/// A large matmul's tiles are chosen for 512 tokens, so half as many leave much of a large GPU
/// idle. That matters where a workgroup's walk along its rows takes longer than a launch.
static bool leavesGpuIdle(func::FuncOp decoder, const Target &target) {
  constexpr int64_t manyUnits = 100, longRow = 2048;
  int64_t longest = 0;
  decoder.walk([&](llm::MultiplyingOpInterface op) {
    for (auto matrix : op.getMatrices())
      longest = std::max(longest, matrix.getType().getShape().back());
  });
  return target.computeUnits >= manyUnits && longest >= longRow;
}

/// Empty if the model has a state that no kernel can hold back until a draft is judged.
static std::optional<int64_t> mostRoundRows(ModuleOp module) {
  int64_t rows = dev::mostRoundRows;
  WalkResult walk = module.walk([&](llm::StatefulOpInterface op) {
    auto net = dyn_cast<llm::DeltaNetOp>(*op);
    if (!net)
      return WalkResult::interrupt();
    rows = std::min<int64_t>(rows, dev::roundRowsOfDeltaNet(net.getSize()));
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? std::nullopt : std::optional(rows);
}

SmallVector<Variant> variantsOf(func::FuncOp decoder, const Target &target) {
  auto module = decoder->getParentOfType<ModuleOp>();
  Variant verify = {
      .name = "verify", .mostTokens = maxThinRows, .roundRows = mostRoundRows(module)};
  SmallVector<Variant> variants = {
      {.name = "decode", .isDecode = true, .mostTokens = 1},
      {.name = "decode_batch", .isDecode = true, .mostTokens = maxNarrowBatch},
      {.name = "decode_wide", .isDecode = true, .mostTokens = maxWideBatch}};
  if (decoder.getName() == llm::drafterName) {
    llm::DraftAttr draft = llm::draftOf(module);
    if (draft && draft.getKind() == llm::DraftKind::Block)
      return {verify};
    return variants;
  }
  if (verify.roundRows)
    variants.push_back(verify);
  if (verify.roundRows && !llm::isDraftFunction(decoder))
    variants.push_back({.name = "verify_invariant",
                        .isDecode = true,
                        .mostTokens = maxWideBatch,
                        .roundRows = verify.roundRows});
  variants.push_back({.name = "prefill_short", .mostTokens = maxThinRows});
  if (leavesGpuIdle(decoder, target))
    variants.push_back({.name = "prefill_wide", .mostTokens = maxWideBatch});
  variants.push_back({.name = "prefill"});
  return variants;
}

} // namespace ingot::kernel
