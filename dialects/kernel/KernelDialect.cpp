// Registers the `kernel` dialect, with the code that TableGen generates and the sizes of its types.
#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;
using namespace ingot::kernel;

#include "dialects/kernel/KernelDialect.cpp.inc"
#include "dialects/kernel/KernelEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/KernelAttributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.cpp.inc"

// NOLINTBEGIN(readability-duplicate-include): each macro selects another part of the file.
void KernelDialect::initialize() {
  getContext()->loadDialect<llm::LlmDialect>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/kernel/KernelAttributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/kernel/KernelTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/kernel/KernelOps.cpp.inc"
      >();
}
// NOLINTEND(readability-duplicate-include)

TargetAttr ingot::kernel::targetOf(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  return module->getAttrOfType<TargetAttr>(KernelDialect::TargetAttrHelper::getNameStr());
}

int64_t AttentionShapeAttr::getQueries() const { return getQueryWaves() * matrixSize; }

int64_t AttentionShapeAttr::getLdsBytes() const {
  constexpr int64_t operandBytes = 2, rowPadding = 8;
  int64_t dim = getDimWaves() * getSlice();
  int64_t keys = llm::pageTokens * (dim + rowPadding);
  int64_t values = dim * (llm::pageTokens + rowPadding);
  int64_t tiles = std::max({getSharedTile() ? std::max(keys, values) : keys + values,
                            getQueries() * (dim + rowPadding)});
  int64_t scores = getDimWaves() > 1 ? getWaves() * llm::pageTokens * matrixSize : 0;
  return tiles * operandBytes + scores * sizeof(float);
}

int64_t ActivationsType::getRowBytes() const {
  int64_t size = llvm::alignTo(getWidth(), unitElements);
  int64_t scales = getElement().isInteger() ? size / llm::blockElements : 1;
  return llvm::alignTo(size * getElement().getIntOrFloatBitWidth() / 8 + scales * sizeof(float),
                       16);
}

int64_t PartialsType::getRowBytes() const {
  constexpr int64_t stateFloats = 2;
  return llvm::alignTo(getHeads() * getSplits() * (getDim() + stateFloats) * sizeof(float), 16);
}

int64_t MatVecType::getGroups() const {
  return llvm::divideCeil(getWidth(), getTiles() * matrixSize);
}

int64_t MatMulType::getGroups() const {
  return llvm::divideCeil(getWidth(), getWaves() * getTiles() * matrixSize);
}
