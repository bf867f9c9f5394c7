// The `llm` dialect with its attributes and types.
#ifndef INGOT_LLM_BASE_TD
#define INGOT_LLM_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Llm_Dialect : Dialect {
  let name = "llm";
  let cppNamespace = "::ingot::llm";
  let summary = "A transformer, with no knowledge of any GPU";
  let description = [{
    A model is a module with a function `@decoder(!llm.batch)` that returns logits. Tensors have a
    dynamic first dimension, with a row for each token of a step.

    A module with `llm.draft` has two more functions. `@drafter` returns the logits of a draft's
    tokens. `@follower` reads the decoder's tokens after it, and so fills the drafter's caches.

    Module attributes: `llm.context_length` (required), `llm.name`, `llm.architecture`, and
    `llm.source`, the file or folder that holds the weights. Passes add `llm.activations`, the type
    to which the inputs of products are rounded, and `llm.vocabulary_size`, `llm.logit_count` and
    `llm.draft_logit_count`, the tokens that the model reads and scores, and that its drafter scores.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let discardableAttrs = (ins "::mlir::IntegerAttr":$context_length, "::mlir::StringAttr":$name,
                              "::mlir::StringAttr":$architecture, "::mlir::StringAttr":$source,
                              "::mlir::TypeAttr":$activations,
                              "::mlir::IntegerAttr":$vocabulary_size,
                              "::mlir::IntegerAttr":$logit_count,
                              "::mlir::IntegerAttr":$draft_logit_count);
  let hasOperationAttrVerify = 1;
}

class Llm_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::ingot::llm";
}

def Llm_CacheFormat : Llm_Enum<"CacheFormat", "cache format", [
  I32EnumAttrCase<"F16", 0, "f16">, I32EnumAttrCase<"BF16", 1, "bf16">,
  I32EnumAttrCase<"FP8", 2, "fp8">, I32EnumAttrCase<"Q8_0", 3, "q8_0">,
  I32EnumAttrCase<"Q5_1", 4, "q5_1">, I32EnumAttrCase<"Q5_0", 5, "q5_0">,
  I32EnumAttrCase<"Q4_1", 6, "q4_1">, I32EnumAttrCase<"Q4_0", 7, "q4_0">,
  I32EnumAttrCase<"IQ4_NL", 8, "iq4_nl">]>;

def Llm_RopePairs : Llm_Enum<"RopePairs", "which elements turn together", [
  I32EnumAttrCase<"Adjacent", 0, "adjacent">, I32EnumAttrCase<"Halves", 1, "halves">]>;

def Llm_QueryPositions : Llm_Enum<"QueryPositions", "where a step's queries stand", [
  I32EnumAttrCase<"AfterCache", 0, "after_cache">, I32EnumAttrCase<"FromZero", 1, "from_zero">]>;

def Llm_MaskKind : Llm_Enum<"MaskKind", "mask term", [
  I32EnumAttrCase<"Full", 0, "full">, I32EnumAttrCase<"Causal", 1, "causal">,
  I32EnumAttrCase<"Window", 2, "window">, I32EnumAttrCase<"Ahead", 3, "ahead">,
  I32EnumAttrCase<"Chunked", 4, "chunked">, I32EnumAttrCase<"First", 5, "first">,
  I32EnumAttrCase<"Spans", 6, "spans">, I32EnumAttrCase<"Tensor", 7, "tensor">,
  I32EnumAttrCase<"And", 8, "and">, I32EnumAttrCase<"Or", 9, "or">]>;

def Llm_DraftKind : Llm_Enum<"DraftKind", "how a drafter's steps follow each other", [
  I32EnumAttrCase<"Model", 0, "model">, I32EnumAttrCase<"Layers", 1, "layers">,
  I32EnumAttrCase<"Assistant", 2, "assistant">, I32EnumAttrCase<"Block", 3, "block">]>;

class Llm_Attr<string name, string attrMnemonic> : AttrDef<Llm_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Llm_MaskAttr : Llm_Attr<"Mask", "mask"> {
  let summary = "whether the query at position q sees the key at position k";
  let description = [{
    `full`; `causal` (k <= q); `window(n)` (q - k < n); `ahead(n)` (k - q <= n); `chunked(n)`
    (q / n == k / n); `first(n)` (k < n); `spans` (q and k lie in one span of the request);
    `tensor` (the op's `visible` operand says so); `and(...)` and `or(...)` of these.
  }];
  let parameters = (ins "MaskKind":$kind, "int64_t":$size, ArrayRefParameter<"MaskAttr">:$operands);
  let builders = [
    AttrBuilder<(ins "MaskKind":$kind, CArg<"int64_t", "0">:$size), [{
      return $_get($_ctxt, kind, size, ::llvm::ArrayRef<MaskAttr>());
    }]>
  ];
  let extraClassDeclaration = [{
    static MaskAttr allOf(::llvm::ArrayRef<MaskAttr> operands);
    static MaskAttr anyOf(::llvm::ArrayRef<MaskAttr> operands);
    bool contains(MaskKind kind) const;
    /// The expression alone, such as `and(causal, window(4))`.
    std::string str() const;
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Llm_ScoreAttr : Llm_Attr<"Score", "score"> {
  let summary = "what happens to q.k before the softmax";
  let description = [{
    In this order: `scale(s)` multiplies; `softcap(c)` gives c tanh(score / c); `alibi(b)` adds
    slope (k - q), with the slopes of `alibiSlopes` for the maximum bias b. A cap or a maximum bias
    of 0 is absent.
  }];
  let parameters = (ins "::mlir::FloatAttr":$scaleAttr, "::mlir::FloatAttr":$softcapAttr,
                        "::mlir::FloatAttr":$alibiAttr);
  let builders = [AttrBuilder<(ins "float":$scale, CArg<"float", "0">:$softcap,
                                   CArg<"float", "0">:$alibi)>];
  let extraClassDeclaration = [{
    float getScale() const { return getScaleAttr().getValueAsDouble(); }
    float getSoftcap() const { return getSoftcapAttr().getValueAsDouble(); }
    float getAlibi() const { return getAlibiAttr().getValueAsDouble(); }
    ::llvm::SmallVector<float> alibiSlopes(int64_t heads) const;
    std::string str() const;
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Llm_OutputsAttr : Llm_Attr<"Outputs", "outputs"> {
  let summary = "marks a tensor that has rows only for the tokens whose logits are wanted";
}

def Llm_PartAttr : Llm_Attr<"Part", "part"> {
  let summary = "a view of a weight: some ranges along one axis, end to end";
  let description = [{
    `ranges` has each range's begin and end. Ranges may repeat. Along the last axis of a matrix
    they hold whole blocks.
  }];
  let parameters = (ins "int64_t":$axis, ArrayRefParameter<"int64_t">:$ranges);
  let assemblyFormat = "`<` `axis` $axis `,` `[` $ranges `]` `>`";
  let genVerifyDecl = 1;
}

def Llm_GatheredAttr : Llm_Attr<"Gathered", "gathered"> {
  let summary = "a view of a weight whose row k, or a vector's element k, is its `order[k]`";
  let parameters = (ins ArrayRefParameter<"int32_t">:$order);
  let assemblyFormat = "`<` `[` $order `]` `>`";
  let genVerifyDecl = 1;
}

def Llm_PlacementAttr : Llm_Attr<"Placement", "placement"> {
  let summary = "a cache's group of pages, and its byte offset within one page of that group";
  let parameters = (ins "int64_t":$group, "int64_t":$offset);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Llm_StatePlacementAttr : Llm_Attr<"StatePlacement", "state"> {
  let summary = "a recurrent state's byte offset within a slot, and the bytes of the whole slot";
  let parameters = (ins "int64_t":$offset, "int64_t":$slotBytes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Llm_DraftAttr : Llm_Attr<"Draft", "draft"> {
  let summary = "how `@drafter` makes a draft of at most `most` tokens";
  let description = [{
    A `model` and `layers` take a step for each token, each at the next position. An `assistant`
    takes all its steps at one position. A `block` takes one step: on the last token, and then
    `maskToken` in the place of each draft.
  }];
  let parameters = (ins EnumParameter<Llm_DraftKind>:$kind, "int64_t":$most,
                        DefaultValuedParameter<"int64_t", "0">:$maskToken);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Llm_Type<string name, string typeMnemonic> : TypeDef<Llm_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Llm_BatchType : Llm_Type<"Batch", "batch"> {
  let summary = "the tokens of a step, with their positions, sequences and spans";
}

def Llm_StoredType : Llm_Type<"Stored", "weight"> {
  let summary = "a weight: a vector, a matrix of outputs x inputs, or a matrix for each expert";
  let parameters = (ins "::ingot::WeightType":$format, ArrayRefParameter<"int64_t">:$shape);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isQuantized() const;
    /// The weights of a row that share their scales; 1 for floats.
    int64_t getBlockWeights() const;
  }];
}

def Llm_CacheType : Llm_Type<"Cache", "kv_cache"> {
  let summary = "one layer's keys and values";
  let parameters = (ins EnumParameter<Llm_CacheFormat>:$k, EnumParameter<Llm_CacheFormat>:$v,
                        "int64_t":$heads, "int64_t":$dim);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Bytes of keys and values in one page.
    int64_t getPageBytes() const;
  }];
}

def Llm_HasTokenRows : CPred<"::ingot::llm::isTokenTensor($_self)">;

class Llm_Tensor<list<Type> elements, list<int> ranks, string summary>
    : Type<And<[TensorRankOf<elements, ranks>.predicate, Llm_HasTokenRows]>, summary,
           "::mlir::RankedTensorType">;

def Llm_Rows : Llm_Tensor<[F32], [2], "tensor<?xNxf32>">;
def Llm_Heads : Llm_Tensor<[F32], [3], "tensor<?xHxDxf32>">;
def Llm_Floats : Llm_Tensor<[F32], [2, 3], "tensor<?xNxf32> or tensor<?xHxDxf32>">;
def Llm_Booleans : Llm_Tensor<[I1], [2], "tensor<?xNxi1>">;
def Llm_Bias : Llm_Tensor<[F32, F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ], [2, 3],
                          "a tensor of f32, f16, bf16 or fp8 with a row for each token">;
def Llm_AnyTensor : Llm_Tensor<[I1, F32, F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ],
                               [2, 3], "a tensor of i1 or floats with a row for each token">;

#endif
