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
  if (name == ContextLengthAttrHelper::getNameStr()) {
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

int64_t ingot::llm::contextLength(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  auto length =
      module->getAttrOfType<IntegerAttr>(LlmDialect::ContextLengthAttrHelper::getNameStr());
  return length ? length.getInt() : 0;
}
