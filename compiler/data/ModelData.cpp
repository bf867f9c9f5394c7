#include "compiler/data/ModelData.h"

#include <mlir/IR/BuiltinDialect.h>

using namespace mlir;

namespace ingot {

ModelData &ModelData::of(MLIRContext &context) {
  auto *holder = context.getLoadedDialect<BuiltinDialect>();
  auto *data = holder->getRegisteredInterface<ModelData>();
  return data ? *data : holder->addInterface<ModelData>();
}

FailureOr<ModelData *> ModelData::open(ModuleOp module) {
  ModelData &data = of(*module.getContext());
  if (auto opener = std::exchange(data.opener, nullptr))
    if (Status opened = opener(module); !opened)
      return emitError(module.getLoc(), opened.error().message);
  return &data;
}

} // namespace ingot
