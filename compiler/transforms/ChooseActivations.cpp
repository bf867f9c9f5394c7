// Decides to which type the inputs of products are rounded.
#include "compiler/transforms/Passes.h"
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_CHOOSEACTIVATIONS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// The type that rounds nothing further than the graph does.
Type ownActivations(func::FuncOp function) {
  llvm::SmallDenseSet<Type> multiplied, computed;
  function.walk([&](Operation *op) {
    bool multiplies = isa<graph::LinearOp, graph::MatMulOp, graph::AttentionOp>(op);
    for (Type type : op->getResultTypes())
      if (auto tensor = dyn_cast<graph::TensorType>(type); tensor && tensor.getElement().isFloat())
        (multiplies ? multiplied : computed).insert(tensor.getElement());
  });
  const llvm::SmallDenseSet<Type> &types = multiplied.empty() ? computed : multiplied;
  Builder builder(function.getContext());
  if (types.size() != 1 || types.begin()->isF32())
    return builder.getF32Type();
  return types.begin()->isF16() ? builder.getF16Type() : builder.getBF16Type();
}

/// Integer products need integer weights, so float weights multiply f16.
FailureOr<Type> decoderActivations(ModuleOp module, Type wanted) {
  Builder builder(module);
  if (wanted && wanted.isF32())
    return emitError(module.getLoc(), "a decoder cannot multiply f32; its most accurate is f16");
  if (wanted && wanted.isFloat())
    return wanted;
  bool quantized = false;
  module.walk([&](MultiplyingOpInterface op) {
    for (TypedValue<StoredType> matrix : op.getMatrices())
      quantized |= matrix.getType().isQuantized();
  });
  if (wanted && !quantized)
    emitWarning(builder.getUnknownLoc(), "--activations int8 needs quantized weights, so f16 is "
                                         "used; add --quantize q8_0 for int8");
  return quantized ? Type(builder.getI8Type()) : Type(builder.getF16Type());
}

struct ChooseActivations : impl::ChooseActivationsBase<ChooseActivations> {
  using Base::Base;

  FailureOr<Type> choose(ModuleOp module, TypeAttr stated) {
    Type wanted = stated ? stated.getValue() : Type();
    if (!requested.empty()) {
      wanted = parseActivations(&getContext(), requested);
      if (!wanted)
        return emitError(module.getLoc()) << "unknown activation type '" << requested << "'";
    }
    if (func::FuncOp function = graph::findGraph(module))
      return wanted ? wanted : ownActivations(function);
    return decoderActivations(module, wanted);
  }

  void runOnOperation() override {
    LlmDialect::ActivationsAttrHelper activations(&getContext());
    FailureOr<Type> chosen = choose(getOperation(), activations.getAttr(getOperation()));
    if (failed(chosen))
      return signalPassFailure();
    activations.setAttr(getOperation(), TypeAttr::get(*chosen));
  }
};

} // namespace
} // namespace ingot::llm
