#include "compiler/reference/Command.h"

#include "compiler/description/Quantize.h"
#include "compiler/models/Models.h"
#include "compiler/reference/Interpreter.h"
#include "support/Npy.h"

#include <llvm/Support/SourceMgr.h>
#include <mlir/Parser/Parser.h>

using namespace mlir;

namespace ingot::reference {
namespace {

struct Program {
  OwningOpRef<ModuleOp> module;
  Weights weights;
};

Result<llm::CacheFormat> parseCacheFormat(StringRef name) {
  if (auto format = llm::symbolizeCacheFormat(name.empty() ? "f16" : name.lower()))
    return *format;
  return fail("'{}' is not a cache format", name.str());
}

Result<Program> importModel(MLIRContext &context, const Command &command) {
  if (!command.weights.empty())
    return fail("--weights is for an .mlir file; {} holds its own", command.model.string());
  ModelOptions options = {.contextLength = command.contextLength, .prefixLm = command.prefixLm};
  INGOT_ASSIGN(options.keyFormat, parseCacheFormat(command.keyFormat));
  INGOT_ASSIGN(options.valueFormat, parseCacheFormat(command.valueFormat));
  INGOT_ASSIGN(ModelDescription model, describeModel(command.model));
  if (!command.quantize.empty()) {
    std::optional<WeightType> type = parseWeightType(command.quantize);
    if (!type)
      return fail("--quantize: '{}' is not a weight type", command.quantize);
    INGOT_TRY(quantize(model.weights, *type));
  }
  INGOT_ASSIGN(OwningOpRef<ModuleOp> module, buildModel(context, model, options));
  return Program{std::move(module), std::move(model.weights)};
}

Result<Program> readModule(MLIRContext &context, const Command &command) {
  if (command.contextLength || command.prefixLm || !command.quantize.empty() ||
      !command.keyFormat.empty() || !command.valueFormat.empty())
    return fail("{} states its own context length, masks and formats; edit them there",
                command.model.string());
  context.loadDialect<llm::LlmDialect>();
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler printDiagnostics(sources, &context);
  auto module = parseSourceFile<ModuleOp>(command.model.string(), sources, &context);
  if (!module)
    return fail("cannot read {} as a module of the llm dialect", command.model.string());

  std::filesystem::path path = command.weights;
  auto source = llm::LlmDialect::SourceAttrHelper(&context).getAttr(*module);
  if (path.empty() && !source)
    return fail("{} has no llm.source; name its weights with --weights", command.model.string());
  if (path.empty())
    path = command.model.parent_path() / source.str();
  INGOT_ASSIGN(WeightFiles files, openWeights(path));
  return Program{std::move(module), std::move(files.weights)};
}

Status write(const std::filesystem::path &path, const Rows &rows) {
  return writeNpy(path, rows.count, rows.width, rows.values);
}

Status saveModule(const std::filesystem::path &path, ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << "\n";
  return writeFile(path, text);
}

Status writeCheckpoints(const std::filesystem::path &folder, const Response &response) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    return fail("cannot create {}: {}", folder.string(), error.message());
  for (const Checkpoint &checkpoint : response.checkpoints) {
    if (checkpoint.name.find('/') != std::string::npos)
      return fail("the checkpoint '{}' cannot name a file", checkpoint.name);
    INGOT_TRY(write(folder / (checkpoint.name + ".npy"), checkpoint.value));
  }
  return {};
}

} // namespace

Status runCommand(const Command &command) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  bool isModule = StringRef(command.model.native()).ends_with_insensitive(".mlir");
  INGOT_ASSIGN(Program program,
               isModule ? readModule(context, command) : importModel(context, command));
  INGOT_ASSIGN(Response response, interpret(*program.module, program.weights, command.request));
  if (!command.savedModule.empty())
    INGOT_TRY(saveModule(command.savedModule, *program.module));
  if (!command.checkpointFolder.empty())
    INGOT_TRY(writeCheckpoints(command.checkpointFolder, response));
  return write(command.logits, response.logits);
}

} // namespace ingot::reference
