// The `graph` dialect with its attributes and types.
#ifndef INGOT_GRAPH_BASE_TD
#define INGOT_GRAPH_BASE_TD

include "dialects/size/Dim.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::ingot::graph";
  let summary = "Any computation on tensors whose sizes are expressions over those of its inputs";
  let description = [{
    A module has one function, `@graph`, whose arguments and results each have a `graph.name`.
    So may the function, to give its entry point another name than `graph`.
    No op broadcasts or converts by itself, and none has a region.
  }];
  let dependentDialects = ["::ingot::SizeDialect", "::ingot::llm::LlmDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

// Each name is a case, spelled in snake case.
class Graph_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(index, !range(cases),
                  I32EnumAttrCase<cases[index][0], index, cases[index][1]>)> {
  let cppNamespace = "::ingot::graph";
}

// Ordered by the number of operands.
def Graph_Function : Graph_Enum<"Function", "scalar function", [
  ["Cast", "cast"], ["Neg", "neg"], ["Abs", "abs"], ["Not", "not"], ["Floor", "floor"],
  ["Ceil", "ceil"], ["Round", "round"], ["Sqrt", "sqrt"], ["Exp", "exp"], ["Log", "log"],
  ["Sin", "sin"], ["Cos", "cos"], ["Tanh", "tanh"], ["Erf", "erf"], ["Sigmoid", "sigmoid"],
  ["Gelu", "gelu"], ["GeluTanh", "gelu_tanh"],
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"], ["Rem", "rem"], ["Mod", "mod"],
  ["Pow", "pow"], ["Max", "max"], ["Min", "min"], ["And", "and"], ["Or", "or"], ["Xor", "xor"],
  ["Equal", "equal"], ["Less", "less"], ["LessEqual", "less_equal"],
  ["Select", "select"]]>;

def Graph_Reduction : Graph_Enum<"Reduction", "reduction", [
  ["Sum", "sum"], ["Mean", "mean"], ["Product", "product"], ["Max", "max"], ["Min", "min"]]>;

def Graph_NormKind : Graph_Enum<"NormKind", "norm", [["Rms", "rms"], ["Layer", "layer"]]>;

def Graph_TensorType : TypeDef<Graph_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "dense elements of i1, a signless or unsigned integer, f16, bf16 or f32";
  let description = "Signless integers are signed. Only the compiler computes with f64.";
  let parameters = (ins ArrayRefParameter<"DimAttr">:$shape, "::mlir::Type":$element);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<DimAttr>":$shape, "::mlir::Type":$element),
                                   [{ return $_get(element.getContext(), shape, element); }]>
  ];
  let extraClassDeclaration = [{
    int64_t getRank() const { return getShape().size(); }
    DimAttr getCount() const;
  }];
  let hasCustomAssemblyFormat = 1;
}

#endif
