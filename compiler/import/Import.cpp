#include "compiler/import/Import.h"

#include "compiler/description/Quantize.h"
#include "compiler/import/Images.h"
#include "compiler/import/RaiseOnnx.h"
#include "compiler/import/TextLimits.h"
#include "compiler/models/Models.h"
#include "compiler/pipeline/Diagnostics.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "support/Extension.h"

#include <fmt/format.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Parser/Parser.h>

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

llm::CacheFormat cacheFormat(StringRef name, llm::CacheFormat otherwise) {
  return llm::symbolizeCacheFormat(name).value_or(otherwise);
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
  if (!options.quantize.empty())
    INGOT_TRY(quantize(description.weights, *parseWeightType(options.quantize)));
  INGOT_ASSIGN(std::optional<VisionTower> tower, findVisionTower(options.model, options));

  ImportedModel model;
  INGOT_ASSIGN(model.module,
               buildModel(context, description,
                          {.contextLength = options.contextLength,
                           .keyFormat = cacheFormat(options.keyFormat, llm::CacheFormat::F16),
                           .valueFormat = cacheFormat(options.valueFormat, llm::CacheFormat::F16),
                           .prefixLm = options.prefixLm,
                           .takesImages = tower.has_value()}));
  // With this, the module can be printed, edited and compiled again.
  llm::LlmDialect::SourceAttrHelper(&context).setAttr(
      *model.module,
      StringAttr::get(&context, fs::absolute(options.model).lexically_normal().string()));
  model.weights = std::move(description.weights);
  model.inputs = std::move(description.inputs);
  INGOT_TRY(addVocabulary(model, options.model));
  INGOT_TRY(addImageEncoder(model, std::move(tower)));
  return model;
}

LogicalResult applyFlags(ModuleOp module, const CompileOptions &options) {
  MLIRContext *context = module.getContext();
  if (options.contextLength)
    llm::LlmDialect::ContextLengthAttrHelper(context).setAttr(
        module, Builder(context).getI64IntegerAttr(*options.contextLength));
  WalkResult walk = module.walk([&](Operation *op) {
    if (!isa<llm::CacheOp, llm::AppendOp>(op))
      return WalkResult::advance();
    auto written = cast<llm::CacheType>(op->getResult(0).getType());
    auto type = llm::CacheType::getChecked([&] { return emitError(op->getLoc()); }, context,
                                           cacheFormat(options.keyFormat, written.getK()),
                                           cacheFormat(options.valueFormat, written.getV()),
                                           written.getHeads(), written.getDim());
    if (!type)
      return WalkResult::interrupt();
    op->getResult(0).setType(type);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted() || failed(verify(module)));
}

/// Gives each weight the type that the module declares.
Status matchWeights(ImportedModel &model, const fs::path &source) {
  SmallVector<llm::WeightOp> ops;
  model.module->walk([&](llm::WeightOp op) { ops.push_back(op); });
  llvm::StringMap<llm::StoredType> declared;
  for (llm::WeightOp op : ops) {
    std::string name = op.getName().str();
    if (declared.try_emplace(name, op.getType()).first->second != op.getType())
      return fail("the weight '{}' is declared with two types", name);
    auto found = model.weights.find(name);
    if (found == model.weights.end())
      return fail("{} has no tensor '{}'", source.string(), name);
    Tensor &tensor = found->second;
    if (ArrayRef(tensor.shape) != op.getType().getShape())
      return fail("the tensor '{}' of {} is {}, but the module declares {}", name, source.string(),
                  fmt::join(tensor.shape, "x"), fmt::join(op.getType().getShape(), "x"));
    WeightType type = op.getType().getFormat();
    if (type == tensor.type)
      continue;
    if (!isEncodable(type))
      return fail("the tensor '{}' is {}, and cannot be converted to {}", name, nameOf(tensor.type),
                  nameOf(type));
    tensor = convert(tensor, type);
  }
  return {};
}

/// Adds the weights and the tokenizer of the file or folder that a module's text names.
Status openSource(ImportedModel &model, const fs::path &source) {
  if (!hasExtension(source, ".onnx")) {
    INGOT_ASSIGN(static_cast<WeightFiles &>(model), openWeights(source));
    return addVocabulary(model, source);
  }
  // A graph's weights are known only by converting it again.
  CompileOptions options = {.model = source, .contextLength = llm::contextLength(*model.module)};
  INGOT_ASSIGN(ImportedModel again, raiseOnnx(*model.module->getContext(), options));
  again.module = std::move(model.module);
  model = std::move(again);
  return {};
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

  ImportedModel model;
  INGOT_TRY(collectErrors(context, [&] {
    // The parser needs a terminating zero, which a mapped file lacks.
    model.module = parseSourceString<ModuleOp>(text.str(), &context, name);
    return model.module ? applyFlags(*model.module, options) : failure();
  }));

  StringAttr written = llm::LlmDialect::SourceAttrHelper(&context).getAttr(*model.module);
  if (options.weights.empty() && !written)
    return fail("{} has no llm.source attribute; name its weights with --weights", name);
  fs::path source =
      options.weights.empty() ? options.model.parent_path() / written.str() : options.weights;
  INGOT_TRY(openSource(model, source));
  model.inputs.push_back(options.model);
  INGOT_TRY(matchWeights(model, source));
  // A module without a place for images needs no encoder, even if its source has one.
  auto place = model.module->walk([](llm::ImageRowsOp) { return WalkResult::interrupt(); });
  if (place.wasInterrupted() || !options.mmproj.empty()) {
    INGOT_ASSIGN(std::optional<VisionTower> tower, findVisionTower(source, options));
    INGOT_TRY(addImageEncoder(model, std::move(tower)));
  }
  return model;
}

} // namespace

Result<ImportedModel> importModel(MLIRContext &context, const CompileOptions &options) {
  context.loadDialect<llm::LlmDialect>();
  if (hasExtension(options.model, ".onnx") && !options.mmproj.empty())
    return fail("--mmproj is for Gemma 3 as a GGUF or a folder, not for {}",
                options.model.string());
  auto read = hasExtension(options.model, ".onnx")   ? raiseOnnx
              : hasExtension(options.model, ".mlir") ? importText
                                                     : importFiles;
  INGOT_ASSIGN(ImportedModel model, read(context, options));
  if (options.noModelSampling)
    model.generation.sampling.emplace();
  if (!model.generation.sampling)
    return fail("{}; --no-model-sampling leaves out the sampling that the model recommends",
                model.generation.sampling.error().message);
  return model;
}

} // namespace ingot
