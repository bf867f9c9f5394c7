#include "compiler/import/RaiseOnnx.h"

#include "compiler/pipeline/Diagnostics.h"
#include "compiler/raise/Decoder.h"
#include "compiler/raise/Passes.h"
#include "formats/safetensors/Config.h"
#include "formats/vocabulary/ImportVocabulary.h"

#include <mlir/IR/Verifier.h>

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

Status raiseGraph(graph::GraphModel &model) {
  return runPasses(*model.module,
                   [&](PassManager &passes) { raise::addRaisingPasses(passes, model.constants); });
}

Result<raise::Decoder> raiseDecoder(graph::GraphModel &model, const CompileOptions &options,
                                    std::optional<int64_t> stated) {
  raise::DecoderOptions wanted;
  wanted.keyFormat = llm::symbolizeCacheFormat(options.keyFormat).value_or(wanted.keyFormat);
  wanted.valueFormat = llm::symbolizeCacheFormat(options.valueFormat).value_or(wanted.valueFormat);
  wanted.prefixLm = options.prefixLm;
  wanted.quantize = parseWeightType(options.quantize);
  INGOT_ASSIGN(wanted.contextLength,
               raise::bindDecoderInputs(model, options.contextLength, stated));
  INGOT_TRY(raiseGraph(model));
  INGOT_ASSIGN(raise::Decoder decoder, raise::convertDecoder(model, wanted));
  INGOT_TRY(collectErrors(*model.module->getContext(), [&] { return verify(*decoder.module); }));
  return decoder;
}

Result<ImportedModel> importDecoder(graph::GraphModel &source, const CompileOptions &options) {
  fs::path path = fs::absolute(options.model).lexically_normal();
  fs::path tokenizer = onnx::folderWith(path, "tokenizer.json");
  fs::path folder = tokenizer.empty() ? path.parent_path() : tokenizer;
  ImportedModel model;
  model.inputs = source.inputs;
  INGOT_ASSIGN(std::optional<int64_t> stated, statedContext(folder, model.inputs));
  Result<raise::Decoder> decoder = raiseDecoder(source, options, stated);
  if (!decoder)
    return fail("{}: {}", options.model.string(), decoder.error().message);
  model.module = std::move(decoder->module);
  model.weights = std::move(decoder->weights);

  MLIRContext *context = model.module->getContext();
  auto text = [&](const std::string &value) { return StringAttr::get(context, value); };
  // Exporters call every file model.onnx, so its folder says more.
  fs::path name = path.stem() == "model" ? folder.filename() : path.stem();
  llm::LlmDialect::NameAttrHelper(context).setAttr(*model.module, text(name));
  llm::LlmDialect::ArchitectureAttrHelper(context).setAttr(*model.module, text("onnx"));
  llm::LlmDialect::SourceAttrHelper(context).setAttr(*model.module, text(path));
  if (!tokenizer.empty()) {
    INGOT_ASSIGN(model.vocabulary, importVocabulary(tokenizer));
    llvm::append_range(model.inputs, vocabularyFiles(tokenizer));
  }
  fs::path settings = onnx::folderWith(path, "generation_config.json");
  INGOT_ASSIGN(model.generation,
               importGenerationSettings(settings.empty() ? folder : settings, model.inputs));
  return model;
}

} // namespace

Result<ImportedModel> raiseOnnx(MLIRContext &context, const CompileOptions &options) {
  if (!options.weights.empty())
    return fail("--weights is for an .mlir model; {} holds its own", options.model.string());
  bool isDecoder = false;
  auto refine = [&](MutableArrayRef<onnx::Input> inputs) {
    isDecoder = raise::refineDecoderInputs(inputs);
    bool isExact =
        options.quantize.empty() && (options.activations.empty() || options.activations == "f32");
    return isDecoder ? onnx::Purpose::Decoder
           : isExact ? onnx::Purpose::ExactGraph
                     : onnx::Purpose::RoundedGraph;
  };
  INGOT_ASSIGN(graph::GraphModel model, onnx::importOnnx(context, options.model, refine));
  if (isDecoder)
    return importDecoder(model, options);
  INGOT_TRY(raiseGraph(model));
  ImportedModel plain;
  plain.module = std::move(model.module);
  plain.weights = std::move(model.weights);
  plain.inputs = std::move(model.inputs);
  plain.constants = std::move(model.constants);
  return plain;
}

} // namespace ingot
