#include "compiler/pipeline/PlainGraph.h"

#include "compiler/pipeline/EncoderFiles.h"

using namespace mlir;

namespace ingot {
namespace {

/// Each matrix of a linear layer whose rows are whole blocks takes `type`.
void quantizeMatrices(ImportedModel &model, WeightType type) {
  for (auto weight : graph::findGraph(*model.module).getOps<llm::WeightOp>()) {
    Tensor &tensor = model.weights.at(weight.getName().str());
    if (isQuantized(tensor.type) || tensor.columns() % rowMultiple(type) != 0)
      continue;
    tensor = convert(tensor, type);
    weight.getResult().setType(llm::StoredType::get(
        weight.getContext(), *llm::symbolizeWeightFormat(nameOf(type)), tensor.shape));
  }
}

} // namespace

bool isPlainGraph(ModuleOp module) { return graph::findGraph(module) != nullptr; }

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
  if (!options.quantize.empty())
    quantizeMatrices(model, *parseWeightType(options.quantize));
  return addEncoderFiles(model, options);
}

} // namespace ingot
