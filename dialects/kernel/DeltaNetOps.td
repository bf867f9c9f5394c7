// The ops of the `kernel` dialect that run a gated delta net. KernelOps.td includes this file.
#ifndef INGOT_KERNEL_DELTA_NET_OPS_TD
#define INGOT_KERNEL_DELTA_NET_OPS_TD

def Kernel_DeltaStateType : Kernel_StructType<"DeltaState", "delta_state"> {
  let summary = "one layer's recurrent state in every slot";
  let parameters = (ins "int64_t":$keyHeads, "int64_t":$valueHeads, "int64_t":$size, "int64_t":$taps,
                        "bool":$grouped, "int64_t":$slotBytes);
  let extraClassDeclaration = [{
    /// One value head over the workgroup that updates it in decode.
    StripType getStepStrip() const;
    /// One input head in prefill.
    StripType getInputStrip() const;
  }];
}

def Kernel_StateOp : Kernel_StepOp<"state"> {
  let summary = "the recurrent state that starts at `offset` in each slot";
  let arguments = (ins I64Attr:$offset);
  let results = (outs Kernel_DeltaStateType:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` qualified(type($result))";
}

def Kernel_DeltaStepOp : Kernel_CallOp<"delta_step"> {
  let summary = "llm.delta_net for one value head of a sequence's only token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_BufferType:$input, Kernel_BufferType:$taps,
                       Kernel_BufferType:$decay, Kernel_BufferType:$rate,
                       Kernel_DeltaStateType:$state, Kernel_TokenRowsType:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_ConvolveOp : Kernel_CallOp<"convolve"> {
  let summary = "one input head of llm.delta_net, convolved and normalized; it only reads the state";
  let arguments = (ins Kernel_StripType:$layout, Kernel_BufferType:$input, Kernel_BufferType:$taps,
                       Kernel_DeltaStateType:$state, Kernel_TokenRowsType:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_DeltaScanOp : Kernel_CallOp<"delta_scan"> {
  let summary = "the delta rule along whole sequences, with `columns` in each group of lanes";
  let arguments = (ins Kernel_BufferType:$input, Kernel_BufferType:$convolved,
                       Kernel_BufferType:$decay, Kernel_BufferType:$rate,
                       Kernel_DeltaStateType:$state, Kernel_TokenRowsType:$rows,
                       Kernel_BufferType:$starts, Kernel_BufferType:$output, I64Attr:$columns);
}

#endif
