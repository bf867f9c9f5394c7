// The ops of a decoder that is split across GPUs, in which each rank is a function of its own.
// LlmOps.td includes this file.
#ifndef INGOT_LLM_SPLIT_OPS_TD
#define INGOT_LLM_SPLIT_OPS_TD

class Llm_RankOp<string mnemonic, list<Trait> traits>
    : Llm_Op<mnemonic, traits # [Llm_RankOpInterface]>;

def Llm_EmbeddingShareOp : Llm_RankOp<"embedding_share", [Pure, Llm_RowOpInterface]> {
  let summary = "`llm.embedding` for a table that starts at token `first`; other tokens get zeros";
  let arguments = (ins Llm_StoredType:$table, Llm_BatchType:$batch, I64Attr:$first);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $table `,` $batch `first` `(` $first `)` attr-dict `:` qualified(type($table)) `->` type($result)
  }];
}

// These four wait for other ranks, so no pass may move, merge or drop them.

def Llm_AllReduceOp : Llm_RankOp<"all_reduce", [Llm_Unfused, AllTypesMatch<["input", "result"]>]> {
  let summary = "the sum of all ranks' inputs";
  let arguments = (ins Llm_Rows:$input);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 0;
}

def Llm_AllGatherOp : Llm_RankOp<"all_gather", [Llm_Unfused]> {
  let summary = "all ranks' inputs side by side, which have these `widths`";
  let arguments = (ins Llm_Rows:$input, DenseI32ArrayAttr:$widths);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input $widths attr-dict `:` type($input) `->` type($result)";
}

def Llm_SendOp : Llm_RankOp<"send", [Llm_Unfused]> {
  let summary = "hands a tensor to the next rank";
  let arguments = (ins Llm_AnyTensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 0;
}

def Llm_ReceiveOp : Llm_RankOp<"receive", [Llm_Unfused]> {
  let summary = "the next of the tensors that the rank before has sent";
  let results = (outs Llm_AnyTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 0;
}

#endif
