// The device code of the ops and types that their definitions do not spell out.
#include "dialects/kernel/KernelDialect.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {

std::string MatrixType::getMatrixSpelling() const {
  ArrayRef<int64_t> shape = getWeight().getShape().take_back(2);
  std::string format = instance("weights::" + StringRef(nameOf(getWeight().getFormat())).upper());
  return instance("TiledMatrix", {format, shape[0], shape[1], getScaled()});
}

void PlaceOp::emit(Emitter &emitter) {
  std::string function = getRows() ? "::ofGrid" : "::ofGridRow";
  if (getRows() && isa<StripType>(getType()))
    function += fmt::format("<{}>", threadsOf(*this));
  emitter.callFor(*this, deviceType(getType()) + function);
}

void SegmentOp::emit(Emitter &emitter) {
  Value covered = emitter.compute(deviceType(getLayout().getType()) + "::isThisGroup", {},
                                  IntegerType::get(getContext(), 1));
  emitter.runIf(covered, getRegion());
}

void DenseTileOp::emit(Emitter &emitter) {
  Value covered = emitter.compute("dev::hasTile", getLayout(), IntegerType::get(getContext(), 1));
  emitter.runIf(covered, getRegion());
}

void ExpertTileOp::emit(Emitter &emitter) {
  TypeRange types = getBody()->getArgumentTypes();
  int64_t slotsPerInput = getFromTokens() ? getLists().getType().getChoices() : 1;
  Value layout = emitter.compute(namesake(*this, {types[0], slotsPerInput}), getOperands());
  Value expert = emitter.compute("dev::expertOf", layout, types[1]);
  Value hasSlots = emitter.compute("dev::hasSlots", layout, IntegerType::get(getContext(), 1));
  emitter.runIf(hasSlots, getRegion(), {layout, expert});
}

void MapOp::emit(Emitter &emitter) {
  emitter.define(getResult(),
                 emitter.compute(namesake(*this, {emitter.outline(getRegion())}), getInputs()));
}

std::string MapOp::listScalarOps() {
  SmallVector<StringRef> names;
  for (Operation &op : getBody()->without_terminator())
    if (StringRef name = op.getName().stripDialect();
        !op.hasTrait<OpTrait::ConstantLike>() && !llvm::is_contained(names, name))
      names.push_back(name);
  return names.empty() ? "" : "map (" + llvm::join(names, ", ") + ")";
}

void ScalarOp::emit(Emitter &emitter) {
  emitter.callFor(*this, instance("scalar::" + getFunction(), {getElement()}));
}

int64_t ProductOp::getStageBytes() {
  ActivationsType activations = getActivations().getType();
  return TypeSwitch<Type, int64_t>(getLayout().getType())
      .Case<MatMulType, ThinType>([&](auto layout) { return layout.getLdsBytes(activations); })
      .Case([&](MatVecType layout) {
        bool isShared = getActivations().getDefiningOp<ShareActivationsOp>();
        return (isShared ? 0 : activations.getLdsBytes()) +
               getNumResults() * layout.getWaves() * matrixSize * sizeof(float);
      });
}

std::string ProductOp::listFormats() {
  SmallVector<StringRef> formats;
  for (Type matrix : getMatrices().getTypes())
    formats.push_back(nameOf(cast<MatrixType>(matrix).getWeight().getFormat()));
  return llvm::join(formats, ", ");
}

static void defineEach(Emitter &emitter, ResultRange results, Value array) {
  for (OpResult result : results)
    emitter.define(result, emitter.compute(instance("get", {result.getResultNumber()}), array));
}

void ProductOp::emit(Emitter &emitter) {
  ActivationsType activations = getActivations().getType();
  Type element = activations.getElement();
  auto staged = [&](StringRef function, const std::string &stage, int64_t bytes) {
    emitter.require(fmt::format("sizeof({}) <= {}", stage, bytes));
    return function;
  };
  StringRef function =
      TypeSwitch<Type, StringRef>(getLayout().getType())
          .Case([&](MatVecType) {
            return staged("dev::matVec", instance("SharedRow", {activations}),
                          activations.getLdsBytes());
          })
          .Case([&](ThinType thin) {
            return staged("dev::thinMatMul",
                          instance("ThinMemory",
                                   {element, thin.getWaves(), thin.getTokens(), thin.getStep()}),
                          getLdsBytes());
          })
          .Case([&](MatMulType layout) {
            return staged("dev::matMul",
                          instance("MatMulStages", {element, layout.getTokens(), layout.getStep(),
                                                    layout.getSplits()}),
                          getLdsBytes());
          });
  defineEach(emitter, getResults(), emitter.compute(function, getOperands()));
}

void JoinPartsOp::emit(Emitter &emitter) {
  defineEach(emitter, getResults(), emitter.compute(namesake(*this, {}), getOperands()));
}

} // namespace ingot::kernel
