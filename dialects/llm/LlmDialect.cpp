// Registers the `llm` dialect, with the code that TableGen generates for it.
#include "dialects/llm/LlmDialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;
using namespace ingot::llm;

static ParseResult parseKeyword(OpAsmParser &parser, StringAttr &keyword) {
  std::string text;
  ParseResult result = parser.parseKeywordOrString(&text);
  keyword = parser.getBuilder().getStringAttr(text);
  return result;
}

static void printKeyword(OpAsmPrinter &printer, Operation *, StringAttr keyword) {
  printer.printKeywordOrString(keyword);
}

#include "dialects/llm/LlmDialect.cpp.inc"
#include "dialects/llm/LlmEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/llm/LlmAttributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/llm/LlmTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/llm/LlmOps.cpp.inc"

// NOLINTBEGIN(readability-duplicate-include): each macro selects another part of the file.
void LlmDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/llm/LlmAttributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/llm/LlmTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/llm/LlmOps.cpp.inc"
      >();
}
// NOLINTEND(readability-duplicate-include)

LogicalResult LlmDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == ActivationsAttrHelper::getNameStr()) {
    auto type = dyn_cast<TypeAttr>(attribute.getValue());
    if (!type || nameOfActivations(type.getValue()).empty())
      return op->emitError() << name << " must be i8, f16, bf16 or f32";
    return success();
  }
  if (name == draftAttribute) {
    if (!isa<DraftAttr>(attribute.getValue()))
      return op->emitError() << name << " must be an #llm.draft";
    return success();
  }
  if (name == ContextLengthAttrHelper::getNameStr() ||
      name == DraftLogitCountAttrHelper::getNameStr() ||
      name == VocabularySizeAttrHelper::getNameStr() ||
      name == LogitCountAttrHelper::getNameStr()) {
    auto length = dyn_cast<IntegerAttr>(attribute.getValue());
    if (!length || !length.getType().isSignlessInteger(64) || length.getInt() < 1 ||
        length.getInt() > maxPosition)
      return op->emitError() << name << " must be an integer from 1 to " << maxPosition;
    return success();
  }
  if (name != NameAttrHelper::getNameStr() && name != ArchitectureAttrHelper::getNameStr() &&
      name != SourceAttrHelper::getNameStr())
    return op->emitError() << "unknown attribute " << name;
  if (!isa<StringAttr>(attribute.getValue()))
    return op->emitError() << name << " must be a string";
  return success();
}

static ModuleOp moduleAround(Operation *op) {
  return isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
}

int64_t ingot::llm::contextLength(Operation *op) {
  IntegerAttr length =
      LlmDialect::ContextLengthAttrHelper(op->getContext()).getAttr(moduleAround(op));
  return length ? length.getInt() : 0;
}

Type ingot::llm::activationsOf(Operation *op) {
  TypeAttr type = LlmDialect::ActivationsAttrHelper(op->getContext()).getAttr(moduleAround(op));
  return type ? type.getValue() : IntegerType::get(op->getContext(), 8);
}

StringRef ingot::llm::nameOfActivations(Type type) {
  if (type.isSignlessInteger(8))
    return "int8";
  return type.isF16() ? "f16" : type.isBF16() ? "bf16" : type.isF32() ? "f32" : "";
}

Type ingot::llm::parseActivations(MLIRContext *context, StringRef name) {
  Builder builder(context);
  return llvm::StringSwitch<Type>(name)
      .Case("int8", builder.getI8Type())
      .Case("f16", builder.getF16Type())
      .Case("bf16", builder.getBF16Type())
      .Case("f32", builder.getF32Type())
      .Default({});
}
