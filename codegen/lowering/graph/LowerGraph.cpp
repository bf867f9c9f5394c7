#include "codegen/lowering/graph/LowerGraph.h"

#include "codegen/lowering/graph/DenseKernels.h"
#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::dense {
namespace {

LogicalResult lower(func::FuncOp function, const kernel::Tuning &tuning, Type activations) {
  for (auto attention : function.getOps<graph::AttentionOp>())
    if (!llm::toClauses(attention.getMask()))
      return attention.emitError() << "the mask has more than " << llm::maxClauses << " clauses";
  auto isDouble = [](Type type) {
    auto tensor = dyn_cast<graph::TensorType>(type);
    return tensor && tensor.getElement().isF64();
  };
  for (Operation &op : function.front())
    if (llvm::any_of(op.getOperandTypes(), isDouble))
      return op.emitError("kernels do not compute in double");

  Program program(function, tuning, activations);
  OperandRange outputs = function.front().back().getOperands();
  DenseMap<Value, unsigned> firstOutput;
  for (auto [index, output] : llvm::enumerate(outputs))
    firstOutput.try_emplace(output, index);

  DenseSet<unsigned> written;
  DenseMap<Operation *, Guard> guards = findGuards(function.front());
  for (const Group &group : schedule(function)) {
    program.setGuard(guards.lookup(group.root.getDefiningOp()));
    auto output = firstOutput.find(group.root);
    bool isOutput = output != firstOutput.end();
    Value buffer =
        isOutput ? program.output(output->second, group.root) : program.scratchFor(group.root);
    buildKernel(program, {group, buffer});
    program.define(group.root, buffer);
    if (isOutput)
      written.insert(output->second);
  }
  // What is left is an input, a constant or another output.
  program.setGuard({});
  for (auto [index, output] : llvm::enumerate(outputs))
    if (!written.contains(index))
      buildKernel(program, {{output}, program.output(index, output)});
  function.erase();
  return program.finish();
}

struct LowerGraph : PassWrapper<LowerGraph, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerGraph)

  LowerGraph() = default;
  LowerGraph(const LowerGraph &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "graph-select-kernels"; }
  StringRef getDescription() const override {
    return "Replaces a plain graph by fused kernels and their launches, for one target";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<kernel::KernelDialect, graph::GraphDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    mlir::Builder builder(&getContext());
    func::FuncOp function = graph::findGraph(module);
    Result<const Target *> found = findTarget(target);
    if (!function || !found) {
      module.emitError(found ? "the module has no @graph" : found.error().message);
      return signalPassFailure();
    }
    const Target &gpu = **found;
    kernel::KernelDialect::TargetAttrHelper(&getContext())
        .setAttr(module, builder.getAttr<kernel::TargetAttr>(gpu.name, gpu.family.waveSize,
                                                             gpu.family.ldsBytesPerWorkgroup));
    kernel::Tuning tuning = {&getContext(), gpu};
    tuning.leanAttention = llvm::is_contained(lean, "attention");
    tuning.leanLinear = llvm::is_contained(lean, "linear");
    Type element = activations == "int8"   ? Type(builder.getI8Type())
                   : activations == "f32"  ? Type(builder.getF32Type())
                   : activations == "bf16" ? Type(builder.getBF16Type())
                                           : Type(builder.getF16Type());
    if (failed(lower(function, tuning, element)))
      signalPassFailure();
  }

  Option<std::string> target{*this, "target", llvm::cl::desc("The GPU")};
  Option<std::string> activations{*this, "activations", llvm::cl::desc("int8, f16, bf16 or f32")};
  ListOption<std::string> lean{*this, "lean", llvm::cl::desc("The roles whose tiles shrink")};
};

} // namespace

std::unique_ptr<Pass> createLowerGraph(const std::string &target, const std::string &activations,
                                       ArrayRef<std::string> lean) {
  auto pass = std::make_unique<LowerGraph>();
  pass->target = target;
  pass->activations = activations;
  pass->lean = lean;
  return pass;
}

} // namespace ingot::dense
