// Checks that a module is a decoder that the later passes can compile.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_CHECKDECODER
#include "compiler/transforms/Passes.h.inc"

namespace {

bool isLogits(Type type) {
  return isTokenTensor(type) && hasOutputRows(type) && cast<ShapedType>(type).getRank() == 2 &&
         cast<ShapedType>(type).getElementType().isF32();
}

LogicalResult checkDecoder(ModuleOp module) {
  if (contextLength(module) == 0)
    return emitError(module.getLoc(), "the module needs the attribute llm.context_length");
  auto decoder = module.lookupSymbol<func::FuncOp>(decoderName);
  if (!decoder || !llvm::hasSingleElement(*module.getBody()) || !decoder.getBody().hasOneBlock())
    return emitError(module.getLoc(),
                     "the module must hold only func.func @decoder, with one block");
  if (decoder.getNumArguments() != 1 || !isa<BatchType>(decoder.getArgumentTypes()[0]) ||
      decoder.getNumResults() != 1 || !isLogits(decoder.getResultTypes()[0]))
    return emitError(decoder.getLoc(),
                     "@decoder must take a !llm.batch and return tensor<?xNxf32, #llm.outputs>");

  bool supported = true;
  for (Operation &op : decoder.getOps()) {
    if (isa<func::ReturnOp>(op) ||
        (isa_and_present<LlmDialect>(op.getDialect()) && !isa<FusionOp>(op)))
      continue;
    op.emitOpError("cannot be compiled here; scalar arithmetic goes inside llm.elementwise, and "
                   "the compiler forms fusions itself");
    supported = false;
  }
  return success(supported);
}

struct CheckDecoder : impl::CheckDecoderBase<CheckDecoder> {
  void runOnOperation() override {
    if (failed(checkDecoder(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
