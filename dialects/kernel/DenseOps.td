// The ops with which a plain graph's kernels compute single elements of dense tensors.
//
// Scalars are f32, i1, i32, i64 or ui64, whatever narrower type a buffer has. Indices are i32.
#ifndef INGOT_KERNEL_DENSE_OPS_TD
#define INGOT_KERNEL_DENSE_OPS_TD

include "dialects/kernel/ProgramOps.td"

def Kernel_Scalar : AnyTypeOf<[F32, I1, I32, I64, UI64]>;

// One call of the device library's function of the same name. Its template arguments are `element`
// and `sizes`, and its arguments the regions and then the operands. `hooks` has the number of
// arguments of each region.
class Kernel_DenseOp<string mnemonic, dag inputs, dag outputs, list<int> hooks = []>
    : Kernel_Op<mnemonic> {
  let arguments = !con(inputs, (ins OptionalAttr<TypeAttr>:$element,
                                    OptionalAttr<DenseI64ArrayAttr>:$sizes));
  let results = outputs;
  let regions = (region VariadicRegion<SizedRegion<1>>:$hooks);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$results, "::mlir::ValueRange":$inputs), [{
    $_state.addTypes(results);
    $_state.addOperands(inputs);
    for (int hook = 0; hook < }] # !size(hooks) # [{; ++hook)
      $_state.addRegion();
  }]>];
  let assemblyFormat = "`(` operands `)` attr-dict `:` functional-type(operands, results) $hooks";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyHooks(*this, {}] #
        !interleave(hooks, ", ") # [{}); }
  }];
}

def Kernel_ScalarOp : Kernel_Op<"scalar"> {
  let summary = "a function of `graph.map` whose result is stored as `element`";
  let arguments = (ins StrAttr:$function, Variadic<Kernel_Scalar>:$inputs, TypeAttr:$element);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
}

def Kernel_ReadOp : Kernel_DenseOp<"read", (ins Kernel_BufferType:$buffer, I32:$index),
                                   (outs Kernel_Scalar:$result)> {
  let summary = "one element of a buffer";
}

def Kernel_WriteOp : Kernel_DenseOp<"write", (ins Kernel_BufferType:$buffer, I32:$index,
                                                  Kernel_Scalar:$value), (outs)> {
  let summary = "stores one element of a buffer";
}

def Kernel_CheckIndexOp : Kernel_DenseOp<"check_index",
    (ins Kernel_BufferType:$faults, I32:$fault, I64:$index, I32:$size), (outs I32:$result)> {
  let summary = "the index if it is from 0 to size - 1; otherwise 0, with `fault` reported";
}

def Kernel_ChooseOp : Kernel_DenseOp<"choose", (ins I1:$condition), (outs Kernel_Scalar:$result),
                                     [0, 0]> {
  let summary = "runs only the first region or only the second";
}

def Kernel_EachRowOp : Kernel_DenseOp<"each_row", (ins I32:$rows), (outs), [1]> {
  let summary = "runs its region for each row; `sizes` are the threads of a row and of a workgroup";
}

def Kernel_EachColumnOp : Kernel_DenseOp<"each_column", (ins I32:$columns), (outs), [1]> {
  let summary = "shares out a row's columns among its `sizes` threads";
}

def Kernel_ReduceRowOp : Kernel_DenseOp<"reduce_row", (ins I32:$columns, Kernel_Scalar:$identity),
                                        (outs Kernel_Scalar:$result), [1, 2]> {
  let summary = "combines the first region's value for each column by the second region";
}

def Kernel_ScanRowOp : Kernel_DenseOp<"scan_row", (ins I32:$columns), (outs), [1, 2]> {
  let summary = "gives the second region each column, and the sum of the first region up to it";
}

def Kernel_GenerateOp : Kernel_DenseOp<"generate", (ins Kernel_StripType:$layout),
                                       (outs Kernel_TileType:$result), [2]> {
  let summary = "a tile with its region's value for each (row, column)";
}

def Kernel_ConsumeOp : Kernel_DenseOp<"consume", (ins Kernel_TileType:$tile), (outs), [3]> {
  let summary = "runs its region for each (row, column, value) of a tile";
}

def Kernel_DenseProductOp : Kernel_DenseOp<"dense_product",
    (ins I32:$rows, I32:$columns, I32:$depth), (outs), [3, 3, 4]> {
  let summary = "multiplies a batch of matrices of `element`";
  let description = [{
    The regions give the left operand at (batch, row, k) and the right one at (batch, k, column),
    and take the result (batch, row, column, value). `sizes` is 1 if the right operand's
    consecutive k lie side by side in memory, and otherwise 0.
  }];
}

def Kernel_DenseAttentionOp : Kernel_DenseOp<"dense_attention",
    (ins I32:$queries, I32:$key_size, I32:$value_size, Kernel_BufferType:$faults, I32:$fault),
    (outs), [3, 3, 3, 2, 2, 4, 1, 4]> {
  let summary = "attention whose products multiply `element`";
  let description = [{
    `sizes` are the elements of a key and of a value that a workgroup holds at once, and 1 if a
    query that sees no key gives NaN. An operand beyond f16's range reports `fault`. Each region
    starts with a head, counted over the whole batch. They give: a query's, a key's and a value's
    element at (position, column); the first key that a query may see, and the one after the last;
    the score of (query, key, product); and the sink. The last takes (query, column, result).
  }];
}

#endif
