#include "compiler/import/OnnxModel.h"

#include "compiler/data/ModelData.h"
#include "compiler/import/EncoderFiles.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/pipeline/Pipelines.h"
#include "compiler/raise/DecoderInputs.h"
#include "formats/safetensors/Config.h"
#include "formats/vocabulary/ImportVocabulary.h"

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

/// The context length in the settings that exporters write beside a model. Notes the files read.
Result<std::optional<int64_t>> statedContext(const fs::path &folder,
                                             std::vector<fs::path> &inputs) {
  for (std::string_view name : {"genai_config.json", "config.json"}) {
    std::error_code absent;
    if (!fs::exists(folder / name, absent))
      continue;
    INGOT_ASSIGN(Config config, readConfig(folder / name));
    inputs.push_back(folder / name);
    Metadata settings((folder / name).string(), std::move(config.entries));
    for (std::string_view key : {"model.context_length", "max_position_embeddings", "n_positions",
                                 "text_config.max_position_embeddings"})
      if (settings.contains(key))
        return settings.get<int64_t>(key);
  }
  return std::nullopt;
}

Status addDecoderFiles(ImportedModel &model, const CompileOptions &options) {
  fs::path path = fs::absolute(options.model).lexically_normal();
  fs::path tokenizer = onnx::folderWith(path, "tokenizer.json");
  fs::path folder = tokenizer.empty() ? path.parent_path() : tokenizer;
  MLIRContext *context = model.module->getContext();
  INGOT_ASSIGN(std::optional<int64_t> stated, statedContext(folder, model.inputs));
  if (stated)
    llm::LlmDialect::ContextLengthAttrHelper(context).setAttr(
        *model.module,
        Builder(context).getI64IntegerAttr(std::clamp<int64_t>(*stated, 1, llm::maxPosition)));

  auto text = [&](const std::string &value) { return StringAttr::get(context, value); };
  // Exporters call every file model.onnx, so its folder says more.
  fs::path name = path.stem() == "model" ? folder.filename() : path.stem();
  llm::LlmDialect::NameAttrHelper(context).setAttr(*model.module, text(name));
  llm::LlmDialect::SourceAttrHelper(context).setAttr(*model.module, text(path));
  if (!tokenizer.empty()) {
    INGOT_ASSIGN(model.vocabulary, importVocabulary(tokenizer));
    llvm::append_range(model.inputs, vocabularyFiles(tokenizer));
  }
  fs::path settings = onnx::folderWith(path, "generation_config.json");
  INGOT_ASSIGN(model.generation,
               importGenerationSettings(settings.empty() ? folder : settings, model.inputs));
  return {};
}

Status checkPlainGraphFlags(const CompileOptions &options) {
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
  return {};
}

} // namespace

Result<ImportedModel> importOnnxModel(MLIRContext &context, const CompileOptions &options) {
  if (!options.weights.empty())
    return fail("--weights is for an .mlir model; {} holds its own", options.model.string());
  ImportedModel model;
  auto refine = [&](MutableArrayRef<onnx::Input> inputs) {
    model.isPlainGraph = !raise::refineDecoderInputs(inputs);
    bool isExact =
        options.quantize.empty() && (options.activations.empty() || options.activations == "f32");
    return !model.isPlainGraph ? onnx::Purpose::Decoder
           : isExact           ? onnx::Purpose::ExactGraph
                               : onnx::Purpose::RoundedGraph;
  };
  INGOT_ASSIGN(graph::GraphModel read, onnx::importOnnx(context, options.model, refine));
  model.module = std::move(read.module);
  model.inputs = std::move(read.inputs);
  ModelData &data = ModelData::of(context);
  data.source = options.model;
  data.weights = std::move(read.weights);
  data.constants = std::move(read.constants);
  if (model.isPlainGraph)
    INGOT_TRY(checkPlainGraphFlags(options));
  INGOT_TRY(model.isPlainGraph ? addEncoderFiles(model, options) : addDecoderFiles(model, options));
  return model;
}

Status raiseOnnxModel(ModuleOp module, const CompileOptions &options) {
  Status raised =
      runPasses(module, [&](PassManager &passes) { addRaisingPasses(passes, options); });
  if (!raised)
    return fail("{}: {}", options.model.string(), raised.error().message);
  return {};
}

} // namespace ingot
