#include "dialects/kernel/Emitter.h"

#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/TypeSwitch.h>

#include "dialects/kernel/DeviceOpInterface.cpp.inc"
#include "dialects/kernel/DeviceTypeInterface.cpp.inc"

using namespace mlir;

namespace ingot::kernel {

std::string deviceType(Type type) {
  return TypeSwitch<Type, std::string>(type)
      .Case([](DeviceType defined) { return defined.getSpelling(); })
      .Case([](Float32Type) { return "float"; })
      .Case([](Float16Type) { return "dev::f16"; })
      .Case([](BFloat16Type) { return "dev::bf16"; })
      .Case([](Float8E4M3FNType) { return "dev::F8E4M3FN"; })
      .Case([](Float8E4M3FNUZType) { return "dev::F8E4M3FNUZ"; })
      .Case([](Float8E5M2Type) { return "dev::F8E5M2"; })
      .Case([](Float8E5M2FNUZType) { return "dev::F8E5M2FNUZ"; })
      .Case([](IntegerType integer) -> std::string {
        if (integer.isInteger(1) || integer.isSignlessInteger(32))
          return integer.isInteger(1) ? "bool" : "int";
        return instance((integer.isUnsigned() ? "u" : "i") + Twine(integer.getWidth()));
      })
      .DefaultUnreachable("no kernel holds this type");
}

std::string instance(const Twine &name, ArrayRef<TemplateArgument> arguments) {
  SmallVector<StringRef> texts;
  for (const TemplateArgument &argument : arguments)
    if (!argument.text.empty())
      texts.push_back(argument.text);
  return ("dev::" + name + (texts.empty() ? "" : "<" + llvm::join(texts, ", ") + ">")).str();
}

std::string namesake(Operation *op, ArrayRef<TemplateArgument> arguments) {
  return instance(llvm::convertToCamelFromSnakeCase(op->getName().stripDialect()), arguments);
}

int64_t threadsOf(Operation *op) { return op->getParentOfType<FuncOp>().getThreads(); }

void Emitter::callFor(Operation *op, const Twine &function) {
  SmallVector<Value> arguments;
  for (Region &region : op->getRegions())
    arguments.push_back(hook(region));
  llvm::append_range(arguments, op->getOperands());
  if (op->getNumResults() == 0)
    return call(function, arguments);
  define(op->getResult(0), compute(function, arguments, op->getResult(0).getType()));
}

} // namespace ingot::kernel
