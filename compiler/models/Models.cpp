#include "compiler/models/Models.h"

#include "compiler/models/Architecture.h"

namespace ingot {

static std::vector<Architecture> registry() {
  return {llama(),    gemma2(), gemma3(),   gemma4(), qwen2(),    qwen3(),
          commandR(), gpt2(),   qwen3Moe(), qwen35(), qwen35Moe()};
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

Result<mlir::OwningOpRef<mlir::ModuleOp>>
buildModel(mlir::MLIRContext &context, const ModelDescription &model, const ModelOptions &options) {
  for (const Architecture &architecture : registry())
    if (architecture.conventions.architecture == model.architecture)
      return ModelBuilder::build(context, model, options, architecture.build);
  return fail("{}: the architecture '{}' is not supported", model.path.string(),
              model.architecture);
}

} // namespace ingot
