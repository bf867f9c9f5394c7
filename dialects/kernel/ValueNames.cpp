#include "dialects/kernel/ValueNames.h"

#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/Iterators.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// Empty for a type that says too little about its value.
StringRef nameByType(Type type) {
  if (!isa<DeviceType>(type) || isa<BufferType>(type))
    return {};
  return type.getAbstractType().getName().split('.').second;
}

/// Empty for an operand that could be anything.
StringRef nameByUse(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<YieldOp>(user) && isa<TileType>(use.get().getType()))
    return hookOf(*user->getParentRegion()).name;
  auto op = dyn_cast<DeviceOp>(user);
  StringRef name = op ? op.getOperandName(use.getOperandNumber()) : "";
  return llvm::is_contained<StringRef>({"buffer", "tile", "input", "inputs", "value"}, name) ? ""
                                                                                             : name;
}

} // namespace

const Hook &hookOf(Region &region) {
  static const Hook undeclared = {"body", {}};
  auto op = dyn_cast<DeviceOp>(region.getParentOp());
  unsigned number = region.getRegionNumber();
  return op && number < op.getInfo().hooks.size() ? op.getInfo().hooks[number] : undeclared;
}

void nameParameters(Region &kernel, OpAsmSetValueNameFn setName) {
  // The first use that has a name wins. A tile hands its name back to what it was made of, so that
  // a buffer which is loaded, turned and appended as keys is called `keys`.
  DenseMap<Value, StringRef> names;
  kernel.getParentOp()->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      StringRef name = nameByUse(use);
      if (name.empty() && op->getNumResults() == 1 && isa<TileType>(op->getResult(0).getType()))
        name = names.lookup(op->getResult(0));
      if (!name.empty())
        names[use.get()] = name;
    }
  });
  for (Value parameter : kernel.getArguments()) {
    StringRef name = nameByType(parameter.getType());
    if (name.empty())
      name = names.lookup(parameter);
    if (name.empty() && parameter.getType().isIntOrFloat())
      name = parameter.getType().isInteger() ? "size" : "number";
    if (name.empty())
      name = isWritten(parameter) ? "output" : "input";
    setName(parameter, llvm::convertToSnakeFromCamelCase(name));
  }
}

void nameResults(Operation *op, OpAsmSetValueNameFn setName) {
  if (op->getNumResults() == 0)
    return;
  StringRef name = nameByType(op->getResult(0).getType());
  setName(op->getResult(0), name.empty() ? op->getName().stripDialect() : name);
}

void nameHookArguments(Region &region, OpAsmSetValueNameFn setName) {
  ArrayRef<StringRef> names = hookOf(region).arguments;
  if (names.empty())
    return;
  for (BlockArgument argument : region.getArguments())
    setName(argument, names[std::min<size_t>(argument.getArgNumber(), names.size() - 1)]);
}

} // namespace ingot::kernel
