// The ops with which a plain graph's kernels compute single elements of dense tensors.
//
// Scalars are f32, i1, i32, i64 or ui64, whatever narrower type a buffer has. Indices are i32.
#ifndef INGOT_KERNEL_DENSE_OPS_TD
#define INGOT_KERNEL_DENSE_OPS_TD

include "dialects/kernel/ProgramOps.td"

def Kernel_Scalar : AnyTypeOf<[F32, I1, I32, I64, UI64]>;

// An op whose template arguments are `element` and `sizes`, with a region for each of its `hooks`.
class Kernel_DenseOp<string mnemonic, string header, dag inputs, dag outputs,
                     list<Trait> traits = []> : Kernel_LibraryOp<mnemonic, header, traits> {
  let arguments = !con(inputs, (ins OptionalAttr<TypeAttr>:$element,
                                    OptionalAttr<DenseI64ArrayAttr>:$sizes));
  let results = outputs;
  let regions = (region VariadicRegion<SizedRegion<1>>:$hooks);
  let templateArguments = "getElement(), getSizes()";
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$results, "::mlir::ValueRange":$inputs), [{
    $_state.addTypes(results);
    $_state.addOperands(inputs);
    for (int hook = 0; hook < }] # !size(hooks) # [{; ++hook)
      $_state.addRegion();
  }]>];
  let assemblyFormat = "`(` operands `)` attr-dict `:` functional-type(operands, results) $hooks";
  let hasVerifier = 1;
  let extraClassDefinition = deviceOpDefinition # [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyHooks(*this); }
  }];
}

def Kernel_ScalarOp : Kernel_LibraryOp<"scalar", "Scalars.h", [NoMemoryEffect]> {
  let summary = "a function of `graph.map` whose result is stored as `element`";
  let arguments = (ins StrAttr:$function, Variadic<Kernel_Scalar>:$inputs, TypeAttr:$element);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
  let hasEmitter = 1;
  let describedAs = [{getType().isF32() ? getFunction().str() : ""}];
}

def Kernel_EndUnlessOp : Kernel_LibraryOp<"end_unless", "Scalars.h", [Kernel_Synchronizes]> {
  let summary = "ends the kernel unless a condition holds, on which all of its threads agree";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Kernel_ReadOp : Kernel_DenseOp<"read", "Scalars.h",
    (ins Kernel_Read<Kernel_BufferType>:$buffer, I32:$index), (outs Kernel_Scalar:$result)> {
  let summary = "one element of a buffer";
}

def Kernel_WriteOp : Kernel_DenseOp<"write", "Scalars.h",
    (ins Kernel_Write<Kernel_BufferType>:$buffer, I32:$index, Kernel_Scalar:$value), (outs)> {
  let summary = "stores one element of a buffer";
}

def Kernel_CheckIndexOp : Kernel_DenseOp<"check_index", "Scalars.h",
    (ins Kernel_Write<Kernel_BufferType>:$faults, I32:$fault, I64:$index, I32:$size),
    (outs I32:$result)> {
  let summary = "the index if it is from 0 to size - 1; otherwise 0, with `fault` reported";
}

def Kernel_ChooseOp : Kernel_DenseOp<"choose", "Scalars.h",
    (ins I1:$condition), (outs Kernel_Scalar:$result), [RecursiveMemoryEffects]> {
  let summary = "runs only the first region or only the second";
  let hooks = [Kernel_Hook<"then">,
               Kernel_Hook<"otherwise">];
}

def Kernel_EachRowOp : Kernel_DenseOp<"each_row", "DenseLoops.h",
    (ins I32:$rows), (outs), [RecursiveMemoryEffects]> {
  let summary = "runs its region for each row; `sizes` are the threads of a row and of a workgroup";
  let hooks = [Kernel_Hook<"row", ["row"]>];
  let describedAs = "{}";
}

def Kernel_EachColumnOp : Kernel_DenseOp<"each_column", "DenseLoops.h",
    (ins I32:$columns), (outs), [RecursiveMemoryEffects]> {
  let summary = "shares out a row's columns among its `sizes` threads";
  let hooks = [Kernel_Hook<"column", ["column"]>];
  let describedAs = "{}";
}

def Kernel_ReduceRowOp : Kernel_DenseOp<"reduce_row", "DenseLoops.h",
    (ins I32:$columns, Kernel_Scalar:$identity),
    (outs Kernel_Scalar:$result), [RecursiveMemoryEffects]> {
  let summary = "combines the first region's value for each column by the second region";
  let hooks = [Kernel_Hook<"term", ["column"]>,
               Kernel_Hook<"combine", ["left", "right"]>];
}

def Kernel_ScanRowOp : Kernel_DenseOp<"scan_row", "DenseLoops.h",
    (ins I32:$columns), (outs), [RecursiveMemoryEffects]> {
  let summary = "gives the second region each column, and the sum of the first region up to it";
  let hooks = [Kernel_Hook<"term", ["column"]>,
               Kernel_Hook<"put", ["column", "sum"]>];
}

def Kernel_GenerateOp : Kernel_DenseOp<"generate", "DenseLoops.h",
    (ins Kernel_StripType:$layout), (outs Kernel_TileType:$result), [RecursiveMemoryEffects]> {
  let summary = "a tile with its region's value for each (row, column)";
  let hooks = [Kernel_Hook<"element", ["row", "column"]>];
  let describedAs = "{}";
}

def Kernel_ConsumeOp : Kernel_DenseOp<"consume", "DenseLoops.h",
    (ins Kernel_TileType:$tile), (outs), [RecursiveMemoryEffects]> {
  let summary = "runs its region for each (row, column, value) of a tile";
  let hooks = [Kernel_Hook<"put", ["row", "column", "value"]>];
  let describedAs = "{}";
}

def Kernel_DenseProductOp : Kernel_DenseOp<"dense_product", "DenseProduct.h",
    (ins I32:$rows, I32:$columns, I32:$depth),
    (outs), [Kernel_Synchronizes, RecursiveMemoryEffects]> {
  let summary = "multiplies a batch of matrices of `element`";
  let description = [{
    The regions give the left operand at (batch, row, k) and the right one at (batch, k, column),
    and take the result (batch, row, column, value). `sizes` is 1 if the right operand's
    consecutive k lie side by side in memory, and otherwise 0.
  }];
  let hooks = [Kernel_Hook<"left", ["batch", "row", "k"]>,
               Kernel_Hook<"right", ["batch", "k", "column"]>,
               Kernel_Hook<"put", ["batch", "row", "column", "value"]>];
}

#endif
