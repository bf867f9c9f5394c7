// The gated delta net of the `llm` dialect. LlmOps.td includes this file.
#ifndef INGOT_LLM_DELTA_NET_OPS_TD
#define INGOT_LLM_DELTA_NET_OPS_TD

def Llm_DeltaNetOp : Llm_Op<"delta_net", [
    Pure, AllTypesMatch<["decay", "rate"]>, Llm_StatefulOpInterface,
    DeclareOpInterfaceMethods<Llm_CoreOpInterface, ["takesEpilogue"]>]> {
  let summary = "a causal convolution and the gated delta rule, along each token's own sequence";
  let description = [{
    The input has K query heads, K key heads and V value heads, and the result V heads. With C taps,
    channel c at position t becomes silu(sum over j of taps[c][j] * input[t - C + 1 + j][c]), with
    zeros before the start. Queries and keys are then divided by sqrt(their sum of squares + 1e-6),
    and queries also by sqrt(size).

    Value head h reads query and key head h % K, or h / (V / K) if `grouped`. It has a matrix M,
    from zero, and each token does: M *= decay[h]; M += outer(k, rate[h] * (v - M^T k)); the result
    is M^T q.
  }];
  let arguments = (ins Llm_Heads:$input, Llm_StoredType:$taps, Llm_Rows:$decay, Llm_Rows:$rate,
                       Llm_BatchType:$batch, UnitAttr:$grouped,
                       OptionalAttr<Llm_StatePlacementAttr>:$placement);
  let results = (outs Llm_Heads:$result);
  let assemblyFormat = [{
    $input `,` $taps `,` $decay `,` $rate `,` $batch (`grouped` $grouped^)? (`at` $placement^)?
    attr-dict `:` type($input) `,` qualified(type($taps)) `,` type($decay) `->` type($result)
  }];
  let extraClassDeclaration = [{
    int64_t getSize() { return getType().getDimSize(2); }
    int64_t getValueHeads() { return getType().getDimSize(1); }
    int64_t getKeyHeads() { return (getInput().getType().getDimSize(1) - getValueHeads()) / 2; }
    int64_t getTapCount() { return getTaps().getType().getShape().back(); }
    /// What a sequence carries from step to step: the matrices, and an input for each tap.
    int64_t getStateBytes();
  }];
}

#endif
