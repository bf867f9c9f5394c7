// Defines the ops between a decoder and its drafter, and says which function is which.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

static LogicalResult verifyAllTokens(Operation *op, Type rows) {
  if (hasOutputRows(rows))
    return op->emitOpError("needs a row for every token, but has only output rows");
  return success();
}

LogicalResult TapOp::verify() { return verifyAllTokens(*this, getInput().getType()); }

LogicalResult TappedOp::verify() { return verifyAllTokens(*this, getType()); }

LogicalResult RememberOp::verify() { return verifyAllTokens(*this, getInput().getType()); }

bool RecallOp::takesTile(OpOperand &) { return false; }

LogicalResult RecallOp::verify() {
  if (getRows() && getRows().getType() != getType())
    return emitOpError() << "gives " << getRows().getType() << ", not " << getType();
  return verifyAllTokens(*this, getType());
}

LogicalResult DraftAttr::verify(function_ref<InFlightDiagnostic()> emitError, DraftKind /*kind*/,
                                int64_t most, int64_t maskToken) {
  if (most < 1 || most >= dev::mostRoundRows)
    return emitError() << "a draft has 1 to " << dev::mostRoundRows - 1 << " tokens, not " << most;
  if (maskToken < 0 || maskToken >= maxWidth)
    return emitError() << "the mask token is " << maskToken << ", expected 0 to " << maxWidth - 1;
  return success();
}

DraftAttr draftOf(ModuleOp module) { return module->getAttrOfType<DraftAttr>(draftAttribute); }

bool isDraftFunction(func::FuncOp function) {
  return function.getName() == followerName || function.getName() == drafterName;
}

bool isOfDrafter(Operation *op) { return isDraftFunction(op->getParentOfType<func::FuncOp>()); }

int64_t rankOf(func::FuncOp function) {
  int64_t rank = 0;
  for (auto other : function->getParentOfType<ModuleOp>().getOps<func::FuncOp>()) {
    if (isDraftFunction(other))
      continue;
    if (other == function || (isDraftFunction(function) && other.getNumResults() > 0))
      break;
    ++rank;
  }
  return rank;
}

} // namespace ingot::llm
