#include "compiler/pipeline/Diagnostics.h"

#include <mlir/IR/BuiltinOps.h>

using namespace mlir;

namespace ingot {

static std::string placeOf(Location location) {
  if (auto line = location->findInstanceOf<FileLineColLoc>())
    return fmt::format("{}:{}:{}: ", line.getFilename().str(), line.getLine(), line.getColumn());
  if (auto name = location->findInstanceOf<NameLoc>())
    return name.getName().str() + ": ";
  return "";
}

Status collectErrors(MLIRContext &context, function_ref<LogicalResult()> work) {
  std::vector<std::string> errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors.push_back(placeOf(diagnostic.getLocation()) + diagnostic.str());
    else if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
      fmt::print(stderr, "ingot: warning: {}{}\n", placeOf(diagnostic.getLocation()),
                 diagnostic.str());
  });
  if (failed(work()))
    return fail("{}", llvm::join(errors, "\n"));
  return {};
}

Status runPasses(ModuleOp module, function_ref<void(PassManager &)> addPasses) {
  PassManager passes(module.getContext());
  addPasses(passes);
  return collectErrors(*module.getContext(), [&] { return passes.run(module); });
}

void printIrAfterAll(MLIRContext &context) {
  context.registerActionHandler([](function_ref<void()> perform, const tracing::Action &action) {
    perform();
    const auto *run = dyn_cast<PassExecutionAction>(&action);
    if (!run)
      return;
    std::string text;
    llvm::raw_string_ostream stream(text);
    stream << "// -----// IR Dump After " << run->getPass().getArgument() << " //----- //\n";
    run->getOp()->print(stream);
    stream << "\n";
    std::fwrite(text.data(), 1, text.size(), stderr);
  });
}

} // namespace ingot
