// Declares float matrices to be of another type, to which they are converted as they are read.
#include "codegen/weights/Scaling.h"
#include "compiler/data/DeclaredWeights.h"
#include "compiler/transforms/Passes.h"
#include "dialects/graph/GraphDialect.h"
#include "support/Progress.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_QUANTIZE
#include "compiler/transforms/Passes.h.inc"

namespace {

/// Kernels read other weights as f32, so rounding them would save nothing. As in llama.cpp, the
/// table of positions stays exact too: it is small and is never multiplied.
bool isMultipliedOrEmbeds(WeightOp weight) {
  return llvm::any_of(weight->getUsers(), [&](Operation *user) {
    auto product = dyn_cast<MultiplyingOpInterface>(user);
    return product ? llvm::is_contained(product.getMatrices(), weight.getResult())
                   : isa<EmbeddingOp, graph::LinearOp>(user);
  });
}

/// Whether the largest of the blocks' f16 scales would be finite, and keep 7 bits. One weight can
/// make it infinite, so this reads them all.
bool scalesFit(const Tensor &matrix, WeightType type) {
  if (!isQuantized(type))
    return true;
  // The largest weight is about 2^(14 - exponent), and its scale 2^(1 - codeBits) times that.
  int scaleExponent = 15 - scalingExponent(matrix) - layoutOf(type).codeBits;
  return scaleExponent >= -18 && scaleExponent <= 14;
}

void warnOfFloats(ArrayRef<StringAttr> names, StringRef type) {
  InFlightDiagnostic warning = emitWarning(UnknownLoc::get(names.front().getContext()));
  warning << "the weights of '" << names.front().getValue() << "'";
  if (names.size() > 1)
    warning << " and " << names.size() - 1 << " more";
  warning << " are too small or too large for the scales of " << type << ", so they stay floats";
}

struct Quantize : impl::QuantizeBase<Quantize> {
  using Base::Base;

  LogicalResult quantize(ModuleOp module) {
    Location nowhere = UnknownLoc::get(&getContext());
    std::optional<WeightType> wanted = parseWeightType(type);
    if (!wanted || !isEncodable(*wanted))
      return emitError(nowhere) << "cannot quantize to " << type
                                << "; choose q8_0, q4_0, f16, bf16 or f32";
    Weights weights;
    if (failed(addDeclaredWeights(module, weights)))
      return failure();

    SetVector<StringAttr> matrices;
    module.walk([&](WeightOp weight) {
      if (isMultipliedOrEmbeds(weight))
        matrices.insert(weight.getNameAttr());
    });
    DenseSet<StringAttr> chosen;
    SmallVector<StringAttr> outOfRange;
    for (Progress progress("measuring weights", matrices.size()); StringAttr name : matrices) {
      const Tensor &tensor = weights.at(name.str());
      bool converts = !isQuantized(tensor.type) && tensor.columns() % blockWeights(*wanted) == 0;
      if (converts && !scalesFit(tensor, *wanted))
        outOfRange.push_back(name);
      else if (converts || tensor.type == *wanted)
        chosen.insert(name);
      progress.advance();
    }
    if (!outOfRange.empty())
      warnOfFloats(outOfRange, type);
    module.walk([&](WeightOp weight) {
      if (chosen.contains(weight.getNameAttr()))
        weight.getResult().setType(
            StoredType::get(&getContext(), *wanted, weight.getType().getShape()));
    });

    LlmDialect::ActivationsAttrHelper activations(&getContext());
    if (graph::findGraph(module))
      activations.setAttr(module, TypeAttr::get(Float16Type::get(&getContext())));
    else if (chosen.empty())
      return emitError(nowhere) << "cannot quantize to " << type << ": every "
                                << (outOfRange.empty() ? "" : "other ")
                                << "matrix is already quantized, or has a width that is no "
                                << "multiple of " << blockWeights(*wanted);
    return success();
  }

  void runOnOperation() override {
    if (failed(quantize(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
