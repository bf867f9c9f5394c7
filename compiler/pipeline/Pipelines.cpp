#include "compiler/pipeline/Pipelines.h"

#include "codegen/configure/Passes.h"
#include "codegen/lowering/Passes.h"
#include "compiler/raise/Passes.h"
#include "compiler/transforms/Passes.h"

#include <mlir/Transforms/Passes.h>

using namespace mlir;

namespace ingot {

void addRaisingPasses(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(raise::createNarrowDoubles());
  passes.addPass(createCSEPass());
  passes.addPass(raise::createBindDecoder({options.contextLength.value_or(0)}));
  raise::addRaisingSteps(passes);
  passes.addPass(raise::createConvertDecoder({options.prefixLm}));
}

void addFlagPasses(OpPassManager &passes, const CompileOptions &options) {
  if (!options.keyFormat.empty() || !options.valueFormat.empty() || options.contextLength)
    passes.addPass(llm::createSetCache(
        {options.keyFormat, options.valueFormat, options.contextLength.value_or(0)}));
  if (!options.quantize.empty())
    passes.addPass(llm::createQuantize({options.quantize}));
}

static void addSimplification(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addPlanning(OpPassManager &passes) {
  passes.addPass(llm::createPlanPages());
  passes.addPass(llm::createPlanState());
}

void addDecoderPasses(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(llm::createCheckDecoder());
  passes.addPass(llm::createFiniteBias());
  addSimplification(passes);
  passes.addPass(llm::createVerifyFiniteBias());
  if (options.rotateCache) {
    passes.addPass(llm::createRotateCache());
    addSimplification(passes);
  }
  addPlanning(passes);
  passes.addPass(llm::createFoldGathers());
  passes.addPass(llm::createLiftSmallHeads());
  if (!options.selfTest)
    passes.addPass(llm::createDropCheckpoints());
  passes.addPass(llm::createChooseActivations({options.activations}));
  passes.addPass(llm::createMeasureVocabulary());
}

schema::Split splitOf(const CompileOptions &options) {
  if (options.tensorParallel > 1)
    return schema::Split::Tensor;
  return options.layerSplit.size() > 1 ? schema::Split::Layers : schema::Split::None;
}

void addSplitPasses(OpPassManager &passes, const CompileOptions &options) {
  if (splitOf(options) == schema::Split::None)
    return;
  passes.addPass(splitOf(options) == schema::Split::Tensor
                     ? llm::createSplitTensors({options.tensorParallel})
                     : llm::createSplitLayers({llvm::to_vector(options.layerSplit)}));
  passes.addPass(createCanonicalizerPass());
  addPlanning(passes);
}

void addFusionPasses(OpPassManager &passes) {
  // This drops what folding the gathers has left unused.
  passes.addPass(createCSEPass());
  passes.addPass(llm::createFuse());
}

void addGraphPasses(OpPassManager &passes, const std::string &activations) {
  passes.addPass(llm::createChooseActivations({activations}));
}

void addKernelPasses(OpPassManager &passes, StringRef target, ArrayRef<std::string> choices,
                     bool byteScores) {
  passes.addPass(kernel::createConfigure({target.str(), llvm::to_vector(choices), byteScores}));
  passes.addPass(kernel::createSelectKernels());
  passes.addPass(kernel::createAddSampler());
  passes.addPass(kernel::createPlanMemory());
}

} // namespace ingot
