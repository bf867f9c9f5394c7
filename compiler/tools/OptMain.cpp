// `ingot-opt`: runs passes and pipelines on IR, for tests and for debugging.
#include "compiler/data/ModelData.h"
#include "compiler/import/Import.h"
#include "compiler/import/TextLimits.h"
#include "compiler/pipeline/Dialects.h"
#include "compiler/pipeline/Registration.h"
#include "support/FileUses.h"
#include "support/MappedFile.h"
#include "support/OutputFile.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

using namespace ingot;
using llvm::StringRef;

namespace {

using Text = std::unique_ptr<llvm::MemoryBuffer>;

/// Each part that --split-input-file makes is parsed from its own start.
Status checkParts(const std::string &name, StringRef text, StringRef marker) {
  INGOT_TRY(checkTextLimits(name, text));
  if (marker.empty())
    return {};
  size_t count = 0;
  for (StringRef part : llvm::split(text, marker))
    INGOT_TRY(checkTextLimits(fmt::format("part {} of {}", ++count, name), part));
  return {};
}

Result<Text> readModule(const std::string &path, StringRef marker) {
  std::string name = path == "-" ? "<stdin>" : path;
  auto checkedCopy = [&](StringRef text) -> Result<Text> {
    text.consume_front("\xef\xbb\xbf");
    INGOT_TRY(checkParts(name, text, marker));
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  };
  noteInput(path == "-" ? "/dev/stdin" : path);
  if (std::error_code ignored; path != "-" && std::filesystem::is_regular_file(path, ignored)) {
    INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
    Result<Text> text = checkedCopy(file.text());
    INGOT_TRY(checkInputsUnchanged());
    return text;
  }
  llvm::ErrorOr<Text> streamed = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!streamed)
    return fail("cannot open {}: {}", name, streamed.getError().message());
  return checkedCopy((*streamed)->getBuffer());
}

/// MLIR writes these by itself.
Status checkDebugOutputs(const mlir::MlirOptMainConfig &config) {
  auto *onCrash = static_cast<llvm::cl::opt<std::string> *>(
      llvm::cl::getRegisteredOptions().lookup("mlir-pass-pipeline-crash-reproducer"));
  for (const std::string &file :
       {config.getReproducerFilename().str(), config.getRemarksOutputFile(),
        config.getDebugConfig().getLogActionsTo().str(), onCrash ? onCrash->getValue() : ""})
    if (!file.empty() && file != "-")
      INGOT_TRY(checkOutput(file));
  return {};
}

/// Lets passes read the weights of a module that says where they are.
mlir::MlirOptMainConfig withWeights(const mlir::MlirOptMainConfig &config,
                                    const CompileOptions &files) {
  auto opener = [files](mlir::ModuleOp module) -> Status {
    if (files.weights.empty() && !module->hasAttr(llm::LlmDialect::SourceAttrHelper::getNameStr()))
      return {};
    InputRecording recording;
    INGOT_TRY(openSource(module, files));
    return {};
  };
  mlir::MlirOptMainConfig result = config;
  result.setPassPipelineSetupFn([config, opener](mlir::PassManager &passes) {
    // Opening an ONNX file needs these, and no dialect may be loaded while a pass runs.
    passes.getContext()->loadDialect<llm::LlmDialect, graph::GraphDialect>();
    ModelData::of(*passes.getContext()).opener = opener;
    return config.setupPassPipeline(passes);
  });
  return result;
}

/// Returns whether the passes succeeded. MLIR's own driver would parse text of any depth, and
/// would empty the output before it has a result.
Result<bool> run(const std::string &input, const std::string &output,
                 mlir::DialectRegistry &registry, const mlir::MlirOptMainConfig &config) {
  INGOT_ASSIGN(Text text, readModule(input, config.inputSplitMarker()));
  INGOT_ASSIGN(OutputFile file, OutputFile::create(output));
  INGOT_TRY(checkDebugOutputs(config));
  std::string result;
  llvm::raw_string_ostream stream(result);
  bool succeeded = mlir::MlirOptMain(stream, std::move(text), registry, config).succeeded();
  // Stdout also gets the parts of a split file that came before a failure.
  if (succeeded || output == "-") {
    // Passes may have opened further inputs since the output was.
    for (const std::filesystem::path &read : notedInputs())
      if (std::error_code absent;
          output != "-" && std::filesystem::equivalent(read, output, absent))
        return checkOutput(output).map([] { return false; });
    INGOT_TRY(checkInputsUnchanged());
    INGOT_TRY(file.write(result));
    INGOT_TRY(file.commit());
  }
  return succeeded;
}

} // namespace

int main(int argc, char **argv) {
  registerPassesAndPipelines();
  mlir::DialectRegistry registry;
  registerDialects(registry);
  llvm::cl::opt<std::string> weights(
      "weights", llvm::cl::desc("The weights that passes read (default: the module's llm.source)"));
  auto [input, output] = mlir::registerAndParseCLIOptions(argc, argv, "ingot's passes\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM stackTraces(argc, argv);
  CompileOptions files = {.model = input, .weights = weights.getValue()};
  Result<bool> succeeded = run(input, output, registry, withWeights(config, files));
  if (!succeeded)
    fmt::print(stderr, "ingot-opt: error: {}\n", succeeded.error().message);
  return succeeded.value_or(false) ? EXIT_SUCCESS : EXIT_FAILURE;
}
