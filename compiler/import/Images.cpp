#include "compiler/import/Images.h"

#include "artifact/Batch.h"
#include "compiler/data/ModelData.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/vision/Siglip.h"
#include "dialects/llm/Mask.h"

#include <mlir/IR/Verifier.h>

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

constexpr std::string_view textOnlyHint = "--no-mmproj compiles the text model alone";

/// The text is what Gemma 3's processor puts around an image's tokens.
schema::ImageEncoderT describe(const VisionTower &tower, int64_t width) {
  int64_t side = tower.imageSize / tower.patchSize / tower.pooling;
  schema::ImageEncoderT encoder;
  encoder.size = tower.imageSize;
  encoder.resampling =
      tower.resamplesBicubic ? schema::Resampling::Bicubic : schema::Resampling::Bilinear;
  encoder.tokens = side * side;
  encoder.width = width;
  encoder.marker = "<start_of_image>";
  encoder.before = "\n\n";
  encoder.after = "<end_of_image>\n\n";
  encoder.placeholder = tower.placeholder;
  return encoder;
}

bool hasSpans(ModuleOp module) {
  bool found = false;
  module.walk(
      [&](llm::AttentionOp op) { found |= simplify(op.getMask()).contains(llm::MaskKind::Spans); });
  return found;
}

} // namespace

Result<std::optional<VisionTower>> findVisionTower(const fs::path &source,
                                                   const CompileOptions &options) {
  std::error_code absent;
  if (options.noMmproj)
    return std::nullopt;
  if (options.mmproj.empty())
    return readFolderTower(source).map_error(
        [](const Error &error) { return fail("{}; {}", error.message, textOnlyHint).value(); });
  if (!fs::is_directory(options.mmproj, absent))
    return readMmproj(options.mmproj);
  INGOT_ASSIGN(std::optional<VisionTower> tower, readFolderTower(options.mmproj));
  if (!tower)
    return fail("--mmproj: {} holds no Gemma 3 with a vision tower", options.mmproj.string());
  return tower;
}

Status addImageEncoder(ImportedModel &model, std::optional<VisionTower> tower) {
  llvm::SmallSetVector<int64_t, 1> widths;
  model.module->walk([&](llm::ImageRowsOp op) { widths.insert(llm::rowWidth(op.getType())); });
  if (!tower && widths.empty())
    return {};
  if (!tower)
    return fail("the module has llm.image_rows, but no image encoder; name one with --mmproj");
  if (widths.size() != 1)
    return fail("--mmproj: the model has no one place for images; Gemma 3 has, and so has a module "
                "with llm.image_rows of one width");
  if (!hasSpans(*model.module))
    return fail("an image's tokens must see each other, but no mask has a `spans` term");

  MLIRContext &context = *model.module->getContext();
  Result<OwningOpRef<ModuleOp>> graph = buildSiglip(context, *tower, widths.front());
  if (!graph)
    return fail("{}: {}; {}", tower->path.string(), graph.error().message, textOnlyHint);
  INGOT_TRY(collectErrors(context, [&] { return verify(**graph); }));
  graph::findGraph(**graph)->setAttr(graph::nameAttribute,
                                     StringAttr::get(&context, batch::imageEntryPoint));
  model.images = {std::move(*graph), describe(*tower, widths.front())};
  for (auto &[name, tensor] : tower->weights)
    if (!ModelData::of(context).weights.emplace(name, std::move(tensor)).second)
      return fail("the model and its image encoder both have a tensor '{}'", name);
  for (const fs::path &input : tower->inputs)
    if (!llvm::is_contained(model.inputs, input))
      model.inputs.push_back(input);
  return {};
}

} // namespace ingot
