// The pass from kernels to EmitC.
include "mlir/Pass/PassBase.td"

def LowerToEmitC : Pass<"kernel-to-emitc", "::mlir::ModuleOp"> {
  let summary = "Turns each kernel into EmitC functions that call the device library";
  let description = [{
    A region becomes a function of its own, which the library's template receives with the
    kernel's parameters bound. Each function keeps its kernel's role as `ingot.role`. Programs are
    dropped.
  }];
  let dependentDialects = ["::mlir::emitc::EmitCDialect"];
}
