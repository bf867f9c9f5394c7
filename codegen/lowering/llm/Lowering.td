// What `kernel-select` asks of a decoder's ops. Each needs the interface that suits how it fuses.
include "mlir/IR/OpBase.td"

class LoweringInterface<string name> : OpInterface<name> {
  let cppNamespace = "::ingot::kernel";
}

def CoreLoweringInterface : LoweringInterface<"CoreLoweringInterface"> {
  let methods = [
    InterfaceMethod<"Adds the launches of the fusion around the op.", "::mlir::LogicalResult",
                    "lowerFusion",
                    (ins "::ingot::kernel::LlmProgram &":$program, "::ingot::llm::FusionOp":$fusion)>
  ];
}

def RowLoweringInterface : LoweringInterface<"RowLoweringInterface"> {
  let methods = [
    InterfaceMethod<"Computes the op's result as a tile, in whichever kernel it has joined.",
                    "::mlir::Value", "buildTile", (ins "::ingot::kernel::TileBuilder &":$tiles)>
  ];
}

def UnfusedLoweringInterface : LoweringInterface<"UnfusedLoweringInterface"> {
  let methods = [
    InterfaceMethod<"Adds the op's steps, if it has any.", "::mlir::LogicalResult", "lower",
                    (ins "::ingot::kernel::LlmProgram &":$program)>
  ];
}
