// The pass from kernels to EmitC.
include "mlir/Pass/PassBase.td"

def LowerToEmitC : Pass<"kernel-to-emitc", "::mlir::ModuleOp"> {
  let summary = "Turns each kernel into EmitC functions that call the device library";
  let description = [{
    A kernel becomes an `emitc.file` that keeps its role as `ingot.role`. The file has the headers
    that the kernel's ops and types name, with the `ingot.text` of any that is not built in; a
    `static_assert` for each planned size; a function for each hook; and the kernel itself, below a
    comment on what it fuses. A parameter's name is its `ingot.name`. Programs are dropped.
  }];
  let dependentDialects = ["::mlir::emitc::EmitCDialect"];
}
