// The ops of the `kernel` dialect that make up a launch program.
#ifndef INGOT_KERNEL_PROGRAM_OPS_TD
#define INGOT_KERNEL_PROGRAM_OPS_TD

include "dialects/kernel/KernelBase.td"
include "dialects/size/Dim.td"
include "mlir/IR/SymbolInterfaces.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;
class Kernel_DeclarationOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, !listconcat(traits, [HasParent<"EntryPointOp">])>;
class Kernel_StepOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, !listconcat(traits, [HasParent<"VariantOp">])>;

def Kernel_AttentionNoteAttr : Kernel_Attr<"AttentionNote", "attention_note"> {
  let summary = "what `ingot inspect` says of one attention of a graph";
  let parameters = (ins StringRefParameter<>:$node, StringRefParameter<>:$mask,
                        StringRefParameter<>:$score);
}

def Kernel_EntryPointOp : Kernel_Op<"entry_point", [IsolatedFromAbove, SingleBlock, NoTerminator,
                                                    HasParent<"::mlir::ModuleOp">]> {
  let summary = "what a caller can run on the GPU `rank`: its buffers, and then its variants";
  let description = [{
    Every size within is an expression over `dimensions`. A run takes the first variant whose limits
    hold, or else the last.
  }];
  let arguments = (ins StrAttr:$name, DefaultValuedAttr<I64Attr, "0">:$rank, Size_DimsAttr:$dimensions,
      OptionalAttr<TypedArrayAttrBase<Kernel_AttentionNoteAttr, "notes on attentions">>:$attentions);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name (`rank` `(` $rank^ `)`)? `dimensions` `` custom<Sizes>($dimensions) attr-dict-with-keyword
    $region
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether its outputs have shapes. Its dimensions then come from the shapes of its inputs, and
    /// a run may be refused or report a fault. Otherwise the caller gives the dimensions by name.
    bool takesTensors();
  }];
}

class Kernel_BufferDeclarationOp<string mnemonic> : Kernel_DeclarationOp<mnemonic> {
  let arguments = (ins StrAttr:$name, Size_DimAttr:$bytes, OptionalAttr<Size_DimsAttr>:$shape);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $name `bytes` `` custom<Size>($bytes) (`shape` `` custom<Sizes>($shape)^)? attr-dict `:`
    type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_InputOp : Kernel_BufferDeclarationOp<"input"> {
  let summary = "memory that the caller fills and binds by name; kernels may also write to it";
}

def Kernel_OutputOp : Kernel_BufferDeclarationOp<"output"> {
  let summary = "memory that the caller binds by name, and reads after a run";
}

def Kernel_RequireOp : Kernel_DeclarationOp<"require"> {
  let summary = "refuses a run for which `condition` is negative";
  let description = "Each `{}` in the message stands for the next of `shown`.";
  let arguments = (ins Size_DimAttr:$condition, StrAttr:$message, Size_DimsAttr:$shown);
  let assemblyFormat = "`` custom<Size>($condition) $message custom<Sizes>($shown) attr-dict";
}

def Kernel_VariantOp : Kernel_DeclarationOp<"variant", [
    SingleBlock, NoTerminator, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "the launches of a run whose dimensions are within `limits`";
  let description = [{
    `phase` is what statistics count the run as. Memory planning sets `arenas`: the bytes of each of
    the parts of the scratch memory, which lie end to end.

    No step may write a weight, or read scratch memory that no earlier step writes.
  }];
  let arguments = (ins StrAttr:$name, DictionaryAttr:$limits, OptionalAttr<StrAttr>:$phase,
                       OptionalAttr<Size_DimsAttr>:$arenas);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name `limits` $limits (`phase` $phase^)? (`arenas` `` custom<Sizes>($arenas)^)?
    attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// `size` where each dimension is at its limit, if that makes it a number.
    std::optional<int64_t> atLimits(DimAttr size);
  }];
}

def Kernel_SizeOp : Kernel_StepOp<"size", [Pure]> {
  let summary = "an integer that the runtime computes, and that must fit 32 bits";
  let arguments = (ins Size_DimAttr:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "`` custom<Size>($value) attr-dict";
}

def Kernel_ViewOp : Kernel_StepOp<"view", [Pure]> {
  let summary = "what starts `offset` bytes into an input, an output or a weight";
  let arguments = (ins AnyType:$buffer, Size_DimAttr:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `at` `` custom<Size>($offset) attr-dict `:` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_WeightOp : Kernel_StepOp<"weight", [Pure]> {
  let summary = "a weight of the model, as a tiled matrix or as dense f32";
  let description = "A `constant` is a `graph.weight`, which keeps the type that it has.";
  let arguments = (ins StrAttr:$name, UnitAttr:$constant);
  let results = (outs AnyTypeOf<[Kernel_MatrixType, Kernel_BufferType]>:$result);
  let assemblyFormat = "$name (`constant` $constant^)? attr-dict `:` type($result)";
}

def Kernel_TableOp : Kernel_StepOp<"table", [Pure]> {
  let summary = "numbers that the compiler computed, stored with the weights";
  let arguments = (ins StrAttr:$name, AnyAttrOf<[DenseI32ArrayAttr, DenseF32ArrayAttr]>:$values);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$name `(` $values `)` attr-dict `:` qualified(type($result))";
}

def Kernel_ScratchOp : Kernel_StepOp<"scratch"> {
  let summary = "memory that lasts from its first use to its last";
  let description = "Memory planning puts it `offset` bytes into one of its variant's arenas.";
  let arguments = (ins Size_DimAttr:$bytes, OptionalAttr<Size_DimAttr>:$offset,
                       DefaultValuedAttr<I64Attr, "0">:$arena);
  let results = (outs Res<AnyType, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    `bytes` `` custom<Size>($bytes) (`at` `` custom<Size>($offset)^)? (`arena` `(` $arena^ `)`)?
    attr-dict `:` type($result)
  }];
}

def Kernel_FaultOp : Kernel_StepOp<"fault", [Pure]> {
  let summary = "the number by which a kernel makes the run fail with `message`";
  let description = "Each `{}` in the message stands for the next of `shown`.";
  let arguments = (ins StrAttr:$message, Size_DimsAttr:$shown);
  let results = (outs I32:$result);
  let assemblyFormat = "$message custom<Sizes>($shown) attr-dict";
}

def Kernel_FaultWordOp : Kernel_StepOp<"fault_word", [Pure]> {
  let summary = "the i32 to which a kernel writes a fault's number";
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Kernel_LaunchOp : Kernel_StepOp<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>,
                                               DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "runs a kernel on a `grid` of workgroups in x, y and z";
  let description = [{
    `multiply_adds` are those of its linear layers, without padding. They are done in `int8`, or else
    in a 16-bit float type.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Size_DimsAttr:$grid, Variadic<AnyType>:$arguments,
                       OptionalAttr<Size_DimAttr>:$multiply_adds, UnitAttr:$int8);
  let assemblyFormat = [{
    $kernel `grid` `` custom<Sizes>($grid) ` ` `(` $arguments `)`
    (`multiply_adds` `` custom<Size>($multiply_adds)^)? (`int8` $int8^)? attr-dict `:` type($arguments)
  }];
  let hasVerifier = 1;
}

def Kernel_TransferOp : Kernel_StepOp<"transfer", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "exchanges `bytes` with other ranks";
  let description = [{
    A collective has a source and a destination; that of an all-gather takes one rank's bytes after
    another's. A send or a receive has one buffer.
  }];
  let arguments = (ins Kernel_Transfer:$kind, Size_DimAttr:$bytes, Variadic<Kernel_BufferType>:$buffers);
  let assemblyFormat = "$kind `bytes` `` custom<Size>($bytes) $buffers attr-dict `:` type($buffers)";
  let hasVerifier = 1;
}

// It counts as writing what it shows the host, so that it is never dropped.
def Kernel_CheckpointOp : Kernel_StepOp<"checkpoint", [MemoryEffects<[MemWrite]>]> {
  let summary = "a place at which a self-test may read `width` floats for each token";
  let description = "A benchmark that has no weights finds routes and their lists by one too.";
  let arguments = (ins StrAttr:$name,
                       Kernel_Read<AnyTypeOf<[Kernel_BufferType, Kernel_RoutesType,
                                              Kernel_SlotListsType]>>:$buffer,
                       I64Attr:$width);
  let assemblyFormat = "$name $buffer `width` `(` $width `)` attr-dict `:` qualified(type($buffer))";
}

#endif
