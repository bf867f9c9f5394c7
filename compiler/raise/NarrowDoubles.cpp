// Removes the doubles of a plain graph, whose kernels have no such type.
#include "compiler/raise/DecoderStep.h"
#include "compiler/raise/Passes.h"
#include "compiler/raise/Raising.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {

#define GEN_PASS_DEF_NARROWDOUBLES
#include "compiler/raise/Passes.h.inc"

namespace {

/// What the f32 that stands for a double holds.
enum class Fit { Exact, Rounded, Neither };

Fit fitOf(double value) {
  return std::isnan(value) || static_cast<float>(value) == value ? Fit::Exact : Fit::Rounded;
}

bool isDouble(Value value) {
  auto tensor = dyn_cast<graph::TensorType>(value.getType());
  return tensor && tensor.getElement().isF64();
}

Fit narrowConstant(Constant &constant) {
  auto floats = std::make_shared<std::vector<float>>(constant.count());
  Fit fit = Fit::Exact;
  for (auto [index, value] : llvm::enumerate(*floats)) {
    double number = constant.numberAt(static_cast<int64_t>(index));
    value = static_cast<float>(number);
    fit = std::max(fit, fitOf(number));
  }
  constant = {Float32Type::get(constant.element.getContext()), constant.shape,
              std::as_bytes(std::span(*floats)), floats};
  return fit;
}

/// If `cast` converts a size, fails the run in which an f32 does not hold that size.
bool checkSize(MapOp cast) {
  Value size = cast.getInputs().front();
  if (!size.getDefiningOp<FillOp>())
    return false;
  graph::Builder builder(cast);
  Value rounded = builder.cast(builder.cast(size, builder.getF32Type()), elementOf(size));
  cast->setOperand(0, builder.check(size, builder.map(Function::Equal, {rounded, size}),
                                    "it makes a double of a size that float32 does not hold"));
  return true;
}

/// `operands` is the worst fit among those that are doubles.
Fit fitOfMap(MapOp map, Fit operands) {
  using enum Function;
  Function function = map.getFunction();
  bool isExact = operands == Fit::Exact;
  Type from = elementOf(map.getInputs().front());
  if (function == Cast && isDouble(map))
    return from.isFloat() || from.getIntOrFloatBitWidth() <= 16 || checkSize(map) ? Fit::Exact
                                                                                  : Fit::Rounded;
  // These give the same before a rounding as after it.
  if (llvm::is_contained({Neg, Abs, Max, Min, Select}, function) ||
      (function == Cast && elementOf(map).isFloat()) ||
      (function == Equal && llvm::all_equal(map.getInputs())))
    return operands;
  if (isComparison(function) || llvm::is_contained({Cast, Floor, Ceil, Round}, function))
    return isExact ? Fit::Exact : Fit::Neither;
  // A double has over twice an f32's digits, so rounding these twice is the same as once.
  return isExact && llvm::is_contained({Add, Sub, Mul, Div, Sqrt}, function) ? Fit::Rounded
                                                                             : Fit::Neither;
}

Fit fitOfResult(Operation *op, Fit operands) {
  if (auto map = dyn_cast<MapOp>(op))
    return fitOfMap(map, operands);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return llvm::is_contained({Reduction::Max, Reduction::Min}, reduce.getKind()) ? operands
                                                                                  : Fit::Neither;
  // Nothing cancels in it, so its weights have f32's accuracy.
  if (isa<SoftmaxOp>(op))
    return operands == Fit::Exact ? Fit::Rounded : Fit::Neither;
  return isa<BroadcastOp, ReshapeOp, TransposeOp, SliceOp, ConcatOp, GatherOp, ChooseOp>(op)
             ? operands
             : Fit::Neither;
}

Status narrowDoubles(func::FuncOp graph, ModelData &data) {
  if (hasDecoderInputs(graph))
    return {};
  INGOT_TRY(requireConstants(graph, data));
  for (auto [index, output] : llvm::enumerate(graph.front().back().getOperands()))
    if (isDouble(output))
      return fail("the output '{}' is double, which is not supported; cast it to float",
                  graph.getResultAttrOfType<StringAttr>(index, nameAttribute).str());

  llvm::MapVector<Value, Fit> fits;
  for (Operation &op : graph.front().without_terminator()) {
    if (llvm::none_of(op.getOperands(), isDouble) && llvm::none_of(op.getResults(), isDouble))
      continue;
    Value result = op.getResult(0);
    Fit fit = Fit::Exact;
    for (Value operand : op.getOperands())
      fit = std::max(fit, fits.lookup(operand));
    if (auto weight = dyn_cast<WeightOp>(op)) {
      fit = narrowConstant(data.constants.at(weight.getName().str()));
    } else if (auto fill = dyn_cast<FillOp>(op)) {
      double number = *filledNumber(result);
      fit = fitOf(number);
      fill.setValueAttr(mlir::Builder(&op).getF64FloatAttr(static_cast<float>(number)));
    } else {
      fit = fitOfResult(&op, fit);
    }
    if (fit == Fit::Neither)
      return fail("the node '{}' computes in double, which kernels cannot do exactly; export it "
                  "in float32",
                  describe(op.getLoc()));
    if (isDouble(result))
      fits[result] = fit;
  }

  for (Value tensor : llvm::make_first_range(fits))
    tensor.setType(graph::TensorType::get(shapeOf(tensor), Float32Type::get(graph.getContext())));
  return {};
}

struct NarrowDoubles : impl::NarrowDoublesBase<NarrowDoubles> {
  void runOnOperation() override {
    if (failed(runOnGraph(getOperation(), narrowDoubles)))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::raise
