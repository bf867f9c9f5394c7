#include "compiler/import/PlainGraph.h"

#include "codegen/weights/Scaling.h"
#include "compiler/import/EncoderFiles.h"
#include "dialects/graph/Builder.h"

using namespace mlir;

namespace ingot {
namespace {

/// Stores the matrix times 2^`exponent`, and divides its products by that.
void scaleMatrix(llm::WeightOp weight, Tensor &tensor, int exponent) {
  tensor = {WeightType::F32, tensor.shape,
            [source = tensor, exponent](int64_t row, std::span<std::byte> bytes) {
              std::vector<float> values = source.decodeRow(row);
              for (float &value : values)
                value = std::ldexp(value, exponent);
              encodeWeights(WeightType::F32, values, bytes);
            }};
  for (Operation *linear : llvm::to_vector(weight->getUsers())) {
    graph::Builder builder(linear);
    Type f32 = builder.getF32Type();
    Value old = linear->getResult(0), input = builder.cast(linear->getOperand(0), f32);
    Value product = graph::LinearOp::create(
        builder, graph::TensorType::get(graph::shapeOf(old), f32), input, weight);
    product = builder.mul(product, builder.like(product, std::ldexp(1.0, -exponent)));
    old.replaceAllUsesWith(builder.cast(product, graph::elementOf(old)));
    linear->erase();
  }
}

/// Each matrix of a linear layer whose rows are whole blocks takes `type`.
void quantizeMatrices(ImportedModel &model, WeightType type) {
  for (auto weight : graph::findGraph(*model.module).getOps<llm::WeightOp>()) {
    Tensor &tensor = model.weights.at(weight.getName().str());
    if (isQuantized(tensor.type) || tensor.columns() % rowMultiple(type) != 0)
      continue;
    // Outside these bounds a block's f16 scale would be denormal, or overflow.
    if (int exponent = scalingExponent(tensor); exponent > 20 || exponent < 0)
      scaleMatrix(weight, tensor, exponent);
    tensor = convert(tensor, type);
    weight.getResult().setType(llm::StoredType::get(weight.getContext(), type, tensor.shape));
  }
}

} // namespace

bool isPlainGraph(ModuleOp module) { return graph::findGraph(module) != nullptr; }

std::string ownActivations(ModuleOp module) {
  llvm::SmallDenseSet<Type> multiplied, computed;
  graph::findGraph(module).walk([&](Operation *op) {
    bool multiplies = isa<graph::LinearOp, graph::MatMulOp, graph::AttentionOp>(op);
    for (Type type : op->getResultTypes())
      if (auto tensor = dyn_cast<graph::TensorType>(type); tensor && tensor.getElement().isFloat())
        (multiplies ? multiplied : computed).insert(tensor.getElement());
  });
  const llvm::SmallDenseSet<Type> &types = multiplied.empty() ? computed : multiplied;
  if (types.size() != 1 || types.begin()->isF32())
    return "f32";
  return types.begin()->isF16() ? "f16" : "bf16";
}

Status preparePlainGraph(ImportedModel &model, const CompileOptions &options) {
  if (!StringRef(options.model.native()).ends_with_insensitive(".onnx"))
    return fail("{}: a plain graph compiles only from its .onnx file", options.model.string());
  for (auto [flag, given] :
       {std::pair("-ctk", !options.keyFormat.empty()),
        std::pair("-ctv", !options.valueFormat.empty()),
        std::pair("-c", options.contextLength.has_value()),
        std::pair("--prefix-lm", options.prefixLm), std::pair("--byte-scores", options.byteScores),
        std::pair("--tensor-parallel", options.tensorParallel > 1),
        std::pair("--layer-split", options.layerSplit.size() > 1),
        std::pair("--self-test", options.selfTest),
        std::pair("--synthetic-weights", options.syntheticWeights)})
    if (given)
      return fail("{} is for a decoder, but {} is a plain graph: it has no past_key_values inputs",
                  flag, options.model.string());
  if (!options.quantize.empty() && options.activations == "f32")
    return fail(
        "--quantize rounds the weights, so it cannot give the accuracy of --activations f32");
  if (!options.quantize.empty())
    quantizeMatrices(model, *parseWeightType(options.quantize));
  return addEncoderFiles(model, options);
}

} // namespace ingot
