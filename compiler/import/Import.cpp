#include "compiler/import/Import.h"

#include "compiler/data/DeclaredWeights.h"
#include "compiler/data/ModelData.h"
#include "compiler/import/Drafters.h"
#include "compiler/import/Images.h"
#include "compiler/import/OnnxModel.h"
#include "compiler/import/TextLimits.h"
#include "compiler/models/Models.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/pipeline/Pipelines.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "support/Extension.h"

#include <fmt/format.h>
#include <mlir/Parser/Parser.h>

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

void keepFiles(ImportedModel &model, MLIRContext &context, const fs::path &source,
               WeightFiles files) {
  ModelData::of(context).source = source;
  ModelData::of(context).weights = std::move(files.weights);
  model.inputs = std::move(files.inputs);
}

/// Adds the tokenizer of a folder or a GGUF, if it has one, and what it says about sampling.
Status addVocabulary(ImportedModel &model, const fs::path &path) {
  if (fs::is_directory(path)) {
    INGOT_ASSIGN(model.vocabulary, importVocabulary(path));
    llvm::append_range(model.inputs, vocabularyFiles(path));
    INGOT_ASSIGN(model.generation, importGenerationSettings(path, model.inputs));
  } else if (!hasExtension(path, ".safetensors")) {
    INGOT_ASSIGN(GgufFile file, GgufFile::open(path));
    INGOT_ASSIGN(model.vocabulary, importVocabulary(file));
    INGOT_ASSIGN(model.generation, importGenerationSettings(file.metadata()));
  }
  return {};
}

Result<ImportedModel> importFiles(MLIRContext &context, const CompileOptions &options) {
  if (!options.weights.empty())
    return fail("--weights is for an .mlir model; {} holds its own", options.model.string());
  INGOT_ASSIGN(ModelDescription description, describeModel(options.model));
  INGOT_ASSIGN(std::optional<VisionTower> tower, findVisionTower(options.model, options));

  ImportedModel model;
  ModelOptions wanted = {.contextLength = options.contextLength,
                         .prefixLm = options.prefixLm,
                         .takesImages = tower.has_value()};
  if (options.draftVocabulary != 0)
    wanted.draftVocabulary = options.draftVocabulary;
  std::optional<DrafterDescription> drafter;
  auto build = [&](bool findsDrafter) -> Status {
    drafter.reset();
    if (!options.drafter.empty()) {
      INGOT_ASSIGN(drafter, describeDrafter(options.drafter));
    } else if (findsDrafter) {
      INGOT_ASSIGN(drafter, findDraftLayer(description));
    }
    INGOT_ASSIGN(model.module,
                 buildModel(context, description, wanted, drafter ? &*drafter : nullptr));
    return {};
  };
  // A draft layer changes only the speed, so one that nobody has asked for stops no compile.
  if (Status built = build(!options.noDraftLayers); !built) {
    INGOT_TRY(build(false));
    fmt::print(stderr, "ingot: warning: the model's draft layer is left out: {}\n",
               built.error().message);
  }
  if (drafter)
    addDraftWeights(description, *drafter);
  // With this, the module can be printed, edited and compiled again.
  llm::LlmDialect::SourceAttrHelper(&context).setAttr(
      *model.module,
      StringAttr::get(&context, fs::absolute(options.model).lexically_normal().string()));
  keepFiles(model, context, options.model, std::move(description));
  INGOT_TRY(addVocabulary(model, options.model));
  if (drafter)
    INGOT_TRY(checkSameTokens(model, *drafter));
  INGOT_TRY(addImageEncoder(model, std::move(tower)));
  return model;
}

Result<ImportedModel> importText(MLIRContext &context, const CompileOptions &options) {
  std::string name = options.model.string();
  if (options.prefixLm)
    return fail("--prefix-lm: {} states its own masks; write or(causal, spans) there", name);
  if (!options.quantize.empty())
    return fail("--quantize: {} states its own weight types; change them there", name);
  INGOT_ASSIGN(MappedFile file, MappedFile::open(options.model));
  StringRef text = file.text();
  text.consume_front("\xef\xbb\xbf");
  INGOT_TRY(checkTextLimits(name, text));

  OwningOpRef<ModuleOp> module;
  INGOT_TRY(collectErrors(context, [&] {
    // The parser needs a terminating zero, which a mapped file lacks.
    module = parseSourceString<ModuleOp>(text.str(), &context, name);
    return success(module.get() != nullptr);
  }));
  if (graph::findGraph(*module))
    return fail("{}: a plain graph compiles only from its .onnx file", name);

  if (!options.drafter.empty() && !llm::draftOf(*module))
    return fail("-md: {} states its own functions, and none is a drafter; print the model with "
                "--emit llm and -md",
                name);

  INGOT_ASSIGN(ImportedModel model, openSource(*module, options));
  model.module = std::move(module);
  model.inputs.push_back(options.model);
  Weights declared;
  INGOT_TRY(collectErrors(context, [&] { return addDeclaredWeights(*model.module, declared); }));
  // A module without a place for images needs no encoder, even if its source has one.
  auto place = model.module->walk([](llm::ImageRowsOp) { return WalkResult::interrupt(); });
  if (place.wasInterrupted() || !options.mmproj.empty()) {
    INGOT_ASSIGN(std::optional<VisionTower> tower,
                 findVisionTower(ModelData::of(context).source, options));
    INGOT_TRY(addImageEncoder(model, std::move(tower)));
  }
  return model;
}

} // namespace

Result<ImportedModel> importModel(MLIRContext &context, const CompileOptions &options) {
  context.loadDialect<llm::LlmDialect>();
  if (int64_t length = options.contextLength.value_or(1); length < 1 || length > llm::maxPosition)
    return fail("the context length (-c) is {}, expected 1 to {}", length, llm::maxPosition);
  if (hasExtension(options.model, ".onnx") && !options.mmproj.empty())
    return fail("--mmproj is for Gemma 3 as a GGUF or a folder, not for {}",
                options.model.string());
  if (hasExtension(options.model, ".onnx") && !options.drafter.empty())
    return fail("-md is for a GGUF or a folder, not for {}; --spec-type ngram-simple needs no "
                "drafter",
                options.model.string());
  auto read = hasExtension(options.model, ".onnx")   ? importOnnxModel
              : hasExtension(options.model, ".mlir") ? importText
                                                     : importFiles;
  INGOT_ASSIGN(ImportedModel model, read(context, options));
  if (!model.isPlainGraph && options.activations == "f32")
    return fail("--activations f32 is for plain ONNX graphs, and {} is a decoder; its most "
                "accurate choice is f16",
                options.model.string());
  if (!model.isPlainGraph && !options.pooling.empty())
    return fail("--pooling is for encoders, and {} is a decoder", options.model.string());
  if (options.noModelSampling)
    model.generation.sampling.emplace();
  if (!model.generation.sampling)
    return fail("{}; --no-model-sampling leaves out the sampling that the model recommends",
                model.generation.sampling.error().message);
  return model;
}

Status finishImport(ModuleOp module, const CompileOptions &options) {
  if (graph::findGraph(module))
    INGOT_TRY(raiseOnnxModel(module, options));
  return runPasses(module, [&](PassManager &passes) { addFlagPasses(passes, options); });
}

Result<ImportedModel> openSource(ModuleOp module, const CompileOptions &options) {
  MLIRContext &context = *module.getContext();
  StringAttr written = llm::LlmDialect::SourceAttrHelper(&context).getAttr(module);
  if (options.weights.empty() && !written)
    return fail("{} has no llm.source attribute; name its weights with --weights",
                options.model.string());
  fs::path source =
      options.weights.empty() ? options.model.parent_path() / written.str() : options.weights;
  if (!hasExtension(source, ".onnx")) {
    ImportedModel model;
    INGOT_ASSIGN(WeightFiles files, openWeights(source));
    if (!options.drafter.empty()) {
      INGOT_ASSIGN(DrafterDescription drafter, describeDrafter(options.drafter));
      addDraftWeights(files, std::move(drafter));
    } else if (llm::draftOf(module)) {
      // Weights that are no known model may hold a drafter's under their whole names.
      Result<ModelDescription> whole = describeModel(source);
      INGOT_ASSIGN(std::optional<DrafterDescription> layer,
                   whole ? findDraftLayer(*whole) : std::nullopt);
      if (layer)
        addDraftWeights(files, std::move(*layer));
    }
    keepFiles(model, context, source, std::move(files));
    INGOT_TRY(addVocabulary(model, source));
    return model;
  }
  // A graph's weights are known only by converting it again.
  INGOT_ASSIGN(ImportedModel model, importOnnxModel(context, {.model = source}));
  int64_t length = options.contextLength.value_or(llm::contextLength(module));
  INGOT_TRY(raiseOnnxModel(*model.module, {.model = source, .contextLength = length}));
  // Nothing ties a text's constants to the file's.
  ModelData::of(context).constants.clear();
  model.module = nullptr;
  model.isPlainGraph = false;
  return model;
}

} // namespace ingot
