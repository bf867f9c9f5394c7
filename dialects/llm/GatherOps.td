// The op that brings a linear layer's inputs into the order of its sorted columns.
#ifndef INGOT_LLM_GATHER_OPS_TD
#define INGOT_LLM_GATHER_OPS_TD

def Llm_GatherColumnsOp : Llm_Op<"gather_columns", [Pure, Llm_GatheringRowOp, Llm_KeepsMagnitude]> {
  let summary = "result[k] = input[order[k]]";
  let description = "A column may be taken any number of times.";
  let arguments = (ins Llm_Rows:$input, DenseI32ArrayAttr:$order);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input $order attr-dict `:` type($input) `->` type($result)";
}

#endif
