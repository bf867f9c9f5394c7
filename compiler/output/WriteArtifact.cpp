#include "compiler/output/WriteArtifact.h"

#include "artifact/Choices.h"
#include "codegen/serialize/EntryPoints.h"
#include "codegen/serialize/Tables.h"
#include "compiler/data/ModelData.h"
#include "compiler/output/DecoderDescription.h"
#include "compiler/output/SelfTest.h"
#include "compiler/pipeline/Pipelines.h"

using namespace mlir;

namespace ingot {
namespace {

schema::CardT describeCard(const Target &target) {
  schema::CardT card;
  card.name = target.card;
  card.gigabytes_per_second = target.gigabytesPerSecond;
  card.f16_tops = target.f16Teraops;
  card.int8_tops = target.int8Teraops;
  return card;
}

/// One text serves all of a target's modules. `images` may be null.
Result<schema::Blob> writeLibrary(const TargetBuild &model, const TargetBuild *images,
                                  artifact::Writer &writer) {
  DeviceHeaders headers;
  for (const TargetBuild *build : {&model, images})
    if (build)
      for (const BuiltModule &built : build->modules)
        headers.insert(built.source.headers.begin(), built.source.headers.end());
  INGOT_ASSIGN(std::string text, deviceLibrary(model.target->family, headers));
  return writer.addBlob(text);
}

/// `prefix` starts the names of the modules.
Status writeCode(const TargetBuild &build, StringRef prefix, const schema::Blob &library,
                 artifact::Writer &writer, schema::TargetT &target) {
  size_t firstModule = target.modules.size();
  for (const BuiltModule &built : build.modules) {
    schema::ModuleT &module = append(target.modules);
    module.name = (prefix + stringifyRole(built.role)).str();
    INGOT_ASSIGN(module.code, writer.addBlob(built.code).map(boxed<schema::Blob>));
    INGOT_ASSIGN(module.source, writer.addBlob(built.source.kernels).map(boxed<schema::Blob>));
    module.library = boxed(library);
  }
  for (auto function : build.kernels.get().getOps<kernel::FuncOp>()) {
    auto built = std::ranges::find(build.modules, function.getRole(), &BuiltModule::role);
    schema::KernelT &kernel = append(target.kernels);
    kernel.name = function.getSymName();
    auto resources = built->resources.find(kernel.name);
    if (resources == built->resources.end())
      return fail("the toolchain left the kernel {} out of the code for {}", kernel.name,
                  target.name);
    kernel.module_ = firstModule + (built - build.modules.begin());
    kernel.role = stringifyRole(built->role);
    kernel.threads = function.getThreads();
    kernel.vgprs = resources->second.vgprs;
    kernel.lds_bytes = resources->second.ldsBytes;
    kernel.scratch_bytes = resources->second.scratchBytes;
  }
  return {};
}

void describeModel(ModuleOp module, const CompileOptions &options, schema::HeaderT &header) {
  StringAttr name = llm::LlmDialect::NameAttrHelper(module.getContext()).getAttr(module);
  StringAttr architecture =
      llm::LlmDialect::ArchitectureAttrHelper(module.getContext()).getAttr(module);
  header.name = name ? name.str() : "unnamed";
  header.architecture = architecture ? architecture.str() : "custom";
  if (!graph::findGraph(module)) {
    header.decoder = boxed(describeDecoder(module));
    header.decoder->split = splitOf(options);
  }

  auto note = [&](std::string_view key, std::string_view value) {
    schema::SettingT &setting = append(header.settings);
    setting.name = key;
    setting.value = value;
  };
  note("activations", llm::nameOfActivations(llm::activationsOf(module)));
  note("toolchain", options.toolchain == Toolchain::Clang ? "clang" : "hiprtc");
  if (options.byteScores)
    note("byte scores", "on");
  if (!options.quantize.empty())
    note("quantize", options.quantize);
  if (module.walk([](llm::HadamardOp) { return WalkResult::interrupt(); }).wasInterrupted())
    note("cache rotation", "on");
}

} // namespace

Status writeArtifact(const ImportedModel &model, const Builds &builds,
                     const CompileOptions &options) {
  ModuleOp module = model.module.get();
  schema::HeaderT header;
  describeModel(module, options, header);
  if (model.vocabulary)
    header.vocabulary = boxed(*model.vocabulary);
  if (const auto &decoder = header.decoder)
    INGOT_TRY(storeGenerationSettings(model.generation, countChoices(*decoder), header));
  header.pooling = model.pooling;
  if (model.images)
    header.image_encoder = boxed(model.images->description);

  INGOT_ASSIGN(artifact::Writer writer, artifact::Writer::create(options.output));
  WeightTable weights(builds.weights, ModelData::of(*module.getContext()).constants);
  for (auto [index, build] : llvm::enumerate(builds.model)) {
    schema::TargetT &target = append(header.targets);
    target.name = build.target->name;
    target.card = boxed(describeCard(*build.target));
    const TargetBuild *images = model.images ? &builds.images[index] : nullptr;
    INGOT_ASSIGN(schema::Blob library, writeLibrary(build, images, writer));
    auto add = [&](const TargetBuild &built, StringRef prefix) -> Status {
      size_t firstKernel = target.kernels.size();
      INGOT_TRY(writeCode(built, prefix, library, writer, target));
      return serializeEntryPoints(built.kernels.get(), firstKernel, weights, target);
    };
    INGOT_TRY(add(build, ""));
    if (images)
      INGOT_TRY(add(*images, "image-"));
  }
  INGOT_ASSIGN(header.weights, weights.write(writer, options.syntheticWeights));
  if (options.selfTest) {
    INGOT_ASSIGN(
        header.self_test,
        writeSelfTest(module, *header.decoder, options, writer).map(boxed<schema::SelfTestT>));
  }
  return writer.finish(header);
}

} // namespace ingot
