// Puts caches whose masks keep the same old keys into one group of pages.
#include "compiler/transforms/Passes.h"
#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_PLANPAGES
#include "compiler/transforms/Passes.h.inc"

namespace {

struct PageGroup {
  Retention retention;
  /// Of each rank.
  DenseMap<Operation *, int64_t> pageBytes;
};

struct PlanPages : impl::PlanPagesBase<PlanPages> {
  void runOnOperation() override {
    llvm::MapVector<CacheOp, Retention> retentions;
    getOperation().walk([&](AttentionOp attention) {
      retentions[findCache(attention.getCache())].include(attention);
    });

    SmallVector<PageGroup> groups;
    for (auto &[cache, retention] : retentions) {
      PageGroup *group = llvm::find_if(
          groups, [&](const PageGroup &other) { return other.retention == retention; });
      if (group == groups.end())
        group = &groups.emplace_back(PageGroup{retention, decltype(PageGroup::pageBytes)()});
      int64_t &bytes = group->pageBytes[cache->getParentOfType<func::FuncOp>()];
      cache.setPlacementAttr(PlacementAttr::get(&getContext(), group - groups.begin(), bytes));
      bytes += cache.getType().getPageBytes();
    }
  }
};

} // namespace
} // namespace ingot::llm
