// Defines the interfaces of a decoder's ops.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

#include "dialects/llm/LlmInterfaces.cpp.inc"

namespace ingot::llm {

LogicalResult verifyStateful(Operation *op) {
  auto skipsTokens = [](Type type) { return isTokenTensor(type) && hasOutputRows(type); };
  if (llvm::any_of(op->getOperandTypes(), skipsTokens) ||
      llvm::any_of(op->getResultTypes(), skipsTokens))
    return op->emitOpError("needs a row for every token, but has only output rows");
  return success();
}

bool isDecoderOp(Operation *op) {
  return isa<RowOpInterface, CoreOpInterface>(op) || op->hasTrait<PartOfCore>() ||
         op->hasTrait<Unfused>();
}

bool isMixer(Operation *op) { return isa<AttentionOp, StatefulOpInterface>(op); }

} // namespace ingot::llm
