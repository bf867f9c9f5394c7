// The pass that chooses kernels' shapes.
include "mlir/Pass/PassBase.td"

def Configure : Pass<"kernel-configure", "::mlir::ModuleOp"> {
  let summary = "Chooses the shape of each tunable kernel, for one target";
  let description = [{
    The module gets `kernel.target`. An op with tunable kernels gets
    `kernel.configs`: for each variant, a `#kernel.config` for each of those kernels. A problem
    takes its first candidate, unless `choices` names it.
  }];
  let dependentDialects = ["::ingot::kernel::KernelDialect"];
  let options = [
    Option<"target", "target", "std::string", "", "The GPU">,
    ListOption<"choices", "choices", "std::string",
               "Each is 'PROBLEM: SHAPE', with the names of a tuning file">,
    Option<"byteScores", "byte-scores", "bool", "false", "Multiply keys as int8 or fp8">,
  ];
}
