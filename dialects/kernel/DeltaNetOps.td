// The ops of the `kernel` dialect that run a gated delta net. KernelOps.td includes this file.
#ifndef INGOT_KERNEL_DELTA_NET_OPS_TD
#define INGOT_KERNEL_DELTA_NET_OPS_TD

def Kernel_DeltaStateType : Kernel_StructType<"DeltaState", "delta_state", "DeltaNet.h"> {
  let summary = "one layer's recurrent state, of `bytes`, in every slot";
  let parameters = (ins "int64_t":$keyHeads, "int64_t":$valueHeads, "int64_t":$size, "int64_t":$taps,
                        "bool":$grouped, "int64_t":$bytes, "int64_t":$slotBytes);
  let passing = "Shared";
  let templateArguments = [{
    getKeyHeads(), getValueHeads(), getSize(), getTaps(), getGrouped(), getSlotBytes()
  }];
  let sizeChecks = [{fmt::format("sizeof({}) == {}", getSpelling(), getBytes())}];
  let extraClassDeclaration = [{
    /// One value head over the workgroup that updates it in decode.
    StripType getStepStrip() const;
    /// One input head in prefill.
    StripType getInputStrip() const;
    int64_t getRoundLdsBytes() const;
  }];
}

def Kernel_DeltaStepOp : Kernel_CallOp<"delta_step", "DeltaNet.h", [Kernel_Synchronizes]> {
  let summary = "llm.delta_net for one value head of a sequence's only token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_BufferType>:$input,
                       Kernel_Read<Kernel_BufferType>:$taps, Kernel_Read<Kernel_BufferType>:$decay,
                       Kernel_Read<Kernel_BufferType>:$rate,
                       Kernel_Update<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_ConvolveOp : Kernel_CallOp<"convolve", "DeltaNet.h"> {
  let summary = "one input head of llm.delta_net, convolved and normalized; it only reads the state";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_BufferType>:$input,
                       Kernel_Read<Kernel_BufferType>:$taps,
                       Kernel_Read<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_DeltaScanOp : Kernel_CallOp<"delta_scan", "DeltaNet.h", [Kernel_Synchronizes]> {
  let summary = "the delta rule along whole sequences, with `columns` in each group of lanes";
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$input,
                       Kernel_Read<Kernel_BufferType>:$convolved,
                       Kernel_Read<Kernel_BufferType>:$decay, Kernel_Read<Kernel_BufferType>:$rate,
                       Kernel_Update<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts,
                       Kernel_Write<Kernel_BufferType>:$output, I64Attr:$columns);
  let templateArguments = "threadsOf(*this), getColumns()";
}

def Kernel_DeltaLogType : Kernel_StructType<"DeltaLog", "delta_log", "DeltaRounds.h"> {
  let summary = "for each row of a round, what it brings to one layer's state";
  let parameters = (ins "int64_t":$keyHeads, "int64_t":$valueHeads, "int64_t":$size);
  let templateArguments = "getKeyHeads(), getValueHeads(), getSize()";
  let sizeChecks = [{fmt::format("sizeof({}) == {}", getSpelling(), getBytes())}];
  let extraClassDeclaration = [{
    int64_t getBytes() const;
  }];
}

def Kernel_DeltaRoundOp : Kernel_LibraryOp<"delta_round", "DeltaRounds.h",
                                           [Kernel_Synchronizes, RecursiveMemoryEffects]> {
  let summary = "llm.delta_net for one value head of a sequence's few rows";
  let description = [{
    The region takes each row's strip and result. A sequence of one row updates its state. Any other
    leaves it as it is, and writes the log for `kernel.delta_commit`.
  }];
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$input, Kernel_Read<Kernel_BufferType>:$taps,
                       Kernel_Read<Kernel_BufferType>:$decay, Kernel_Read<Kernel_BufferType>:$rate,
                       Kernel_Update<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts,
                       Kernel_Write<Kernel_DeltaLogType>:$log);
  let regions = (region SizedRegion<1>:$region);
  let hooks = [Kernel_Hook<"epilogue", ["strip", "result"]>];
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results) $region";
  let hasRegionVerifier = 1;
  let templateArguments = "getRegion().getArgumentTypes()[0], getLdsBytes()";
  let ldsBytes = "getState().getType().getRoundLdsBytes()";
}

def Kernel_DeltaCommitOp : Kernel_CallOp<"delta_commit", "DeltaRounds.h"> {
  let summary = "brings the rows that a round keeps into one value head's state, from the log";
  let description = [{
    The grid has layers in y. Their states lie `layer_bytes` apart, and their logs `log_rows`.
  }];
  let arguments = (ins Kernel_Update<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_DeltaLogType>:$log,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts, Kernel_Read<Kernel_BufferType>:$kept,
                       I32:$log_rows, I64Attr:$layer_bytes);
  let templateArguments = "getLayerBytes()";
}

def Kernel_DeltaChunkType : Kernel_StructType<"DeltaChunk", "delta_chunk", "DeltaChunks.h"> {
  let summary = "for each chunk of 32 tokens, the factors that do not depend on the state";
  let parameters = (ins "int64_t":$keyHeads, "int64_t":$valueHeads, "int64_t":$size);
  let templateArguments = "getKeyHeads(), getValueHeads(), getSize()";
  let sizeChecks = [{fmt::format("sizeof({}) == {}", getSpelling(), getBytes())}];
  let extraClassDeclaration = [{
    int64_t getBytes() const;
    int64_t getPreparingLdsBytes(int64_t waveSize) const;
    int64_t getCarryingLdsBytes(int64_t waveSize) const;
  }];
}

def Kernel_DeltaPrepareOp
    : Kernel_CallOp<"delta_prepare", "DeltaPrepare.h", [Kernel_Synchronizes]> {
  let summary = "one key head of one chunk, with its value heads; it only reads the state";
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$input, Kernel_Read<Kernel_BufferType>:$taps,
                       Kernel_Read<Kernel_BufferType>:$decay, Kernel_Read<Kernel_BufferType>:$rate,
                       Kernel_Read<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts, I32:$sequences,
                       Kernel_Write<Kernel_DeltaChunkType>:$chunks);
  let templateArguments = "getLdsBytes()";
  let ldsBytes = "getChunks().getType().getPreparingLdsBytes(targetOf(*this).getWaveSize())";
}

def Kernel_DeltaCarryOp : Kernel_CallOp<"delta_carry", "DeltaCarry.h", [Kernel_Synchronizes]> {
  let summary = "the delta rule along a sequence's prepared chunks, with 16 columns in each wave";
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$input, Kernel_Read<Kernel_BufferType>:$taps,
                       Kernel_Read<Kernel_DeltaChunkType>:$chunks,
                       Kernel_Update<Kernel_DeltaStateType>:$state,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts,
                       Kernel_Write<Kernel_BufferType>:$output);
  let templateArguments = "threadsOf(*this), getLdsBytes()";
  let ldsBytes = "getChunks().getType().getCarryingLdsBytes(targetOf(*this).getWaveSize())";
}

#endif
