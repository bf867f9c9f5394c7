#include "compiler/models/Models.h"

#include "compiler/models/Architecture.h"

namespace ingot {

static std::vector<Architecture> registry() {
  // A folder of the first has the type of Qwen3's.
  return {dflash(),   llama(), gemma2(),   gemma3(), gemma4(),    qwen2(),          qwen3(),
          commandR(), gpt2(),  qwen3Moe(), qwen35(), qwen35Moe(), gemma4Assistant()};
}

static std::vector<Conventions> knownConventions() {
  std::vector<Conventions> known;
  for (Architecture &architecture : registry())
    known.push_back(std::move(architecture.conventions));
  return known;
}

Result<ModelDescription> describeModel(const std::filesystem::path &path) {
  return describeModel(path, knownConventions());
}

Result<WeightFiles> openWeights(const std::filesystem::path &path) {
  return openWeights(path, knownConventions());
}

/// Every description has one.
static Architecture architectureOf(const ModelDescription &model) {
  return *llvm::find_if(registry(), [&](const Architecture &architecture) {
    return architecture.conventions.architecture == model.architecture;
  });
}

Result<DrafterDescription> describeDraftLayer(const ModelDescription &model) {
  INGOT_ASSIGN(ModelDescription layer,
               describeDraftLayer(model, architectureOf(model).conventions));
  return DrafterDescription{std::move(layer)};
}

Result<DrafterDescription> describeDrafter(const std::filesystem::path &path) {
  INGOT_ASSIGN(ModelDescription model, describeModel(path));
  if (!model.draftTensors.empty() && !model.weights.contains("blk.0.attn_norm.weight"))
    return describeDraftLayer(model);
  bool isWholeModel = !architectureOf(model).conventions.onlyDrafts;
  return DrafterDescription{std::move(model), isWholeModel};
}

Result<mlir::OwningOpRef<mlir::ModuleOp>> buildModel(mlir::MLIRContext &context,
                                                     const ModelDescription &model,
                                                     const ModelOptions &options,
                                                     const DrafterDescription *drafter) {
  Architecture architecture = architectureOf(model);
  if (!architecture.build)
    return fail(
        "{} is a drafter; compile the model that it drafts for, and name this file with -md",
        model.path.string());
  auto addDrafter = [&](ModelBuilder &target) -> Status {
    if (!drafter)
      return {};
    Architecture own = architectureOf(*drafter);
    return DraftBuilder::build(target, *drafter, [&](DraftBuilder &b) {
      drafter->isWholeModel ? b.wholeModel(own.build) : own.buildDrafter(b);
    });
  };
  return ModelBuilder::build(context, model, options, architecture.build, addDrafter);
}

} // namespace ingot
