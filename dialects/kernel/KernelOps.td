// The ops of the `kernel` dialect that make up a kernel. ProgramOps.td has those that launch it.
#ifndef INGOT_KERNEL_OPS_TD
#define INGOT_KERNEL_OPS_TD

include "dialects/kernel/Configs.td"
include "dialects/kernel/DenseOps.td"
include "dialects/kernel/ProgramOps.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Kernel_FuncOp : Kernel_Op<"func", [
    Symbol, IsolatedFromAbove, SingleBlock, NoTerminator, HasParent<"::mlir::ModuleOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "a kernel, whose parameters are its block's arguments";
  let arguments = (ins SymbolNameAttr:$sym_name, Kernel_Role:$role, I64Attr:$threads);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name $role `threads` `(` $threads `)` attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// What its ops declare, leaving out the few words of a workgroup's reductions.
    int64_t getLdsBytes();
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator]> {
  let summary = "gives a region's results";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

class Kernel_CallOp<string mnemonic, string header, list<Trait> traits = []>
    : Kernel_LibraryOp<mnemonic, header, traits> {
  let hasVerifier = 1;
}

def Kernel_PlaceOp : Kernel_CallOp<"place", "Tile.h", [Pure]> {
  let summary = "this thread's part of a grid over `rows` rows; with no count, of one row for each y";
  let arguments = (ins Optional<I32>:$rows);
  let results = (outs Kernel_Layout:$result);
  let hasEmitter = 1;
  let describedAs = "{}";
}

def Kernel_SegmentOp
    : Kernel_LibraryOp<"segment", "Tile.h", [RecursiveMemoryEffects, SingleBlock, NoTerminator]> {
  let summary = "runs its region in the workgroups that a layout covers";
  let arguments = (ins Kernel_ProductLayout:$layout);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$layout attr-dict `:` type($layout) $region";
  let hooks = [Kernel_Hook<"body">];
  let hasEmitter = 1;
  let describedAs = "{}";
}

def Kernel_LoadOp : Kernel_CallOp<"load", "Tile.h"> {
  let summary = "the layout's elements of a tensor";
  let arguments = (ins Kernel_Layout:$layout, Kernel_Read<Kernel_BufferType>:$buffer);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_BroadcastOp : Kernel_CallOp<"broadcast", "Tile.h"> {
  let summary = "the layout's columns of a vector";
  let arguments = (ins Kernel_Layout:$layout, Kernel_Read<Kernel_BufferType>:$buffer);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_BroadcastHeadsOp : Kernel_CallOp<"broadcast_heads", "Strip.h"> {
  let summary = "the strip's head of a matrix with a row for each head";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_BufferType>:$buffer);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_SliceOp : Kernel_CallOp<"slice", "Tile.h"> {
  let summary = "llm.slice of a tensor with rows of `width`";
  let description = [{
    The offset is in memory, so that slices at different places share a kernel. It, `stride` and
    `width` are multiples of `alignment`.
  }];
  let arguments = (ins Kernel_Layout:$layout, Kernel_Read<Kernel_BufferType>:$buffer,
                       Kernel_Read<Kernel_BufferType>:$offset, I64Attr:$width, I64Attr:$heads,
                       I64Attr:$stride, I64Attr:$alignment);
  let results = (outs Kernel_TileType:$result);
  let templateArguments = "getWidth(), getHeads(), getStride(), getAlignment()";
}

def Kernel_GatherOp : Kernel_CallOp<"gather", "Strip.h"> {
  let summary = "the row of a tensor that `rows` names";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_BufferType>:$buffer,
                       Kernel_Read<Kernel_BufferType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_EmbedOp : Kernel_CallOp<"embed", "Weights.h"> {
  let summary = "the table's row for the strip's token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_MatrixType>:$table,
                       Kernel_Read<Kernel_TokenRowsType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_EmbedPositionOp : Kernel_CallOp<"embed_position", "Strip.h"> {
  let summary = "the table's row for the position of the strip's token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_MatrixType>:$table,
                       Kernel_Read<Kernel_TokenRowsType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_EmbedShareOp : Kernel_CallOp<"embed_share", "Shares.h"> {
  let summary = "llm.embedding_share for the strip's token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_MatrixType>:$table,
                       Kernel_Read<Kernel_TokenRowsType>:$rows, I64Attr:$first);
  let results = (outs Kernel_TileType:$result);
  let templateArguments = "getFirst(), getTable().getType().getWeight().getShape().front()";
}

def Kernel_ImageRowsOp
    : Kernel_CallOp<"image_rows", "Strip.h", [AllTypesMatch<["input", "result"]>]> {
  let summary = "llm.image_rows for the strip's token";
  let arguments = (ins Kernel_TileType:$input, Kernel_Read<Kernel_BufferType>:$images,
                       Kernel_Read<Kernel_TokenRowsType>:$rows);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_RecallOp : Kernel_LibraryOp<"recall", "Remembered.h"> {
  let summary = "llm.recall for the strip's token";
  let arguments = (ins Kernel_StripType:$layout, Kernel_Read<Kernel_BufferType>:$remembered,
                       Kernel_Read<Kernel_TokenRowsType>:$rows,
                       Kernel_Read<Optional<Kernel_BufferType>>:$input);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_RememberOp : Kernel_LibraryOp<"remember", "Remembered.h"> {
  let summary = "llm.remember for the strip's token, in a step of `tokens`";
  let arguments = (ins Kernel_TileType:$input, Kernel_Write<Kernel_BufferType>:$remembered,
                       Kernel_Read<Kernel_TokenRowsType>:$rows, I32:$tokens, UnitAttr:$again);
  let templateArguments = "getAgain()";
}

def Kernel_JoinSharesOp : Kernel_CallOp<"join_shares", "Shares.h"> {
  let summary = "puts what an all-gather has left, rank after rank, side by side in rows";
  let description = "The grid has rows in x, and one column for each thread in y.";
  let arguments = (ins Kernel_Write<Kernel_BufferType>:$joined,
                       Kernel_Read<Kernel_BufferType>:$shares, I32:$rows,
                       DenseI32ArrayAttr:$widths);
  let hasVerifier = 0;
  let templateArguments = "threadsOf(*this), *llvm::max_element(getWidths()), getWidths()";
}

include "dialects/kernel/GatherOps.td"
include "dialects/kernel/SamplingOps.td"

def Kernel_ElementOp : Kernel_CallOp<"element", "Tile.h"> {
  let summary = "one element of a tensor, with any float widened to f32";
  let arguments = (ins Kernel_Read<Kernel_BufferType>:$buffer, I32:$row, I32:$column,
                       I64Attr:$width);
  let results = (outs AnyTypeOf<[I1, F32]>:$result);
  let hasVerifier = 0;
  let templateArguments = "getWidth()";
}

def Kernel_StoreOp : Kernel_CallOp<"store", "Tile.h"> {
  let summary = "writes a tile to its place in a tensor";
  let arguments = (ins Kernel_TileType:$tile, Kernel_Write<Kernel_BufferType>:$buffer);
}

def Kernel_StoreOnceOp : Kernel_CallOp<"store_once", "Strip.h"> {
  let summary = "writes a strip that all workgroups along x compute alike, from the first of them";
  let arguments = (ins Kernel_TileType:$tile, Kernel_Write<Kernel_BufferType>:$buffer);
}

def Kernel_MapOp
    : Kernel_LibraryOp<"map", "Tile.h", [RecursiveMemoryEffects, IsolatedFromAbove, SingleBlock]> {
  let summary = "applies a scalar region to each element of tiles of one layout";
  let arguments = (ins Variadic<Kernel_TileType>:$inputs);
  let results = (outs Kernel_TileType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $region";
  let hasVerifier = 1;
  let hooks = [Kernel_Hook<"element", ["x"]>];
  let hasEmitter = 1;
  let describedAs = "listScalarOps()";
  let extraClassDeclaration = [{
    std::string listScalarOps();
  }];
}

def Kernel_RmsNormOp
    : Kernel_CallOp<"rms_norm", "Strip.h",
                    [Kernel_Synchronizes, AllTypesMatch<["input", "weight", "result"]>]> {
  let summary = "llm.rms_norm along a strip";
  let arguments = (ins Kernel_TileType:$input, Kernel_TileType:$weight, F32:$epsilon);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_SumStripOp
    : Kernel_CallOp<"sum_strip", "Strip.h",
                    [Kernel_Synchronizes, AllTypesMatch<["input", "result"]>]> {
  let summary = "gives every element the sum along a strip";
  let arguments = (ins Kernel_TileType:$input);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_CenterOp
    : Kernel_CallOp<"center", "Strip.h",
                    [Kernel_Synchronizes, AllTypesMatch<["input", "result"]>]> {
  let summary = "subtracts the mean along a strip";
  let arguments = (ins Kernel_TileType:$input);
  let results = (outs Kernel_TileType:$result);
}

def Kernel_HadamardOp
    : Kernel_CallOp<"hadamard", "Strip.h", [NoMemoryEffect, AllTypesMatch<["input", "result"]>]> {
  let summary = "llm.hadamard along a strip";
  let arguments = (ins Kernel_TileType:$input, I64Attr:$size);
  let results = (outs Kernel_TileType:$result);
  let templateArguments = "getSize()";
}

def Kernel_RopeOp : Kernel_CallOp<"rope", "Strip.h", [AllTypesMatch<["input", "result"]>]> {
  let summary = "turns pairs that lie `distance` apart by `steps` * 2^-32 turns a position";
  let arguments = (ins Kernel_TileType:$input, Kernel_TileType:$steps,
                       Kernel_Read<Kernel_TokenRowsType>:$rows, I64Attr:$dims, I64Attr:$distance);
  let results = (outs Kernel_TileType:$result);
  let templateArguments = "getDims(), getDistance()";
}

def Kernel_StoreActivationsOp
    : Kernel_CallOp<"store_activations", "Activations.h", [Kernel_Synchronizes]> {
  let summary = "rounds a tile into global memory, for a later launch";
  let description = "For normed rows, `squares` has each element's share of the mean square.";
  let arguments = (ins Kernel_TileType:$tile, Kernel_Write<Kernel_ActivationsType>:$buffer,
                       Optional<Kernel_TileType>:$squares);
  let builders = [OpBuilder<(ins "::mlir::Value":$tile, "::mlir::Value":$buffer), [{
    build($_builder, $_state, tile, buffer, ::mlir::Value());
  }]>];
}

def Kernel_ShareActivationsOp
    : Kernel_CallOp<"share_activations", "Activations.h", [Kernel_Synchronizes]> {
  let summary = "rounds a row into LDS, for a mat-vec";
  let arguments = (ins Kernel_TileType:$tile);
  let results = (outs Kernel_ActivationsType:$result);
  let templateArguments = "getType()";
  let ldsBytes = "getType().getLdsBytes()";
}

def Kernel_ProductOp : Kernel_CallOp<"product", "Activations.h", [Kernel_Synchronizes]> {
  let summary = "a mat-vec or matmul, as the layout says, with one result for each matrix";
  let arguments = (ins Kernel_ProductLayout:$layout,
                       Kernel_Read<Kernel_ActivationsType>:$activations,
                       Kernel_Read<Variadic<Kernel_MatrixType>>:$matrices);
  let results = (outs Variadic<Kernel_TileType>:$results);
  let hasEmitter = 1;
  let describedAs = [{"product (" + listFormats() + ")"}];
  let ldsBytes = "getStageBytes()";
  let reusesLds = 1;
  let extraClassDeclaration = [{
    int64_t getStageBytes();
    std::string listFormats();
  }];
}

def Kernel_JoinPartsOp : Kernel_CallOp<"join_parts", "ThinMatMul.h", [Kernel_Synchronizes]> {
  let summary = "the sums of a thin matmul's parts, in the last of their workgroups; others end";
  let description = "The counters of `arrivals` start and end as 0.";
  let arguments = (ins Kernel_Update<Kernel_BufferType>:$partials,
                       Kernel_Update<Kernel_BufferType>:$arrivals,
                       Variadic<Kernel_TileType>:$tiles);
  let results = (outs Variadic<Kernel_TileType>:$results);
  let hasEmitter = 1;
  let hasVerifier = 1;
  let describedAs = [{"sum of parts"}];
}

def Kernel_AppendOp : Kernel_CallOp<"append", "PagedCache.h", [AllTypesMatch<["keys", "values"]>]> {
  let summary = "rounds one head's key and value into the token's page, unless `appends` is 0";
  let arguments = (ins Kernel_TileType:$keys, Kernel_TileType:$values,
                       Kernel_Write<Kernel_PoolType>:$pool,
                       Kernel_Read<Kernel_BufferType>:$pageTable,
                       Kernel_Read<Kernel_TokenRowsType>:$rows, Optional<I32>:$appends);
  // A paged source leaves out the rows of padding itself.
  let templateArguments = "::llvm::isa<FuncOp>((*this)->getParentOp())";
}

include "dialects/kernel/AttentionOps.td"
include "dialects/kernel/DeltaNetOps.td"
include "dialects/kernel/ExpertOps.td"

#endif
