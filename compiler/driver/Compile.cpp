#include "compiler/driver/Compile.h"

#include "compiler/driver/Depfile.h"
#include "compiler/driver/ModelCache.h"
#include "compiler/import/PlainGraph.h"
#include "compiler/output/DecoderDescription.h"
#include "compiler/output/WriteArtifact.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/pipeline/FoldGathers.h"
#include "compiler/pipeline/LiftSmallHeads.h"
#include "compiler/pipeline/SplitDecoder.h"
#include "compiler/transforms/Passes.h"
#include "support/FileUses.h"
#include "support/OutputFile.h"

#include <mlir/Transforms/Passes.h>

using namespace mlir;
namespace fs = std::filesystem;

namespace ingot {
namespace {

void addLlmPasses(PassManager &passes, const CompileOptions &options) {
  auto simplify = [&] {
    passes.addPass(createCanonicalizerPass());
    passes.addPass(createCSEPass());
  };
  passes.addPass(llm::createCheckDecoder());
  passes.addPass(llm::createFiniteBias());
  simplify();
  passes.addPass(llm::createVerifyFiniteBias());
  if (options.rotateCache) {
    passes.addPass(llm::createRotateCache());
    simplify();
  }
  passes.addPass(llm::createPlanPages());
  passes.addPass(llm::createPlanState());
}

/// A self-test replaces the values at checkpoints, so nothing fuses across one. Without a self-test
/// that would cost launches for nothing.
void dropCheckpoints(ModuleOp module) {
  module.walk([](llm::CheckpointOp checkpoint) {
    if (!checkpoint.getInput().hasOneUse())
      checkpoint.erase();
  });
}

void addFusion(PassManager &passes) {
  // This drops what folding the gathers has left unused.
  passes.addPass(createCSEPass());
  passes.addPass(llm::createFuse());
}

/// Integer products need integer weights, so float weights multiply f16.
std::string chooseActivations(ModuleOp module, const std::string &requested) {
  bool quantized = false;
  module.walk([&](llm::MultiplyingOpInterface op) {
    for (TypedValue<llm::StoredType> matrix : op.getMatrices())
      quantized |= matrix.getType().isQuantized();
  });
  if (requested == "int8" && !quantized)
    fmt::print(stderr,
               "ingot: warning: --activations int8 needs quantized weights, so f16 is used; add "
               "--quantize q8_0 for int8\n");
  if (requested.empty() || requested == "int8")
    return quantized ? "int8" : "f16";
  return requested;
}

std::string printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream);
  return text + "\n";
}

Result<std::string> printStage(const TargetBuild &build, Stage stage) {
  if (stage == Stage::Kernel)
    return printModule(build.kernels.get());
  INGOT_ASSIGN(kernel::HipSource kernels, hipSource(build, std::nullopt));
  INGOT_ASSIGN(std::string source, kernels.selfContained(*build.target));
  return stage == Stage::Hip ? source : buildAssembly(*build.target, source);
}

/// Leaves the whole decoder fused, for its description and its self-test.
Result<Builds> buildDecoder(ImportedModel &model, CompileOptions &options,
                            const kernel::TuningFile &tuning) {
  ModuleOp whole = *model.module;
  INGOT_TRY(runPasses(whole, [&](PassManager &passes) { addLlmPasses(passes, options); }));
  foldGathers(whole, model.weights);
  liftSmallHeads(whole, model.weights);
  if (!options.selfTest)
    dropCheckpoints(whole);
  options.activations = chooseActivations(whole, options.activations);
  Builds builds;
  OwningOpRef<ModuleOp> ranks;
  if (splitOf(options) != schema::Split::None) {
    INGOT_ASSIGN(ranks, splitDecoder(whole, model.weights, options));
    INGOT_TRY(runPasses(*ranks, addFusion));
  }
  INGOT_TRY(runPasses(whole, addFusion));
  schema::DecoderT decoder = describeDecoder(whole);
  INGOT_ASSIGN(builds.model, buildTargets(ranks ? *ranks : whole, &decoder, options, tuning));
  return builds;
}

Result<Builds> build(ImportedModel &model, CompileOptions &options,
                     const kernel::TuningFile &tuning) {
  Builds builds;
  if (!isPlainGraph(*model.module)) {
    INGOT_ASSIGN(builds, buildDecoder(model, options, tuning));
  } else {
    if (options.activations.empty())
      options.activations = options.quantize.empty() ? ownActivations(*model.module) : "f16";
    INGOT_ASSIGN(builds.model, buildTargets(*model.module, nullptr, options, tuning));
  }
  if (model.images && (options.stage == Stage::Artifact || options.stage == Stage::Tuning)) {
    // Only the decoder's weights ask for int8, and no self-test would show its cost here.
    CompileOptions floats = options;
    floats.activations = options.activations == "bf16" ? "bf16" : "f16";
    INGOT_ASSIGN(builds.images, buildTargets(*model.images->module, nullptr, floats, tuning));
  }
  return builds;
}

/// An input that changed is the likely cause of any other error, and spoils any other result.
template <class T>
Result<T> unlessInputsChanged(Result<T> result) {
  INGOT_TRY(checkInputsUnchanged());
  return result;
}

Result<kernel::TuningFile> readTuning(const CompileOptions &options, MLIRContext *context) {
  if (options.tuning.empty())
    return kernel::TuningFile();
  return kernel::TuningFile::read(options.tuning, options.targets, context);
}

Status writeOutput(ImportedModel &model, CompileOptions options) {
  Result<std::string> text;
  if (options.stage == Stage::Llm) {
    text = printModule(*model.module);
  } else {
    INGOT_ASSIGN(kernel::TuningFile tuning,
                 unlessInputsChanged(readTuning(options, model.module->getContext())));
    INGOT_ASSIGN(Builds builds, unlessInputsChanged(build(model, options, tuning)));
    std::vector<kernel::Choice> choices;
    addChoices(builds.model, choices);
    addChoices(builds.images, choices);
    INGOT_TRY(tuning.checkUse(choices, options.targets));
    // The writer checks the inputs last of all.
    if (options.stage == Stage::Artifact) {
      Status written = writeArtifact(model, builds, options);
      return written ? written : unlessInputsChanged(written);
    }
    text = options.stage == Stage::Tuning ? kernel::printTuning(choices)
                                          : printStage(builds.model.front(), options.stage);
  }
  INGOT_TRY(unlessInputsChanged(text));
  return writeFile(options.output, *text);
}

Result<ImportedModel> prepare(MLIRContext &context, const CompileOptions &options) {
  InputRecording recording;
  context.printOpOnDiagnostic(false);
  INGOT_ASSIGN(ImportedModel model, importModel(context, options));
  if (isPlainGraph(*model.module))
    INGOT_TRY(preparePlainGraph(model, options));
  else if (options.activations == "f32")
    return fail("--activations f32 is for plain ONNX graphs, and {} is a decoder; its most "
                "accurate choice is f16",
                options.model.string());
  else if (!options.pooling.empty())
    return fail("--pooling is for encoders, and {} is a decoder", options.model.string());
  if (!options.tuning.empty())
    model.inputs.push_back(options.tuning);
  llvm::for_each(model.inputs, noteInput);
  return model;
}

} // namespace

Status compile(const CompileOptions &options) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  INGOT_ASSIGN(ImportedModel model, unlessInputsChanged(prepare(context, options)));

  // The rule is written first and named last, so that neither file changes unless both can.
  std::optional<OutputFile> depfile;
  if (!options.depfile.empty()) {
    INGOT_ASSIGN(std::string rule, makeRule(options.output, model.inputs));
    INGOT_ASSIGN(depfile, OutputFile::create(options.depfile));
    INGOT_TRY(depfile->write(rule));
  }
  INGOT_TRY(checkOutput(options.output));
  INGOT_TRY(writeOutput(model, options));
  return depfile ? depfile->commit() : Status();
}

Result<fs::path> compileIntoCache(CompileOptions options, std::string_view request) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  INGOT_ASSIGN(ImportedModel model, unlessInputsChanged(prepare(context, options)));
  INGOT_ASSIGN(options.output, cachedArtifactPath(notedInputs(), request));
  if (isIntact(options.output))
    return options.output;
  fmt::print(stderr, "compiling {} into {}\n", options.model.string(), options.output.string());
  INGOT_TRY(writeOutput(model, options));
  admitArtifact(options.output);
  return options.output;
}

} // namespace ingot
