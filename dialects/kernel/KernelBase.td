// The `kernel` dialect with its attributes and types.
#ifndef INGOT_KERNEL_BASE_TD
#define INGOT_KERNEL_BASE_TD

include "dialects/kernel/DeviceOp.td"
include "mlir/IR/EnumAttr.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::ingot::kernel";
  let summary = "What was decided for one GPU: its kernels, and the programs that launch them";
  let dependentDialects = ["::ingot::SizeDialect", "::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let discardableAttrs = (ins "TargetAttr":$target);
}

class Kernel_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::ingot::kernel";
}

def Kernel_Role : Kernel_Enum<"Role", "what a kernel is for", [
  I32EnumAttrCase<"Attention", 0, "attention">, I32EnumAttrCase<"Linear", 1, "linear">,
  I32EnumAttrCase<"Other", 2, "other">]>;

def Kernel_Transfer : Kernel_Enum<"Transfer", "an exchange with other ranks", [
  I32EnumAttrCase<"AllReduce", 1, "all_reduce">, I32EnumAttrCase<"AllGather", 2, "all_gather">,
  I32EnumAttrCase<"Send", 3, "send">, I32EnumAttrCase<"Receive", 4, "receive">]>;

class Kernel_Attr<string name, string attrMnemonic> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_Count : DefaultValuedParameter<"int64_t", "1">;
def Kernel_Switch : DefaultValuedParameter<"bool", "false">;

def Kernel_TargetAttr : Kernel_Attr<"Target", "target"> {
  let summary = "the limits against which a module's kernels are verified";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$waveSize, "int64_t":$ldsBytes);
}

def Kernel_AttentionShapeAttr : Kernel_Attr<"AttentionShape", "attention_shape"> {
  let summary = "how attention is divided among waves and workgroups";
  let description = [{
    `splits` workgroups for each KV head fill the GPU. A split is worth having if it gets
    `splitPages` pages. These two decide the grid of a paged attention, and not its code.
  }];
  let parameters = (ins "int64_t":$queryWaves, "int64_t":$dimWaves, "int64_t":$keySlice,
                        "int64_t":$valueSlice, "int64_t":$splits, "bool":$sharedTile,
                        Kernel_Count:$splitPages,
                        Kernel_Switch:$byteScores);
  let extraClassDeclaration = [{
    int64_t getWaves() const { return getQueryWaves() * getDimWaves(); }
    int64_t getKeyDim() const { return getDimWaves() * getKeySlice(); }
    int64_t getValueDim() const { return getDimWaves() * getValueSlice(); }
    int64_t getQueries() const;
    int64_t getLdsBytes(bool inFloats) const;
  }];
}

class Kernel_Type<string name, string typeMnemonic> : TypeDef<Kernel_Dialect, name> {
  let mnemonic = typeMnemonic;
}

// A type that a header of codegen/device defines.
class Kernel_DeviceType<string name, string typeMnemonic, string header>
    : Kernel_DeviceTypeDef<Kernel_Dialect, name, "codegen/device/" # header> {
  let mnemonic = typeMnemonic;
}

class Kernel_StructType<string name, string typeMnemonic, string header>
    : Kernel_DeviceType<name, typeMnemonic, header> {
  let assemblyFormat = "`<` struct(params) `>`";
}

// An op that calls a header of codegen/device.
class Kernel_LibraryOp<string mnemonic, string header, list<Trait> traits = []>
    : Kernel_DeviceOp<Kernel_Dialect, mnemonic, "codegen/device/" # header, traits>;

def Kernel_BufferType : Kernel_DeviceType<"Buffer", "buffer", "Floats.h"> {
  let summary = "dense elements in global memory";
  let description = "Through a `shared` buffer, the workgroups of one launch hand results on.";
  let parameters = (ins "::mlir::Type":$element, Kernel_Switch:$shared);
  let builders = [TypeBuilder<(ins "::mlir::Type":$element), [{
    return $_get($_ctxt, element, false);
  }]>];
  let assemblyFormat = "`<` $element (`,` `shared` `=` $shared^)? `>`";
  let passedAs = "getShared() ? Passing::Shared : Passing::Restricted";
  let spelling = "deviceType(getElement())";
}

def Kernel_TokenRowsType : Kernel_DeviceType<"TokenRows", "token_rows", "Strip.h"> {
  let summary = "each row's token, position, page table and span";
  let deviceName = "TokenRow";
}

def Kernel_MatrixType : Kernel_DeviceType<"Matrix", "matrix", "Weights.h"> {
  let summary = "a weight in the tiled layout; with three axes, a stack of such matrices";
  let description = [{
    A `scaled` matrix is stored times a power of two, so that f16 holds its weights whatever their
    size. Products and lookups undo that.
  }];
  let parameters = (ins "::ingot::llm::StoredType":$weight,
                        DefaultValuedParameter<"bool", "false">:$scaled);
  let builders = [TypeBuilder<(ins "::ingot::llm::StoredType":$weight), [{
    return $_get($_ctxt, weight, false);
  }]>];
  let assemblyFormat = "`<` qualified($weight) (`,` `scaled` `=` $scaled^)? `>`";
  let spelling = [{
    getWeight().getShape().size() == 2 ? getMatrixSpelling()
                                       : instance("MatrixStack", {getMatrixSpelling()})
  }];
  let extraClassDeclaration = [{
    /// That of one matrix, even in a stack.
    std::string getMatrixSpelling() const;
  }];
}

def Kernel_ActivationsType : Kernel_StructType<"Activations", "activations", "Activations.h"> {
  let summary = "rows rounded to the type that a linear layer multiplies";
  let description = [{
    `group` elements share a scale; with 0, the whole row does. The products of a `normed` row have
    yet to be divided by its root mean square.
  }];
  let parameters = (ins "::mlir::Type":$element, "int64_t":$width,
                        DefaultValuedParameter<"int64_t", "32">:$group,
                        DefaultValuedParameter<"bool", "false">:$normed);
  let builders = [TypeBuilder<(ins "::mlir::Type":$element, "int64_t":$width), [{
    return $_get($_ctxt, element, width, element.isInteger() ? 32 : 0, false);
  }]>];
  let templateArguments = "getElement(), getWidth(), getGroup(), getNormed()";
  let sizeChecks = [{
    fmt::format("sizeof({}) == {}", getSpelling(), getRowBytes())
  }];
  let extraClassDeclaration = [{
    /// The width with its padding.
    int64_t getSize() const;
    int64_t getElementBytes() const;
    int64_t getRowBytes() const;
    /// What a mat-vec's copy of a row takes.
    int64_t getLdsBytes() const;
  }];
}

def Kernel_PoolType : Kernel_DeviceType<"Pool", "pool", "PagedCache.h"> {
  let summary = "one layer's pages";
  let parameters = (ins "::ingot::llm::CacheType":$cache, "int64_t":$pagesPerSequence);
  let assemblyFormat = "`<` qualified($cache) `,` $pagesPerSequence `>`";
  let deviceName = "PagedCache";
  let passing = "Shared";
  let templateArguments = [{
    instance("cache::" + stringifyEnum(getCache().getK()).upper()),
    instance("cache::" + stringifyEnum(getCache().getV()).upper()),
    getCache().getHeads(), getCache().getDim(), getPagesPerSequence()
  }];
  let sizeChecks = [{
    fmt::format("{}::pageBytes == {}", getSpelling(), getCache().getPageBytes())
  }];
}

def Kernel_SplitType : Kernel_StructType<"Split", "split", "Splits.h"> {
  let summary = "one of the workgroups that share the keys of a tile of `queries`";
  let description = [{
    `sharing` query heads have one KV head. A query sees about `pages` pages at most. With `oneToken`,
    every row of the step is a sequence.
  }];
  let parameters = (ins "int64_t":$keyHeads, "int64_t":$sharing, "int64_t":$queries,
                        "int64_t":$pages, "bool":$oneToken);
  let passing = "ByValue";
  let templateArguments = "getKeyHeads(), getSharing(), getQueries(), getPages(), getOneToken()";
  let extraClassDeclaration = [{
    /// The most queries that a tile really has.
    int64_t getRows() const {
      return getOneToken() ? std::min(getSharing(), getQueries()) : getQueries();
    }
  }];
}

def Kernel_PartialsType : Kernel_StructType<"Partials", "partials", "Splits.h"> {
  let summary = "for each split of an attention, the results and softmax states of its queries";
  let parameters = (ins "int64_t":$rows, "int64_t":$dim);
  let passing = "Shared";
  let templateArguments = "getRows(), getDim()";
  let sizeChecks = [{
    fmt::format("sizeof({}) == {}", getSpelling(), getSplitBytes())
  }];
  let extraClassDeclaration = [{
    int64_t getSplitBytes() const;
  }];
}

def Kernel_RoutesType : Kernel_StructType<"Routes", "routes", "Routing.h"> {
  let summary = "each slot's expert and weight";
  let description = "A rank that has only `held` experts, from `first` on, leaves other slots out.";
  let parameters = (ins "int64_t":$experts, "int64_t":$choices, "bool":$normalized,
                        DefaultValuedParameter<"int64_t", "0">:$first,
                        DefaultValuedParameter<"int64_t", "0">:$held);
  let deviceName = "Route";
  let passing = "Shared";
  let templateArguments = [{
    getExperts(), getChoices(), getNormalized(), getFirst(),
    getHeld() == 0 ? getExperts() : getHeld()
  }];
  let sizeChecks = [{
    fmt::format("{} * sizeof({}) == {}", getChoices(), getSpelling(), getRowBytes())
  }];
  let extraClassDeclaration = [{
    int64_t getRowBytes() const { return getChoices() * (sizeof(int32_t) + sizeof(float)); }
  }];
}

def Kernel_SlotListsType : Kernel_StructType<"SlotLists", "slot_lists", "SlotLists.h"> {
  let summary = "each expert's slots, and their number";
  let parameters = (ins "int64_t":$experts, "int64_t":$choices);
  let templateArguments = "getExperts(), getChoices()";
  let sizeChecks = [{
    fmt::format("{}::bytesPerToken == {}", getSpelling(), getRowBytes())
  }];
  let extraClassDeclaration = [{
    int64_t getRowBytes() const { return getExperts() * 2 * sizeof(int32_t); }
  }];
}

def Kernel_StripType : Kernel_StructType<"Strip", "strip", "Strip.h"> {
  let summary = "a row or a head, spread over consecutive threads";
  let parameters = (ins "int64_t":$heads, "int64_t":$width, "int64_t":$threads, "int64_t":$run);
  let passing = "ByValue";
  let templateArguments = "getHeads(), getWidth(), getThreads(), getRun()";
}

def Kernel_MatVecType : Kernel_StructType<"MatVec", "matvec", "MatVec.h"> {
  let summary = "a workgroup's outputs of a mat-vec";
  let parameters = (ins "int64_t":$width, "int64_t":$firstGroup, "int64_t":$waves, "int64_t":$rows,
                        Kernel_Switch:$nonTemporal);
  let deviceName = "MatVecLayout";
  let passing = "ByValue";
  let templateArguments = "getWidth(), getFirstGroup(), getWaves(), getRows(), getNonTemporal()";
  let extraClassDeclaration = [{
    int64_t getGroups() const;
  }];
}

def Kernel_MatMulType : Kernel_StructType<"MatMul", "matmul", "MatMulEpilogue.h"> {
  let summary = "a workgroup's tokens and outputs of a matmul";
  let parameters = (ins "int64_t":$width, "int64_t":$firstGroup, "int64_t":$waves, "int64_t":$tiles,
                        "int64_t":$tokenTiles, "int64_t":$step, Kernel_Count:$splits);
  let deviceName = "MatMulLayout";
  let passing = "ByValue";
  let templateArguments = [{
    getWidth(), getFirstGroup(), getWaves(), getTiles(), getTokenTiles(), getStep(), getSplits()
  }];
  let extraClassDeclaration = [{
    int64_t getGroups() const;
    int64_t getTokens() const;
    int64_t getLdsBytes(ActivationsType activations) const;
  }];
}

def Kernel_ThinType : Kernel_StructType<"Thin", "thin", "ThinMatMul.h"> {
  let summary = "a few tokens and 32 outputs of a matmul whose waves share out the inputs";
  let parameters = (ins "int64_t":$width, "int64_t":$firstGroup, "int64_t":$waves,
                        "int64_t":$tokenTiles, "int64_t":$step, Kernel_Switch:$loadsAhead,
                        Kernel_Count:$parts);
  let deviceName = "ThinLayout";
  let passing = "ByValue";
  let templateArguments = [{
    getWidth(), getFirstGroup(), getWaves(), getTokenTiles(), getStep(), getLoadsAhead(), getParts()
  }];
  let extraClassDeclaration = [{
    int64_t getGroups() const;
    int64_t getTokens() const;
    int64_t getLdsBytes(ActivationsType activations) const;
  }];
}

def Kernel_TileType : Kernel_Type<"Tile", "tile"> {
  let summary = "elements in registers, arranged by a layout";
  let parameters = (ins "::mlir::Type":$layout, "::mlir::Type":$element);
  let assemblyFormat = "`<` $layout `,` $element `>`";
}

def Kernel_ProductLayout : AnyTypeOf<[Kernel_MatVecType, Kernel_MatMulType, Kernel_ThinType]>;
def Kernel_Layout : AnyTypeOf<[Kernel_StripType, Kernel_MatVecType, Kernel_MatMulType, Kernel_ThinType]>;

#endif
