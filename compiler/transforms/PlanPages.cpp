// Puts caches whose masks keep the same old keys into one group of pages.
#include "compiler/transforms/Passes.h"
#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_PLANPAGES
#include "compiler/transforms/Passes.h.inc"

namespace {

struct Group {
  Retention retention;
  int64_t pageBytes = 0;
};

struct PlanPages : impl::PlanPagesBase<PlanPages> {
  void runOnOperation() override {
    llvm::MapVector<CacheOp, Retention> retentions;
    getOperation().walk([&](AttentionOp attention) {
      retentions[findCache(attention.getCache())].include(attention);
    });

    SmallVector<Group> groups;
    for (auto &[cache, retention] : retentions) {
      Group *group =
          llvm::find_if(groups, [&](const Group &other) { return other.retention == retention; });
      if (group == groups.end())
        group = &groups.emplace_back(Group{retention});
      cache.setPlacementAttr(
          PlacementAttr::get(&getContext(), group - groups.begin(), group->pageBytes));
      group->pageBytes += cache.getType().getPageBytes();
    }
  }
};

} // namespace
} // namespace ingot::llm
