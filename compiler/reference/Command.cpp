#include "compiler/reference/Command.h"

#include "compiler/data/DeclaredWeights.h"
#include "compiler/import/Import.h"
#include "compiler/pipeline/Diagnostics.h"
#include "compiler/pipeline/Dialects.h"
#include "compiler/reference/Interpreter.h"
#include "support/FileUses.h"
#include "support/Npy.h"
#include "support/Places.h"

using namespace mlir;

namespace ingot::reference {
namespace {

Result<CompileOptions> importOptions(const Command &command) {
  CompileOptions options = {.model = command.model,
                            .weights = command.weights,
                            .keyFormat = StringRef(command.keyFormat).lower(),
                            .valueFormat = StringRef(command.valueFormat).lower(),
                            .quantize = command.quantize,
                            .contextLength = command.contextLength,
                            .prefixLm = command.prefixLm};
  // It takes tokens, and no image, and gives the decoder's logits.
  options.noMmproj = options.noDraftLayers = true;
  return options;
}

Status addRows(std::vector<OutputFile> &files, const std::filesystem::path &path,
               const Rows &rows) {
  INGOT_ASSIGN(files.emplace_back(), OutputFile::create(path));
  INGOT_TRY(files.back().write(npyHeader(rows.count, rows.width)));
  return files.back().write(std::as_bytes(std::span(rows.values)));
}

Status addModule(std::vector<OutputFile> &files, const std::filesystem::path &path,
                 ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << "\n";
  INGOT_ASSIGN(files.emplace_back(), OutputFile::create(path));
  return files.back().write(text);
}

Status addCheckpoints(std::vector<OutputFile> &files, const std::filesystem::path &folder,
                      const Response &response) {
  INGOT_TRY(createFolder(folder));
  for (const Checkpoint &checkpoint : response.checkpoints) {
    if (checkpoint.name.find('/') != std::string::npos)
      return fail("the checkpoint '{}' cannot name a file", checkpoint.name);
    INGOT_TRY(addRows(files, folder / (checkpoint.name + ".npy"), checkpoint.value));
  }
  return {};
}

} // namespace

Status runCommand(const Command &command) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  INGOT_ASSIGN(CompileOptions options, importOptions(command));
  InputRecording recording;
  INGOT_ASSIGN(ImportedModel model, importModel(context, options));
  INGOT_TRY(finishImport(*model.module, options));
  Weights weights;
  INGOT_TRY(collectErrors(context, [&] { return addDeclaredWeights(*model.module, weights); }));
  INGOT_ASSIGN(Response response, interpret(*model.module, weights, command.request));
  INGOT_TRY(checkInputsUnchanged());
  // No file is replaced until all are written.
  std::vector<OutputFile> files;
  if (!command.savedModule.empty())
    INGOT_TRY(addModule(files, command.savedModule, *model.module));
  if (!command.checkpointFolder.empty())
    INGOT_TRY(addCheckpoints(files, command.checkpointFolder, response));
  INGOT_TRY(addRows(files, command.logits, response.logits));
  for (OutputFile &file : files)
    INGOT_TRY(file.commit());
  return {};
}

} // namespace ingot::reference
