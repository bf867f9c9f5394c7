// What passes ask of a decoder's ops, in this dialect or another. How an op is sharded, interpreted
// and lowered is asked by interfaces of the layers that do so.
#ifndef INGOT_LLM_INTERFACES_TD
#define INGOT_LLM_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Llm_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::ingot::llm";
}

class Llm_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::ingot::llm";
}

// Each op says how it fuses by one of the next four.

def Llm_RowOpInterface : Llm_Interface<"RowOpInterface"> {
  let description = "An op that any kernel can compute for one row or head, in registers.";
  let methods = [
    InterfaceMethod<[{
      Whether the operand may come from registers. One of which the op reads other rows or columns
      than its own must be in memory.
    }], "bool", "takesTile", (ins "::mlir::OpOperand &":$operand), "", "return true;">,
    InterfaceMethod<"Whether it can follow a core in the layout of that core's result.",
                    "bool", "canBeEpilogue", (ins), "", "return false;">
  ];
  let verify = "return ::mlir::OpTrait::impl::verifyOneResult($_op);";
}

def Llm_CoreOpInterface : Llm_Interface<"CoreOpInterface"> {
  let description = "An op with kernels of its own, around which a fusion is built.";
  let methods = [
    InterfaceMethod<"Whether its kernels compute the row ops that lead to the operand.",
                    "bool", "takesTile", (ins "::mlir::OpOperand &":$operand), "", "return false;">,
    InterfaceMethod<"Whether its kernels compute the row ops that follow it.",
                    "bool", "takesEpilogue", (ins), "", "return false;">
  ];
  let verify = "return ::mlir::OpTrait::impl::verifyOneResult($_op);";
}

// The first core that reads its result runs it, with the row ops that lead to it.
def Llm_PartOfCore : Llm_Trait<"PartOfCore">;

// It stays outside fusions: it names, views or hands on a value, and computes nothing.
def Llm_Unfused : Llm_Trait<"Unfused">;

def Llm_StatefulOpInterface : Llm_Interface<"StatefulOpInterface"> {
  let description = [{
    An op that carries a state of fixed size along each sequence, from step to step. It keeps the
    state's place in an optional attribute `placement`, which `llm-plan-state` sets.
  }];
  let methods = [
    InterfaceMethod<"The size of one sequence's state.", "int64_t", "getStateBytes">,
    InterfaceMethod<"Null until the state is placed.", "::ingot::llm::StatePlacementAttr",
                    "getPlacementAttr">,
    InterfaceMethod<"", "void", "setPlacementAttr",
                    (ins "::ingot::llm::StatePlacementAttr":$placement)>
  ];
  let verify = "return ::ingot::llm::verifyStateful($_op);";
}

def Llm_MultiplyingOpInterface : Llm_Interface<"MultiplyingOpInterface"> {
  let description = "An op that multiplies weights by rounded activations.";
  let methods = [
    InterfaceMethod<"Those weights, whose formats decide how the activations are rounded.",
                    "::llvm::SmallVector<::mlir::TypedValue<::ingot::llm::StoredType>>",
                    "getMatrices">
  ];
}

def Llm_NormOpInterface : Llm_Interface<"NormOpInterface"> {
  let description = [{
    A norm along the last dimension, whose sums do not depend on the order of the columns. Its
    operands are the input, then the weight and the bias as far as it has them.
  }];
  let methods = [InterfaceMethod<"", "::llvm::APFloat", "getEpsilon">];
}

// Its result's elements are about as large as those of its first operand.
def Llm_KeepsMagnitude : Llm_Trait<"KeepsMagnitude">;

def Llm_RankOpInterface : Llm_Interface<"RankOpInterface"> {
  let description = "An op that splitting a decoder across GPUs makes or changes.";
  let methods = [
    InterfaceMethod<"Whether it has a meaning only as one rank's part.",
                    "bool", "belongsToRank", (ins), "", "return true;">
  ];
}

#endif
