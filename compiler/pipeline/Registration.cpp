#include "compiler/pipeline/Registration.h"

#include "codegen/configure/Passes.h"
#include "codegen/emit/Passes.h"
#include "codegen/lowering/Passes.h"
#include "compiler/pipeline/Pipelines.h"
#include "compiler/raise/Passes.h"
#include "compiler/transforms/Passes.h"

#include <mlir/Transforms/Passes.h>

using namespace mlir;

namespace ingot {
namespace {

using llvm::cl::desc;

// But for `choices`, each option is the flag of `ingot compile` that has its name.

struct RaiseFlags : PassPipelineOptions<RaiseFlags> {
  Option<int64_t> contextLength{*this, "ctx-size", desc("The longest sequence")};
  Option<bool> prefixLm{*this, "prefix-lm", desc("Let spans see themselves")};
};

template <class Derived>
struct TargetFlags : PassPipelineOptions<Derived> {
  using Options = mlir::detail::PassOptions;
  Options::Option<std::string> target{*this, "target", desc("The GPU")};
  Options::Option<std::string> activations{*this, "activations", desc("int8, f16, bf16 or f32")};
  Options::ListOption<std::string> choices{*this, "choices", desc("As for kernel-configure")};

private:
  TargetFlags() = default;
  friend Derived;
};

struct GraphFlags : TargetFlags<GraphFlags> {};

struct DecoderFlags : TargetFlags<DecoderFlags> {
  Option<bool> rotateCache{*this, "cache-rotation",
                           desc("Rotate heads before a block format rounds them"),
                           llvm::cl::init(true)};
  Option<bool> byteScores{*this, "byte-scores", desc("Multiply keys as int8 or fp8")};
  Option<bool> selfTest{*this, "self-test", desc("Keep the checkpoints")};
  Option<int64_t> tensorParallel{*this, "tensor-parallel", desc("The GPUs that share each layer")};
  ListOption<double> layerSplit{*this, "layer-split", desc("Each GPU's proportion of the layers")};
};

void addRaisePipeline(OpPassManager &passes, const RaiseFlags &flags) {
  addRaisingPasses(passes,
                   {.contextLength = flags.contextLength.getValue(), .prefixLm = flags.prefixLm});
}

void addGraphPipeline(OpPassManager &passes, const GraphFlags &flags) {
  addGraphPasses(passes, flags.activations);
  addKernelPasses(passes, flags.target, flags.choices, /*byteScores=*/false);
}

void addDecoderPipeline(OpPassManager &passes, const DecoderFlags &flags) {
  CompileOptions options = {.activations = flags.activations.getValue(),
                            .rotateCache = flags.rotateCache,
                            .selfTest = flags.selfTest,
                            .tensorParallel = flags.tensorParallel,
                            .layerSplit = {flags.layerSplit.begin(), flags.layerSplit.end()}};
  addDecoderPasses(passes, options);
  addSplitPasses(passes, options);
  addFusionPasses(passes);
  addKernelPasses(passes, flags.target, flags.choices, flags.byteScores);
}

} // namespace

void registerPassesAndPipelines() {
  registerCanonicalizerPass();
  registerCSEPass();
  raise::registerRaisePasses();
  raise::registerRaisingSteps();
  llm::registerTransformPasses();
  kernel::registerConfigurationPasses();
  kernel::registerLoweringPasses();
  kernel::registerEmitPasses();

  // NOLINTBEGIN(bugprone-unused-raii): the constructors register.
  PassPipelineRegistration<RaiseFlags>(
      "ingot-raise", "From an ONNX file's graph to a plain graph or a decoder", addRaisePipeline);
  PassPipelineRegistration<GraphFlags>(
      "ingot-graph", "From --emit llm to --emit kernel, for a plain graph", addGraphPipeline);
  PassPipelineRegistration<DecoderFlags>(
      "ingot-decoder", "From --emit llm to --emit kernel, for a decoder", addDecoderPipeline);
  // NOLINTEND(bugprone-unused-raii)
}

} // namespace ingot
