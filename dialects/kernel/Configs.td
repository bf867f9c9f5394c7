// What `kernel-configure` decides. KernelOps.td includes this file.
#ifndef INGOT_KERNEL_CONFIGS_TD
#define INGOT_KERNEL_CONFIGS_TD

include "dialects/kernel/KernelBase.td"

// The layouts of the same names say what these fields mean.
def Kernel_MatVecShapeAttr : Kernel_Attr<"MatVecShape", "matvec_shape"> {
  let parameters = (ins "int64_t":$waves, "int64_t":$rows, Kernel_Switch:$nonTemporal);
}

def Kernel_ThinShapeAttr : Kernel_Attr<"ThinShape", "thin_shape"> {
  let parameters = (ins "int64_t":$waves, "int64_t":$tokenTiles, "int64_t":$step,
                        Kernel_Switch:$loadsAhead, Kernel_Count:$parts);
}

def Kernel_MatMulShapeAttr : Kernel_Attr<"MatMulShape", "matmul_shape"> {
  let description = "With `cuMode`, a workgroup runs on one compute unit of a pair.";
  let parameters = (ins "int64_t":$waves, "int64_t":$tiles,
                        "int64_t":$tokenTiles, "int64_t":$step, Kernel_Count:$splits,
                        Kernel_Switch:$cuMode);
}

def Kernel_RouterShapeAttr : Kernel_Attr<"RouterShape", "router_shape"> {
  let summary = "the tokens and the experts whose logits are computed together";
  let description = [{
    In a short step a workgroup computes them. In a long one a wave does, and its workgroup has
    `tokenTiles` times as many tokens.
  }];
  let parameters = (ins "int64_t":$tokens, "int64_t":$experts, Kernel_Count:$tokenTiles);
}

def Kernel_ScanShapeAttr : Kernel_Attr<"ScanShape", "scan_shape"> {
  let summary = "how a delta net reads a prompt";
  let description = [{
    Token by token, a group of lanes holds `columns` of the state. With `chunkThreads`, a long step
    goes chunk by chunk instead, in workgroups of that size.
  }];
  let parameters = (ins "int64_t":$columns, DefaultValuedParameter<"int64_t", "0">:$chunkThreads);
}

def Kernel_Rounding : Kernel_Enum<"Rounding", "where a linear kernel's input is rounded", [
  // In a launch of its own.
  I32EnumAttrCase<"Apart", 0, "apart">,
  // In the kernel that computes it.
  I32EnumAttrCase<"Early", 1, "early">,
  // In each workgroup of the mat-vec.
  I32EnumAttrCase<"Inside", 2, "inside">]>;

def Kernel_ConfigAttr : Kernel_Attr<"Config", "config"> {
  let summary = "a tunable kernel's problem, and the shape that was chosen for it";
  let description = [{
    `problem` is the name by which a tuning file knows it. On the op that a linear kernel is
    selected from, `input` and `rounding` say what rows it multiplies and where they come from.
  }];
  let parameters = (ins StringRefParameter<>:$problem, "::mlir::Attribute":$shape,
                        OptionalParameter<"::mlir::Type">:$input,
                        DefaultValuedParameter<"Rounding", "Rounding::Apart">:$rounding);
  let genVerifyDecl = 1;
}

#endif
