// The ops by which a decoder and its drafter hand rows to each other. LlmOps.td includes this file.
#ifndef INGOT_LLM_DRAFT_OPS_TD
#define INGOT_LLM_DRAFT_OPS_TD

def Llm_TapOp : Llm_Op<"tap", [Llm_Unfused]> {
  let summary = "hands rows of the decoder to the follower of the same step, as tap `index`";
  let arguments = (ins Llm_Rows:$input, ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<255>]>:$index);
  let assemblyFormat = "$input `as` $index attr-dict `:` type($input)";
}

def Llm_TappedOp : Llm_Op<"tapped", [Pure, Llm_Unfused]> {
  let summary = "the rows of the decoder's tap `index`";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<255>]>:$index);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}

def Llm_RememberOp : Llm_Op<"remember", [Llm_Unfused]> {
  let summary = "keeps each row for the token after it, which may come in a later step";
  let description = [{
    With `again`, the row is kept for the next token at the same position. A function does this
    last, after every `llm.recall`.
  }];
  let arguments = (ins Llm_Rows:$input, Llm_BatchType:$batch, UnitAttr:$again);
  let assemblyFormat = "$input `,` $batch (`again` $again^)? attr-dict `:` type($input)";
}

def Llm_RecallOp : Llm_Op<"recall", [Pure, Llm_GatheringRowOp]> {
  let summary = "the row that was remembered for each token; zeros at position 0";
  let description = [{
    Where a sequence may have several tokens in a step, `rows` is what the step will remember.
  }];
  let arguments = (ins Llm_BatchType:$batch, Optional<Llm_Rows>:$rows);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$batch (`,` $rows^ `:` type($rows))? attr-dict `->` type($result)";
}

#endif
