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
  DenseMap<int64_t, int64_t> pageBytes;
};

/// The ops that stand for one cache.
struct PagedCache {
  Retention retention;
  SmallVector<CacheOp, 1> ops;
};

struct PlanPages : impl::PlanPagesBase<PlanPages> {
  void runOnOperation() override {
    // The decoder's come first, so that a drafter changes none of their places.
    llvm::MapVector<const void *, PagedCache, DenseMap<const void *, unsigned>,
                    std::vector<std::pair<const void *, PagedCache>>>
        caches;
    getOperation().walk([&](AttentionOp attention) {
      caches[findCache(attention.getCache()).getIdentity()].retention.include(attention);
    });
    getOperation().walk([&](CacheOp op) {
      if (auto found = caches.find(op.getIdentity()); found != caches.end())
        found->second.ops.push_back(op);
    });

    SmallVector<PageGroup> groups;
    for (auto &[retention, ops] : llvm::make_second_range(caches)) {
      PageGroup *group = llvm::find_if(
          groups, [&](const PageGroup &other) { return other.retention == retention; });
      if (group == groups.end())
        group = &groups.emplace_back(PageGroup{retention, decltype(PageGroup::pageBytes)()});
      int64_t &bytes = group->pageBytes[rankOf(ops.front()->getParentOfType<func::FuncOp>())];
      for (CacheOp op : ops)
        op.setPlacementAttr(PlacementAttr::get(&getContext(), group - groups.begin(), bytes));
      bytes += ops.front().getType().getPageBytes();
    }
  }
};

} // namespace
} // namespace ingot::llm
