// Attention, and the sources from which it reads its queries and keys.
#ifndef INGOT_KERNEL_ATTENTION_OPS_TD
#define INGOT_KERNEL_ATTENTION_OPS_TD

include "dialects/kernel/ProgramOps.td"

def Kernel_AttentionSourceType : Kernel_Type<"AttentionSource", "attention_source"> {
  let summary = "a workgroup's queries, keys and values, and the place of its results";
  let description = "`element` is the type in which the values are multiplied.";
  let parameters = (ins "AttentionShapeAttr":$shape, "::mlir::Type":$element);
  let assemblyFormat = "`<` qualified($shape) `,` $element `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getLdsBytes() const { return getShape().getLdsBytes(getElement().isF32()); }
  }];
}

// Its regions run, and its buffers are used, in the `kernel.attention` that takes its result.
class Kernel_SourceOp<string mnemonic, string header>
    : Kernel_LibraryOp<mnemonic, header, [Kernel_Synchronizes, RecursiveMemoryEffects]> {
  let results = (outs Kernel_AttentionSourceType:$result);
  let hasRegionVerifier = 1;
  let hasEmitter = 1;
  let describedAs = "{}";
}

def Kernel_FindSplitOp : Kernel_CallOp<"find_split", "Splits.h", [Kernel_Synchronizes]> {
  let summary = "this workgroup's split, or the first split of the tile that has `strip`";
  let description = [{
    Each tile has `even_splits` workgroups. If that is 0, they share `groups` by the length of their
    sequences. A workgroup that has no split ends. With `earlier_keys`, a row has no key of its own.
  }];
  let arguments = (ins Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Kernel_BufferType>:$starts, I32:$sequences, I32:$groups,
                       I32:$even_splits, Optional<Kernel_StripType>:$strip,
                       UnitAttr:$earlier_keys);
  let results = (outs Kernel_SplitType:$result);
  let templateArguments = "getType(), getEarlierKeys() ? std::optional(true) : std::nullopt";
  let describedAs = "{}";
}

def Kernel_CombineOp : Kernel_CallOp<"combine", "Splits.h"> {
  let summary = "merges the splits of one head";
  let arguments = (ins Kernel_StripType:$layout, Kernel_SplitType:$split,
                       Kernel_Read<Kernel_PartialsType>:$partials);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_LastSplitOp
    : Kernel_LibraryOp<"last_split", "Splits.h", [Kernel_Synchronizes, RecursiveMemoryEffects]> {
  let summary = "runs its region on each query of a tile, in the last of its splits to get here";
  let description = "`arrivals` has a counter for each query of the step, which starts and ends as 0.";
  let arguments = (ins Kernel_SplitType:$split, Kernel_Update<Kernel_BufferType>:$arrivals);
  let regions = (region SizedRegion<1>:$region);
  let hooks = [Kernel_Hook<"merge", ["strip"]>];
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results) $region";
  let hasRegionVerifier = 1;
  let templateArguments = [{
    getRegion().getArgumentTypes()[0], threadsOf(*this) / targetOf(*this).getWaveSize()
  }];
  let describedAs = "{}";
}

def Kernel_PagedSourceOp : Kernel_SourceOp<"paged_source", "PagedSource.h"> {
  let summary = "the rows of a step as queries, and a paged cache as keys and values";
  let description = [{
    Results go to `partials`. `output` may be a buffer and an i32: unless that is 0, they go to the
    buffer instead. Where every row is a sequence, `append`, if it is not empty, runs first on the
    strip of the KV head. `queries` computes a strip of the queries.
  }];
  let arguments = (ins Kernel_SplitType:$split, Kernel_Read<Kernel_PoolType>:$pool,
                       Kernel_Read<Kernel_BufferType>:$pageTable,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Write<Kernel_PartialsType>:$partials,
                       Kernel_Write<Variadic<AnyTypeOf<[Kernel_BufferType, I32]>>>:$output);
  let regions = (region MaxSizedRegion<1>:$append, SizedRegion<1>:$queries);
  let hooks = [Kernel_Hook<"append", ["strip"]>, Kernel_Hook<"queries", ["strip"]>];
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) (`append` $append^)? `queries` $queries
  }];
}

def Kernel_TensorSourceOp : Kernel_SourceOp<"tensor_source", "TensorSource.h"> {
  let summary = "queries, keys and values whose regions give one element at a time";
  let description = [{
    A sequence has `keyHeads` KV heads with `headsPerKeyHead` query heads each, and `tokens` queries
    from `first_position` on. No key from `key_count` on is read. `output` is
    [sequence, head, token, column], and takes what `epilogue` makes of each result. A query that
    sees no key has the result `unseen`. An operand beyond f16's range reports `fault`.

    Keys that are longer than the shape holds are multiplied in chunks. Longer values are shared out
    along the grid's y.
  }];
  let arguments = (ins Kernel_Write<Kernel_BufferType>:$output, I32:$keyHeads, I32:$tokens,
                       I32:$keySize, I32:$valueSize, F32:$unseen,
                       Kernel_Update<Kernel_BufferType>:$faults, I32:$fault,
                       ConfinedAttr<I64Attr, [IntPositive]>:$headsPerKeyHead);
  let regions = (region SizedRegion<1>:$queries, SizedRegion<1>:$keys, SizedRegion<1>:$values,
                        SizedRegion<1>:$key_count, SizedRegion<1>:$first_position,
                        SizedRegion<1>:$epilogue);
  defvar place = ["sequence", "head", "row", "column"];
  let hooks = [Kernel_Hook<"queries", place>, Kernel_Hook<"keys", place>,
               Kernel_Hook<"values", place>, Kernel_Hook<"key_count", ["sequence"]>,
               Kernel_Hook<"first_position", ["sequence"]>,
               Kernel_Hook<"epilogue", place # ["result"]>];
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) `queries` $queries `keys` $keys
    `values` $values `key_count` $key_count `first_position` $first_position `epilogue` $epilogue
  }];
}

def Kernel_AttentionOp
    : Kernel_LibraryOp<"attention", "Attention.h", [Kernel_Synchronizes, RecursiveMemoryEffects]> {
  let summary = "softmax attention over a source, with a mask and score changes as regions";
  let description = [{
    `ranges`, `visible` and `score` start with the fields of a query: token, head, position, index
    in the step, span begin and span end. Over tensors the token is the sequence, and no query has a
    span. `ranges` yields (begin, end, exact) for each interval of keys; `visible` also takes a key
    and is the mask; `score` also takes a key and its product; `sink` takes a head.
  }];
  let arguments = (ins Kernel_AttentionSourceType:$source);
  let regions = (region SizedRegion<1>:$ranges, SizedRegion<1>:$visible, SizedRegion<1>:$score,
                        SizedRegion<1>:$sink);
  defvar query = ["token", "head", "position", "index", "span_begin", "span_end"];
  let hooks = [Kernel_Hook<"ranges", query>, Kernel_Hook<"visible", query # ["key"]>,
               Kernel_Hook<"score", query # ["key", "product"]>, Kernel_Hook<"sink", ["head"]>];
  let assemblyFormat = [{
    $source attr-dict `:` qualified(type($source))
    `ranges` $ranges `visible` $visible `score` $score `sink` $sink
  }];
  let hasRegionVerifier = 1;
  let hasEmitter = 1;
  let ldsBytes = "getSource().getType().getLdsBytes()";
  let extraClassDeclaration = [{
    static constexpr unsigned queryFields = 6;
  }];
}

#endif
