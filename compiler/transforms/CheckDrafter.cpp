#include "compiler/transforms/CheckDrafter.h"

using namespace mlir;

namespace ingot::llm {
namespace {

LogicalResult checkTaps(ModuleOp module) {
  DenseMap<uint64_t, TapOp> taps;
  DenseSet<Value> tapped;
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (auto tap = dyn_cast<TapOp>(op)) {
      if (isOfDrafter(op) || !draftOf(module))
        return op->emitOpError("belongs in the decoder of a module with a drafter");
      if (!taps.try_emplace(tap.getIndex(), tap).second || !tapped.insert(tap.getInput()).second ||
          tap.getInput().getType() != tapped.begin()->getType())
        return op->emitOpError("needs an index and a value of its own, of the other taps' type");
    } else if (auto reader = dyn_cast<TappedOp>(op)) {
      TapOp source = taps.lookup(reader.getIndex());
      if (op->getParentOfType<func::FuncOp>().getName() != followerName || !source ||
          source.getInput().getType() != reader.getType())
        return op->emitOpError("belongs in @follower, after a tap of its index and type");
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult checkRemembering(func::FuncOp function, Type &rows) {
  bool hasRemembered = false;
  for (Operation &op : function.getOps()) {
    if (!isa<RememberOp, RecallOp>(op))
      continue;
    if (!isDraftFunction(function) || hasRemembered)
      return op.emitOpError("belongs in @follower or @drafter, and not after an llm.remember");
    hasRemembered = isa<RememberOp>(op);
    Type own = hasRemembered ? op.getOperand(0).getType() : op.getResult(0).getType();
    if (Type earlier = std::exchange(rows, own); earlier && earlier != own)
      return op.emitOpError() << "needs the rows that are remembered elsewhere, " << earlier;
  }
  return success();
}

LogicalResult checkCaches(ModuleOp module) {
  // The first op of each name, which comes before the drafter's.
  DenseMap<StringAttr, CacheOp> firsts;
  DraftAttr draft = draftOf(module);
  WalkResult walk = module.walk([&](CacheOp cache) -> WalkResult {
    auto function = cache->getParentOfType<func::FuncOp>();
    if (!cache.getName())
      return isDraftFunction(function) ? cache.emitOpError("needs a name in a drafter") : success();
    CacheOp first = firsts.try_emplace(cache.getNameAttr(), cache).first->second;
    bool isAppended = llvm::any_of(cache->getUsers(), llvm::IsaPred<AppendOp>);
    bool isInDrafter = function.getName() == drafterName;
    if (first.getType() != cache.getType())
      return cache.emitOpError() << "has the name of a " << first.getType();
    if ((first == cache) == isInDrafter ||
        (first != cache && first->getParentOp() == cache->getParentOp()))
      return cache.emitOpError("must be filled by @decoder or @follower alone, before @drafter");
    if (isAppended ? isInDrafter && !isOfDrafter(first)
                   : !cache->use_empty() && (!isInDrafter || draft.getKind() == DraftKind::Block))
      return cache.emitOpError("is the decoder's, which a drafter may only read; and only a "
                               "drafter of one token at a time may read a cache with no append");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

SmallVector<int64_t> statesOf(func::FuncOp function) {
  SmallVector<int64_t> sizes;
  function.walk([&](StatefulOpInterface op) { sizes.push_back(op.getStateBytes()); });
  return sizes;
}

} // namespace

LogicalResult checkDrafter(ModuleOp module) {
  Type remembered;
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(checkRemembering(function, remembered)))
      return failure();
  if (failed(checkTaps(module)) || failed(checkCaches(module)))
    return failure();
  auto drafter = module.lookupSymbol<func::FuncOp>(drafterName);
  if (drafter && statesOf(drafter) != statesOf(module.lookupSymbol<func::FuncOp>(followerName)))
    return emitError(drafter.getLoc(), "@drafter must have the recurrent states of @follower");
  return success();
}

} // namespace ingot::llm
