// Gives the caches other formats, and the model another context length.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_SETCACHE
#include "compiler/transforms/Passes.h.inc"

namespace {

struct SetCache : impl::SetCacheBase<SetCache> {
  using Base::Base;

  LogicalResult set(ModuleOp module) {
    for (StringRef name : {StringRef(keys), StringRef(values)})
      if (!name.empty() && !symbolizeCacheFormat(name))
        return emitError(module.getLoc()) << "'" << name << "' is not a cache format";
    if (contextLength != 0)
      LlmDialect::ContextLengthAttrHelper(&getContext())
          .setAttr(module, Builder(module).getI64IntegerAttr(contextLength));

    WalkResult walk = module.walk([&](Operation *op) {
      for (Value result : op->getResults()) {
        auto cache = dyn_cast<CacheType>(result.getType());
        if (!cache)
          continue;
        cache = CacheType::getChecked([&] { return emitError(op->getLoc()); }, &getContext(),
                                      symbolizeCacheFormat(keys).value_or(cache.getK()),
                                      symbolizeCacheFormat(values).value_or(cache.getV()),
                                      cache.getHeads(), cache.getDim());
        if (!cache)
          return WalkResult::interrupt();
        result.setType(cache);
      }
      return WalkResult::advance();
    });
    // A follower returns its caches.
    module.walk([](func::ReturnOp end) {
      func::FuncOp function = end.getParentOp();
      function.setType(
          Builder(end).getFunctionType(function.getArgumentTypes(), end.getOperandTypes()));
    });
    return failure(walk.wasInterrupted());
  }

  void runOnOperation() override {
    if (failed(set(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
