// Keeps the numbers that stand for hidden keys finite in their own type.
#include "compiler/transforms/Passes.h"

#include <mlir/IR/Iterators.h>
#include <mlir/IR/Matchers.h>

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_FINITEBIAS
#define GEN_PASS_DEF_VERIFYFINITEBIAS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// The uses of floats that flow into some attention's bias, through the scalar ops that `follows`.
SetVector<OpOperand *> usesInBiases(ModuleOp module, function_ref<bool(Operation *)> follows) {
  SetVector<OpOperand *> uses;
  module.walk([&](AttentionOp attention) {
    for (OpOperand &bias : attention.getBiasMutable())
      uses.insert(&bias);
  });
  for (size_t index = 0; index < uses.size(); ++index) {
    Value value = uses[index]->get();
    Operation *source = value.getDefiningOp();
    if (!source) {
      auto argument = cast<BlockArgument>(value);
      if (auto parent = dyn_cast<ElementwiseOp>(argument.getOwner()->getParentOp()))
        uses.insert(&parent->getOpOperand(argument.getArgNumber()));
    } else if (isa<ElementwiseOp, FusionOp>(source)) {
      Operation &yield = source->getRegion(0).front().back();
      uses.insert(&yield.getOpOperand(cast<OpResult>(value).getResultNumber()));
    } else if (isa<ReshapeOp>(source) ||
               (isa<ElementwiseOp>(source->getParentOp()) && follows(source))) {
      for (OpOperand &operand : source->getOpOperands())
        if (!operand.get().getType().isInteger(1))
          uses.insert(&operand);
    }
  }
  return uses;
}

std::optional<APFloat> constantOf(Value value) {
  FloatAttr constant;
  if (matchPattern(value, m_Constant(&constant)))
    return constant.getValue();
  return std::nullopt;
}

/// The hidden value of `meaning`, as a constant of `type`.
Value hiddenConstant(OpBuilder &builder, Location location, Type meaning, Type type) {
  double value = hiddenBias(cast<FloatType>(meaning)).convertToDouble();
  return arith::ConstantOp::create(builder, location, builder.getFloatAttr(type, value));
}

/// Makes a conversion give its result's hidden value for any input that is hidden or would be.
void convertHiddenValue(Operation *conversion) {
  Location location = conversion->getLoc();
  Value input = conversion->getOperand(0), result = conversion->getResult(0);
  OpBuilder builder(conversion);
  builder.setInsertionPointAfter(conversion);

  Type f32 = builder.getF32Type();
  auto hiddenOf = [](Value value) {
    return hiddenBias(cast<FloatType>(value.getType())).convertToDouble();
  };
  Type narrower = hiddenOf(input) > hiddenOf(result) ? input.getType() : result.getType();
  Value wide =
      input.getType().isF32() ? input : arith::ExtFOp::create(builder, location, f32, input);
  Value isHidden = arith::CmpFOp::create(builder, location, arith::CmpFPredicate::OLE, wide,
                                         hiddenConstant(builder, location, narrower, f32));
  auto converted = arith::SelectOp::create(
      builder, location, isHidden,
      hiddenConstant(builder, location, result.getType(), result.getType()), result);
  result.replaceAllUsesExcept(converted, converted);
}

/// Gives the biases their own copy of the ops that compute them, which other ops may also use.
void isolateBiases(ModuleOp module) {
  DenseMap<Operation *, Operation *> copies;
  SmallVector<OpOperand *> biases;
  module.walk([&](AttentionOp attention) {
    llvm::append_range(biases, llvm::make_pointer_range(attention.getBiasMutable()));
  });
  for (size_t index = 0; index < biases.size(); ++index) {
    Operation *source = biases[index]->get().getDefiningOp();
    if (!isa_and_present<ElementwiseOp, ReshapeOp>(source))
      continue;
    Operation *&copy = copies[source];
    if (!copy) {
      copy = OpBuilder(source).clone(*source);
      llvm::append_range(biases, llvm::make_pointer_range(copy->getOpOperands()));
    }
    biases[index]->set(copy->getResult(0));
  }
  module.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (copies.contains(op) && op->use_empty())
      op->erase();
  });
}

struct FiniteBias : impl::FiniteBiasBase<FiniteBias> {
  void runOnOperation() override {
    isolateBiases(getOperation());
    auto keepsHidden =
        llvm::IsaPred<arith::SelectOp, arith::AddFOp, arith::ExtFOp, arith::TruncFOp>;
    SetVector<Operation *> conversions;
    for (OpOperand *use : usesInBiases(getOperation(), keepsHidden)) {
      Value value = use->get();
      if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
        conversions.insert(value.getDefiningOp());
      std::optional<APFloat> constant = constantOf(value);
      if (constant && *constant < hiddenBias(cast<FloatType>(value.getType()))) {
        OpBuilder builder(use->getOwner());
        use->set(hiddenConstant(builder, value.getLoc(), value.getType(), value.getType()));
      }
    }
    llvm::for_each(conversions, convertHiddenValue);
  }
};

struct VerifyFiniteBias : impl::VerifyFiniteBiasBase<VerifyFiniteBias> {
  void runOnOperation() override {
    for (OpOperand *use : usesInBiases(getOperation(), [](Operation *) { return true; })) {
      std::optional<APFloat> constant = constantOf(use->get());
      if (constant && !constant->isFinite()) {
        emitError(use->get().getLoc())
            << "a constant that is not finite reaches an attention bias through "
            << use->getOwner()->getName() << "; hide a key by selecting or adding -inf";
        return signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace ingot::llm
