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

SmallVector<Variant> variantsOf(func::FuncOp decoder, const Target &target) {
  SmallVector<Variant> variants = {
      {.name = "decode", .isDecode = true, .mostTokens = 1},
      {.name = "decode_batch", .isDecode = true, .mostTokens = maxNarrowBatch},
      {.name = "decode_wide", .isDecode = true, .mostTokens = maxWideBatch},
      {.name = "prefill_short", .mostTokens = maxThinRows}};
  if (leavesGpuIdle(decoder, target))
    variants.push_back({.name = "prefill_wide", .mostTokens = maxWideBatch});
  variants.push_back({.name = "prefill"});
  return variants;
}

} // namespace ingot::kernel
