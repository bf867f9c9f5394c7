#include "codegen/lowering/llm/SplitGrid.h"

#include "artifact/Batch.h"
#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

/// In a long step, splitting costs a launch and a pass over all results.
constexpr int64_t longStepSplitPages = 16;

/// Of the pages that one query may see.
int64_t mostVisiblePages(LlmProgram &program, llm::AttentionOp attention) {
  llm::Retention kept;
  kept.include(attention);
  int64_t all = program.decoder.pagesPerSequence();
  if (!kept.last)
    return all;
  return std::min<int64_t>(all, llvm::divideCeil(kept.first, llm::pageTokens) +
                                    llvm::divideCeil(*kept.last, llm::pageTokens));
}

} // namespace

SplitGrid SplitGrid::plan(LlmProgram &program, llm::AttentionOp attention,
                          AttentionShapeAttr shape) {
  DecoderEntryPoint &step = program.decoder;
  bool isDecode = program.isDecode(), isLong = !isDecode && !program.isShort();
  int64_t keyHeads = attention.getCache().getType().getHeads();
  int64_t sharing = attention.getType().getDimSize(1) / keyHeads, queries = shape.getQueries();
  int64_t pages = mostVisiblePages(program, attention);
  SplitGrid grid = {
      .type = SplitType::get(shape.getContext(), keyHeads, sharing, queries, pages, isDecode),
      .sequences = isDecode ? step.tokens : step.sequences};

  // Every sequence may end in a tile of one query.
  Dim tiles = isDecode ? step.tokens * static_cast<int64_t>(llvm::divideCeil(sharing, queries))
                       : floorDiv(step.tokens * sharing + step.sequences * (queries - 1), queries);
  int64_t filling = shape.getSplits();
  int64_t splitPages = isLong ? longStepSplitPages : shape.getSplitPages();
  int64_t mostSplits = std::min<int64_t>(filling, llvm::divideCeil(pages, splitPages));
  Dim keyPages = step.dimension(batch::keyPages), uneven = step.dimension(batch::uneven);

  // Sequences of about one length get the same number of splits, as many as the GPU holds at once.
  // Otherwise the long ones need several even if the tiles alone fill it.
  Dim wanted =
      max(tiles * (floorDiv(program.dim(filling), tiles) - 1), uneven * min(tiles, filling));
  // The mean length says too little of a long sequence among many short ones.
  Dim useful = max(floorDiv(keyPages * tiles, grid.sequences * splitPages) - tiles,
                   uneven * floorDiv(keyPages, 2 * splitPages));
  Dim more = min(min(wanted, useful), tiles * (mostSplits - 1));
  grid.groups = tiles + more;
  grid.maySplit = mostSplits > 1;
  // Where steps have few tokens, the merge also rounds the result, and so cannot be left out.
  bool alwaysMerges = !isDecode && program.mostTokens() && grid.maySplit;
  grid.evenSplits = alwaysMerges ? program.dim(0) : -min(more, 1) + 1;
  grid.mostGroups = isDecode ? tiles * mostSplits : tiles + min(tiles * (mostSplits - 1), filling);
  if (isDecode) {
    // Where the batch must not matter, a sequence has the splits that it would need alone.
    Dim fixed = (-min(keyPages, 1) + 1) * (mostSplits - 1);
    grid.groups = grid.groups + tiles * fixed;
    grid.evenSplits = grid.evenSplits + fixed;
  }
  return grid;
}

} // namespace ingot::kernel
