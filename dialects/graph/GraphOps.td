// The ops of the `graph` dialect.
#ifndef INGOT_GRAPH_OPS_TD
#define INGOT_GRAPH_OPS_TD

include "dialects/graph/GraphBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Including LlmBase.td would declare its enums a second time.
class Graph_LlmAttr<string name> : Attr<CPred<"::llvm::isa<" # name # ">($_self)">, name> {
  let storageType = name;
  let returnType = name;
  let convertFromStorage = "$_self";
}
def Llm_MaskAttr : Graph_LlmAttr<"::ingot::llm::MaskAttr">;
def Llm_ScoreAttr : Graph_LlmAttr<"::ingot::llm::ScoreAttr">;
def Llm_StoredType : Type<CPred<"::llvm::isa<::ingot::llm::StoredType>($_self)">, "!llm.weight",
                          "::ingot::llm::StoredType">;

class Graph_TensorOp<string mnemonic, string prefix = "", list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat(traits, [Pure])> {
  let results = (outs Graph_TensorType:$result);
  let assemblyFormat = prefix # " operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

class Graph_SourceOp<string mnemonic, string prefix> : Graph_TensorOp<mnemonic> {
  let assemblyFormat = prefix # " attr-dict `:` qualified(type($result))";
}

def Graph_RequireOp : Graph_Op<"require"> {
  let summary = "refuses inputs for which `condition` is negative";
  let description = "Each `{}` in the message stands for the next of `shown`.";
  let arguments = (ins Size_DimAttr:$condition, StrAttr:$message, Size_DimsAttr:$shown);
  let assemblyFormat = "qualified($condition) $message $shown attr-dict";
}

def Graph_WeightOp : Graph_SourceOp<"weight", "$name"> {
  let summary = "refers to a constant of the model's file by name";
  let arguments = (ins StrAttr:$name);
  let hasVerifier = 0;
}

def Graph_DecodeOp : Graph_TensorOp<"decode"> {
  let summary = "the values of an `llm.weight`, such as a quantized embedding table";
  let arguments = (ins Llm_StoredType:$weight);
}

def Graph_FillOp : Graph_SourceOp<"fill", "`(` $value `)`"> {
  let summary = "one value everywhere: an f64 for floats, and a #size.dim for integers and i1";
  let arguments = (ins AnyAttrOf<[F64Attr, Size_DimAttr]>:$value);
}

def Graph_IntegersOp : Graph_SourceOp<"integers", "$values"> {
  let summary = "a few integers or booleans, such as a shape, in row-major order";
  let arguments = (ins Size_DimsAttr:$values);
}

def Graph_IotaOp : Graph_SourceOp<"iota", "$axis"> {
  let summary = "each element's index along `axis`, as i64";
  let arguments = (ins I64Attr:$axis);
}

def Graph_MapOp : Graph_TensorOp<"map", "$function"> {
  let summary = "applies a function to each element of tensors of the result's shape";
  let description = [{
    Operands have one element type, but for the condition of `select`, which comes first. Only
    `cast` and the comparisons change it. Integers wrap; their `div` and a `cast` to them truncate.
    `rem` has the sign of the dividend, and `mod` that of the divisor. `round` ties to even. `max`
    and `min` keep a NaN. `not`, `and`, `or` and `xor` are bitwise.
  }];
  let arguments = (ins Graph_Function:$function, Variadic<Graph_TensorType>:$inputs);
}

def Graph_ChooseOp : Graph_TensorOp<"choose"> {
  let summary = "one of two tensors, by a scalar";
  let description = [{
    An op that comes after `condition`, and that only the other tensor needs, does not run.
  }];
  let arguments = (ins Graph_TensorType:$condition, Graph_TensorType:$then,
                       Graph_TensorType:$otherwise);
}

def Graph_CheckOp : Graph_TensorOp<"check", "$message $shown"> {
  let summary = "`input`, but reading an element for which `holds` is false fails the run";
  let description = "Each `{}` in the message stands for the next of `shown`.";
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$holds, StrAttr:$message,
                       Size_DimsAttr:$shown);
}

def Graph_BroadcastOp : Graph_TensorOp<"broadcast"> {
  let summary = "repeats axes of size 1, and keeps the rank";
  let description = "A symbolic size that is not the result's must be equal to it or 1 at run time.";
  let arguments = (ins Graph_TensorType:$input);
}

def Graph_ReshapeOp : Graph_TensorOp<"reshape"> {
  let summary = "the same elements in the same row-major order";
  let arguments = (ins Graph_TensorType:$input);
}

def Graph_TransposeOp : Graph_TensorOp<"transpose", "$permutation"> {
  let summary = "the result's axis i is the input's axis permutation[i]";
  let arguments = (ins Graph_TensorType:$input, DenseI64ArrayAttr:$permutation);
}

def Graph_SliceOp : Graph_TensorOp<"slice"> {
  let summary = "index i along `axis` reads the input at start + i * step";
  let arguments = (ins Graph_TensorType:$input, I64Attr:$axis, Size_DimAttr:$start,
                       Size_DimAttr:$step);
}

def Graph_ConcatOp : Graph_TensorOp<"concat"> {
  let summary = "tensors end to end along `axis`";
  let arguments = (ins Variadic<Graph_TensorType>:$inputs, I64Attr:$axis);
}

def Graph_GatherOp : Graph_TensorOp<"gather"> {
  let summary = "replaces `axis` of the input by the axes of `indices`";
  let description = "A negative index counts from the end. One out of range fails the run.";
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$indices, I64Attr:$axis);
}

def Graph_ReduceOp : Graph_TensorOp<"reduce", "$kind $axes"> {
  let summary = "combines the elements along ascending `axes`, which keep a size of 1";
  let arguments = (ins Graph_Reduction:$kind, Graph_TensorType:$input, DenseI64ArrayAttr:$axes);
}

def Graph_ScanOp : Graph_TensorOp<"scan"> {
  let summary = "the sum of each element and those before it along the last axis";
  let arguments = (ins Graph_TensorType:$input);
}

def Graph_MatMulOp : Graph_TensorOp<"matmul"> {
  let summary = "[..., M, K] x [..., K, N] of floats, with equal leading axes";
  let arguments = (ins Graph_TensorType:$left, Graph_TensorType:$right);
}

def Graph_LinearOp : Graph_TensorOp<"linear"> {
  let summary = "[..., K] times the transpose of an `llm.weight` of N x K";
  let arguments = (ins Graph_TensorType:$input, Llm_StoredType:$weight);
}

def Graph_SoftmaxOp : Graph_TensorOp<"softmax"> {
  let summary = "softmax along the last axis";
  let arguments = (ins Graph_TensorType:$input);
}

def Graph_NormOp : Graph_TensorOp<"norm", "$kind"> {
  let summary = "x / sqrt(mean(x^2) + epsilon) along the last axis; `layer` first subtracts the mean";
  let description = "A learned scale and bias are maps that follow.";
  let arguments = (ins Graph_NormKind:$kind, Graph_TensorType:$input, F32Attr:$epsilon);
}

def Graph_RopeOp : Graph_TensorOp<"rope"> {
  let summary = "turns the first R elements of [B, H, S, D] by `cos` and `sin` of [B, S, R / 2]";
  let description = [{
    A pair (a, b) becomes (a cos - b sin, a sin + b cos). Its elements are `adjacent`, or else lie
    R / 2 apart.
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$cos, Graph_TensorType:$sin,
                       UnitAttr:$adjacent);
}

def Graph_AppendOp : Graph_TensorOp<"append"> {
  let summary = "writes `rows` of [B, H, S, D] into `past` of [B, H, P, D], from row offset[b] on";
  let description = [{
    The result has at least P rows; those that neither operand fills are zero. An offset that does
    not leave room for all S rows fails the run.
  }];
  let arguments = (ins Graph_TensorType:$past, Graph_TensorType:$rows, Graph_TensorType:$offset);
}

def Graph_AttentionOp : Graph_TensorOp<"attention", "", [AttrSizedOperandSegments]> {
  let summary = "softmax attention over dense keys and values";
  let description = [{
    Queries are [B, H, Q, D], keys [B, G, K, D], values [B, G, K, E] and the result [B, H, Q, E].
    Head h reads KV head h / (H / G). Query i stands at position offset[b] + i, or at i, and key k
    at k. Keys from key_length[b] on are hidden whatever the mask says. Both are i64 of shape [B].

    `visible` is the mask's `tensor` term, and `bias` is added after the `score` changes. Both are
    [B, H, Q, K], usually as a `graph.broadcast`, which costs nothing. Of biases only -inf hides a
    key. `sinks[h]` is one more logit in the denominator. A row that sees no key gives zeros, or
    if the op is `bare`, NaN as a softmax does. The mask has no `spans` term, and the score no
    ALiBi.

    Where the mask or the bias stands for a finite fill, `score_range` has the lowest and the
    highest score, before the bias, for which the two agree. A visible score outside it fails the
    run.
  }];
  let arguments = (ins Graph_TensorType:$queries, Graph_TensorType:$keys, Graph_TensorType:$values,
                       Optional<Graph_TensorType>:$offset, Optional<Graph_TensorType>:$key_length,
                       Optional<Graph_TensorType>:$visible, Optional<Graph_TensorType>:$bias,
                       Optional<Graph_TensorType>:$sinks, Llm_MaskAttr:$mask, Llm_ScoreAttr:$score,
                       UnitAttr:$bare, OptionalAttr<DenseF32ArrayAttr>:$score_range);
  let assemblyFormat = [{
    $queries `,` $keys `,` $values `mask` `(` qualified($mask) `)` `score` `(` qualified($score) `)`
    oilist(`offset` `(` $offset `)` | `key_length` `(` $key_length `)` | `visible` `(` $visible `)`
           | `bias` `(` $bias `)` | `sinks` `(` $sinks `)`)
    attr-dict `:` functional-type(operands, results)
  }];
}

#endif
