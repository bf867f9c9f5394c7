#include "compiler/import/EncoderFiles.h"

#include "artifact/Pooling.h"
#include "compiler/onnx/ImportOnnx.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "formats/vocabulary/SentenceModules.h"

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

void addTokenizer(ImportedModel &model, const fs::path &path) {
  fs::path folder = onnx::folderWith(path, "tokenizer.json");
  if (folder.empty())
    return;
  auto vocabulary = importVocabulary(folder);
  if (!vocabulary)
    fmt::print(stderr, "ingot: warning: the artifact gets no tokenizer: {}\n",
               vocabulary.error().message);
  model.vocabulary = std::move(vocabulary).value_or(std::nullopt);
  llvm::append_range(model.inputs, vocabularyFiles(folder));
}

/// Whether the graph stops at a vector for each token. Some exports go on to the text's.
bool needsPooling(ModuleOp module) {
  auto function = graph::findGraph(module);
  bool hasTokenVectors = false;
  for (auto [index, output] : llvm::enumerate(function.front().back().getOperands())) {
    StringRef name =
        function.getResultAttrOfType<StringAttr>(index, graph::nameAttribute).getValue();
    if (name == "sentence_embedding")
      return false;
    hasTokenVectors |= name != "logits" && graph::shapeOf(output).size() == 3;
  }
  return hasTokenVectors;
}

Status followModules(ImportedModel &model, SentenceModules &modules) {
  if (needsPooling(*model.module)) {
    INGOT_ASSIGN(model.pooling, modules.pooling());
  }
  return modules.refuseOtherSettings();
}

} // namespace

Status addEncoderFiles(ImportedModel &model, const CompileOptions &options) {
  addTokenizer(model, options.model);
  if (!options.pooling.empty())
    model.pooling = artifact::poolingsByName().at(options.pooling);
  fs::path folder = onnx::folderWith(options.model, moduleListFile);
  if (folder.empty())
    folder = onnx::folderWith(options.model, usualPoolingFile);
  // With no tokenizer, nothing makes a text's vector.
  if (folder.empty() || !model.vocabulary)
    return {};

  INGOT_ASSIGN(SentenceModules modules, SentenceModules::open(folder, model.inputs));
  INGOT_TRY(modules.prepareText(*model.vocabulary));
  if (!options.pooling.empty())
    return {};
  if (Status status = followModules(model, modules); !status)
    return fail("{}; with --pooling, a text's vector is that pooling's and nothing more",
                status.error().message);
  return {};
}

} // namespace ingot
