#include "compiler/output/WriteArtifact.h"

#include "artifact/Batch.h"
#include "codegen/lowering/Passes.h"
#include "compiler/import/PlainGraph.h"
#include "compiler/output/DecoderDescription.h"
#include "compiler/output/SelfTest.h"
#include "compiler/pipeline/GraphDescription.h"
#include "compiler/pipeline/LaunchProgram.h"
#include "compiler/pipeline/SplitDecoder.h"
#include "compiler/pipeline/Tables.h"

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

/// `prefix` starts the names of the modules.
Status writeCode(const TargetBuild &build, StringRef prefix, artifact::Writer &writer,
                 schema::TargetT &target) {
  size_t firstModule = target.modules.size();
  for (const BuiltModule &built : build.modules) {
    schema::ModuleT &module = append(target.modules);
    module.name = (prefix + stringifyRole(built.role)).str();
    INGOT_ASSIGN(module.code, writer.addBlob(built.code).map(boxed<schema::Blob>));
    INGOT_ASSIGN(module.source, writer.addBlob(built.source).map(boxed<schema::Blob>));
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
  if (!isPlainGraph(module)) {
    header.decoder = boxed(describeDecoder(module));
    header.decoder->split = splitOf(options);
  }

  auto note = [&](std::string_view key, std::string_view value) {
    schema::SettingT &setting = append(header.settings);
    setting.name = key;
    setting.value = value;
  };
  note("activations", options.activations);
  note("toolchain", options.toolchain == Toolchain::Clang ? "clang" : "hiprtc");
  if (options.byteScores)
    note("byte scores", "on");
  if (!options.quantize.empty())
    note("quantize", options.quantize);
  if (module.walk([](llm::HadamardOp) { return WalkResult::interrupt(); }).wasInterrupted())
    note("cache rotation", "on");
}

void addRanks(ModuleOp functions, ModuleOp kernels, const schema::HeaderT &header,
              WeightTable &weights, schema::TargetT &target) {
  const schema::DecoderT &decoder = *header.decoder;
  for (auto function : functions.getOps<func::FuncOp>()) {
    CacheShare share = measureCacheShare(function, decoder.cache_groups.size());
    append(append(target.ranks).entry_points,
           describePrograms(kernels, kernel::programPrefix(function), header, share, weights));
  }
  auto &picking =
      decoder.split == schema::Split::Layers ? target.ranks.back() : target.ranks.front();
  if (std::optional sampler = describeSampler(kernels, weights))
    append(picking->entry_points, std::move(*sampler));
}

Status addImageEncoder(const ImportedModel &model, const TargetBuild &build,
                       artifact::Writer &writer, WeightTable &weights, schema::TargetT &target) {
  size_t firstKernel = target.kernels.size();
  INGOT_TRY(writeCode(build, "image-", writer, target));
  INGOT_ASSIGN(schema::EntryPointT entry,
               describePlainGraph(model.images->module.get(), {}, build.kernels.get(), weights));
  entry.name = batch::imageEntryPoint;
  for (auto &launch : entry.variants.back()->launches)
    launch->kernel += firstKernel;
  append(target.ranks.front()->entry_points, std::move(entry));
  return {};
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
    INGOT_TRY(storeGenerationSettings(
        model.generation, std::min(decoder->logit_count, decoder->vocabulary_size), header));
  header.pooling = model.pooling;
  if (model.images)
    header.image_encoder = boxed(model.images->description);

  INGOT_ASSIGN(artifact::Writer writer, artifact::Writer::create(options.output));
  WeightTable weights(model.weights);
  for (auto [index, build] : llvm::enumerate(builds.model)) {
    schema::TargetT &target = append(header.targets);
    target.name = build.target->name;
    target.card = boxed(describeCard(*build.target));
    INGOT_TRY(writeCode(build, "", writer, target));
    if (!header.decoder) {
      INGOT_ASSIGN(schema::EntryPointT entry,
                   describePlainGraph(module, model.constants, build.kernels.get(), weights));
      append(target.ranks).entry_points.push_back(boxed(std::move(entry)));
      continue;
    }
    addRanks(builds.ranks ? builds.ranks.get() : module, build.kernels.get(), header, weights,
             target);
    if (model.images)
      INGOT_TRY(addImageEncoder(model, builds.images[index], writer, weights, target));
  }
  INGOT_ASSIGN(header.weights, weights.write(writer, options.syntheticWeights));
  if (options.selfTest) {
    INGOT_ASSIGN(header.self_test,
                 writeSelfTest(module, *header.decoder, model.weights, options, writer)
                     .map(boxed<schema::SelfTestT>));
  }
  return writer.finish(header);
}

} // namespace ingot
