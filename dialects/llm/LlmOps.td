// The ops of the `llm` dialect.
#ifndef INGOT_LLM_OPS_TD
#define INGOT_LLM_OPS_TD

include "dialects/llm/LlmBase.td"
include "dialects/llm/LlmInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Llm_Op<string mnemonic, list<Trait> traits = []> : Op<Llm_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

defvar Llm_GatheringRowOp = DeclareOpInterfaceMethods<Llm_RowOpInterface, ["takesTile"]>;
defvar Llm_EpilogueRowOp = DeclareOpInterfaceMethods<Llm_RowOpInterface, ["canBeEpilogue"]>;

class Llm_SameTypeOp<string mnemonic, list<Trait> traits>
    : Llm_Op<mnemonic, [Pure, AllTypesMatch<["input", "result"]>] # traits>;

def Llm_WeightOp : Llm_Op<"weight", [Pure, Llm_Unfused]> {
  let summary = "refers to a weight of the model's file by name";
  let description = [{
    The file's tensor is converted to the result's format. With `from`, it is the tensor `source`,
    seen through each of the `views` in turn, and `name` is what the artifact calls the result.
  }];
  let arguments = (ins
      StrAttr:$name, OptionalAttr<StrAttr>:$source,
      OptionalAttr<TypedArrayAttrBase<AnyAttrOf<[Llm_PartAttr, Llm_GatheredAttr]>, "views">>:$views);
  let results = (outs Llm_StoredType:$result);
  let assemblyFormat = "$name (`from` $source^ $views)? attr-dict `:` qualified(type($result))";
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::llvm::StringRef":$name), [{
    build($_builder, $_state, type, name, ::mlir::StringAttr(), ::mlir::ArrayAttr());
  }]>];
  let extraClassDeclaration = [{
    /// A new weight. Equal views get equal names, so that the artifact stores them once.
    WeightOp withView(::mlir::OpBuilder &builder, PartAttr part);
    WeightOp withView(::mlir::OpBuilder &builder, GatheredAttr gathered);
  }];
}

def Llm_EmbeddingOp : Llm_Op<"embedding", [Pure, Llm_RowOpInterface]> {
  let summary = "the table's row for each token's id";
  let arguments = (ins Llm_StoredType:$table, Llm_BatchType:$batch);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $table `,` $batch attr-dict `:` qualified(type($table)) `->` type($result)
  }];
}

def Llm_PositionEmbeddingOp : Llm_Op<"position_embedding", [Pure, Llm_RowOpInterface]> {
  let summary = "the table's row for each token's position";
  let arguments = (ins Llm_StoredType:$table, Llm_BatchType:$batch);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $table `,` $batch attr-dict `:` qualified(type($table)) `->` type($result)
  }];
}

def Llm_ImageRowsOp : Llm_SameTypeOp<"image_rows", [Llm_RowOpInterface]> {
  let summary = "the image encoder's row for a token of an image, and the input's row for any other";
  let arguments = (ins Llm_Rows:$input, Llm_BatchType:$batch);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input `,` $batch attr-dict `:` type($input)";
}

def Llm_RmsNormOp : Llm_SameTypeOp<"rms_norm", [Llm_EpilogueRowOp, Llm_NormOpInterface]> {
  let summary = "weight * x / sqrt(mean(x^2) + epsilon) along the last dimension";
  let description = "The weight is a vector, a matrix with a row for each head, or absent.";
  let arguments = (ins Llm_Floats:$input, Optional<Llm_StoredType>:$weight, F32Attr:$epsilon);
  let results = (outs Llm_Floats:$result);
  let assemblyFormat = [{
    $input (`,` $weight^)? `epsilon` `(` $epsilon `)` attr-dict `:` type($input)
    (`,` qualified(type($weight))^)?
  }];
}

def Llm_LayerNormOp : Llm_SameTypeOp<"layer_norm", [Llm_EpilogueRowOp, Llm_NormOpInterface]> {
  let summary = "rms_norm of x - mean(x), plus the bias";
  let description = "The weight and the bias are vectors, or matrices with a row for each head.";
  let arguments = (ins Llm_Floats:$input, Llm_StoredType:$weight, Optional<Llm_StoredType>:$bias,
                       F32Attr:$epsilon);
  let results = (outs Llm_Floats:$result);
  let assemblyFormat = [{
    $input `,` $weight (`,` $bias^)? `epsilon` `(` $epsilon `)` attr-dict `:` type($input) `,`
    qualified(type($weight)) (`,` qualified(type($bias))^)?
  }];
}

def Llm_LinearOp : Llm_Op<"linear", [
    Pure, DeclareOpInterfaceMethods<Llm_CoreOpInterface, ["takesTile", "takesEpilogue"]>,
    DeclareOpInterfaceMethods<Llm_MultiplyingOpInterface>]> {
  let summary = "result[n] = sum over k of weight[n][k] * input[k]";
  let arguments = (ins Llm_Rows:$input, Llm_StoredType:$weight);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `,` $weight attr-dict `:` type($input) `,` qualified(type($weight)) `->` type($result)
  }];
}

include "dialects/llm/GatherOps.td"

def Llm_ReshapeOp : Llm_Op<"reshape", [Pure, Llm_Unfused, Llm_KeepsMagnitude]> {
  let summary = "splits each row into heads, or merges its heads";
  let arguments = (ins Llm_AnyTensor:$input);
  let results = (outs Llm_AnyTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasFolder = 1;
}

def Llm_SliceOp : Llm_Op<"slice", [Pure, Llm_GatheringRowOp, Llm_KeepsMagnitude]> {
  let summary = "some columns of each row, as a row or as heads";
  let description = [{
    Element d of the result's head h is element `offset + h * stride + d` of the input's row, whose
    own heads lie end to end. A result without heads has only h = 0.
  }];
  let arguments = (ins Llm_Floats:$input, I64Attr:$offset, I64Attr:$stride);
  let results = (outs Llm_Floats:$result);
  let assemblyFormat = [{
    $input `offset` `(` $offset `)` `stride` `(` $stride `)` attr-dict `:` type($input) `->`
    type($result)
  }];
}

def Llm_RopeOp : Llm_SameTypeOp<"rope", [Llm_RowOpInterface, Llm_KeepsMagnitude]> {
  let summary = "rotary position embedding";
  let description = [{
    Pair p < dims / 2 of each head turns by position * base^(-2p / dims) / factor / divisors[p]:
    (a, b) becomes amplitude * (a cos - b sin, a sin + b cos). Elements from `dims` on pass through.
  }];
  let arguments = (ins Llm_Heads:$input, Llm_BatchType:$batch, Llm_RopePairs:$pairs, I64Attr:$dims,
                       F32Attr:$base, DefaultValuedAttr<F32Attr, "1.0">:$factor,
                       OptionalAttr<DenseF32ArrayAttr>:$divisors,
                       DefaultValuedAttr<F32Attr, "1.0">:$amplitude);
  let results = (outs Llm_Heads:$result);
  let assemblyFormat = [{
    $input `,` $batch $pairs `dims` `(` $dims `)` `base` `(` $base `)` attr-dict `:` type($input)
  }];
  let extraClassDeclaration = [{
    /// Radians per position, for each pair.
    ::llvm::SmallVector<double> getFrequencies();
  }];
}

def Llm_HadamardOp : Llm_SameTypeOp<"hadamard", [Llm_RowOpInterface, Llm_KeepsMagnitude]> {
  let summary = "multiplies each run of `size` elements by Sylvester's Hadamard matrix / sqrt(size)";
  let description = "The matrix is orthonormal and its own inverse.";
  let arguments = (ins Llm_Floats:$input, I64Attr:$size);
  let results = (outs Llm_Floats:$result);
  let assemblyFormat = "$input `size` `(` $size `)` attr-dict `:` type($input)";
}

def Llm_ElementwiseOp : Llm_Op<"elementwise", [Pure, IsolatedFromAbove, SingleBlock,
                                               Llm_EpilogueRowOp]> {
  let summary = "applies a scalar region to each element";
  let description = [{
    An input is a tensor of the result's shape, or a weight that gives every row the same f32s: a
    vector along the last dimension, or a matrix with a row for each head. The region may hold:

    - `arith.constant`, `select`, `extf` and `truncf` on any element type. Rounding to fp8
      saturates;
    - `arith.addf`, `subf`, `mulf`, `divf`, `negf`, `maxnumf`, `minnumf` and `cmpf`, and
      `math.absf`, `erf`, `exp`, `log`, `log1p`, `sqrt`, `rsqrt` and `tanh`, on f32;
    - `arith.andi`, `ori` and `xori` on i1.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[Llm_AnyTensor, Llm_StoredType]>>:$inputs);
  let results = (outs Llm_AnyTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "::mlir::Type":$result, "::mlir::ValueRange":$inputs,
    "::llvm::function_ref<::mlir::Value(::mlir::OpBuilder &, ::mlir::Location, ::mlir::ValueRange)>":$body)>];
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $region";
  let hasRegionVerifier = 1;
}

def Llm_CacheOp : Llm_Op<"cache", [Llm_Unfused]> {
  let summary = "one layer's cache, with the keys and values of earlier steps";
  let description = [{
    Caches of one `name`, in a decoder and its drafter, are one cache. An attention may read such a
    cache with no append. A query then sees only keys before its own position.
  }];
  let arguments = (ins OptionalAttr<Llm_PlacementAttr>:$placement, OptionalAttr<StrAttr>:$name);
  let results = (outs Res<Llm_CacheType, "", [MemAlloc]>:$result);
  let assemblyFormat = "($name^)? (`at` $placement^)? attr-dict `:` qualified(type($result))";
  let extraClassDeclaration = [{
    /// Equal for the ops that stand for one cache.
    const void *getIdentity() {
      return getNameAttr() ? getNameAttr().getAsOpaquePointer() : getOperation();
    }
  }];
}

def Llm_AppendOp : Llm_Op<"append", [Pure, Llm_PartOfCore, AllTypesMatch<["cache", "result"]>,
                                     AllTypesMatch<["keys", "values"]>]> {
  let summary = "the cache with this step's keys and values added, rounded to its formats";
  let arguments = (ins Llm_CacheType:$cache, Llm_Heads:$keys, Llm_Heads:$values,
                       Llm_BatchType:$batch);
  let results = (outs Llm_CacheType:$result);
  let assemblyFormat = [{
    $cache `,` $keys `,` $values `,` $batch attr-dict `:` qualified(type($cache)) `,` type($keys)
  }];
}

def Llm_AttentionOp : Llm_Op<"attention", [
    Pure, AttrSizedOperandSegments, AllTypesMatch<["queries", "result"]>,
    DeclareOpInterfaceMethods<Llm_CoreOpInterface, ["takesTile"]>]> {
  let summary = "softmax attention over the visible keys of each token's own sequence";
  let description = [{
    Query head h reads KV head h / (H / KV heads). A query's position is its token's
    (`after_cache`), or its index among its sequence's rows in this step (`from_zero`).

    `visible[row][k]` is the mask's `tensor` term. `bias[row][k]` or `bias[row][h][k]` is added
    after the `score` changes; a bias of at most `hiddenBias` of its type hides the key instead.
    `sinks[h]` is one more logit in the softmax's denominator. A row that sees no key gives zeros.
  }];
  let arguments = (ins Llm_Heads:$queries, Llm_CacheType:$cache, Llm_BatchType:$batch,
                       Optional<Llm_Booleans>:$visible, Optional<Llm_Bias>:$bias,
                       Optional<Llm_StoredType>:$sinks, Llm_QueryPositions:$positions,
                       Llm_MaskAttr:$mask, Llm_ScoreAttr:$score);
  let results = (outs Llm_Heads:$result);
  let assemblyFormat = [{
    $queries `,` $cache `,` $batch $positions `mask` `(` qualified($mask) `)`
    `score` `(` qualified($score) `)`
    oilist(`visible` `(` $visible `:` type($visible) `)` | `bias` `(` $bias `:` type($bias) `)`
           | `sinks` `(` $sinks `:` qualified(type($sinks)) `)`)
    attr-dict `:` type($queries) `,` qualified(type($cache))
  }];
  let hasFolder = 1;
}

def Llm_OutputRowsOp : Llm_Op<"output_rows", [Pure, Llm_GatheringRowOp]> {
  let summary = "the rows whose logits are wanted";
  let arguments = (ins Llm_Rows:$input, Llm_BatchType:$batch);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input `,` $batch attr-dict `:` type($input) `->` type($result)";
}

def Llm_CheckpointOp : Llm_Op<"checkpoint", [Llm_Unfused]> {
  let summary = "names a value that a self-test compares with the reference interpreter's";
  let arguments = (ins Llm_Rows:$input, StrAttr:$name);
  let assemblyFormat = "$input $name attr-dict `:` type($input)";
}

def Llm_FusionOp : Llm_Op<"fusion", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "ops that are lowered together; the region reads outer values directly";
  let description = "`kind` is the name of its core without the dialect, or `rows` if it has none.";
  let arguments = (ins StrAttr:$kind);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    custom<Keyword>($kind) (`->` type($results)^)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    /// The first op with kernels of its own; null for a chain of row ops.
    ::mlir::Operation *getCore();
    static ::llvm::StringRef kindAround(::mlir::Operation *core);
  }];
}

include "dialects/llm/DeltaNetOps.td"
include "dialects/llm/DraftOps.td"
include "dialects/llm/ExpertOps.td"
include "dialects/llm/SplitOps.td"

def Llm_YieldOp : Llm_Op<"yield", [Pure, Terminator,
                                   ParentOneOf<["ElementwiseOp", "ExpertsOp", "FusionOp"]>]> {
  let summary = "gives a region's results";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 0;
}

#endif
