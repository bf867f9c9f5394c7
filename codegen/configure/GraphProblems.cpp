// States the problems of a plain graph's ops.
#include "codegen/configure/Chooser.h"
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::kernel {

static void configureLinear(const Chooser &chooser, graph::LinearOp linear) {
  Type element = operandType(chooser.activations, graph::elementOf(linear));
  // Nothing is rounded then, and the product of two plain tensors has one shape.
  if (element.isF32())
    return;
  llm::StoredType weight = linear.getWeight().getType();
  WeightType format = multipliedAs(weight.getFormat(), element);
  if (!isQuantized(format))
    element = floatActivations(element);
  int64_t outputs = weight.getShape()[0], inputs = weight.getShape()[1];
  chooser.choose(linear, "product", MatMulProblem{{element, {format}, inputs, outputs}},
                 ActivationsType::get(linear.getContext(), element, inputs));
}

static void configureAttention(const Chooser &chooser, graph::AttentionOp attention) {
  auto sizeOf = [](Value heads) {
    return std::min(graph::shapeOf(heads).back().asConstant().value_or(0), llm::maxWidth);
  };
  Type element = attentionOperandType(chooser.activations, graph::elementOf(attention));
  chooser.choose(attention, "attention",
                 TensorAttentionProblem{sizeOf(attention.getKeys()), sizeOf(attention.getValues()),
                                        element.isF32()});
}

void configureGraph(const Chooser &chooser, func::FuncOp function) {
  for (auto linear : function.getOps<graph::LinearOp>())
    configureLinear(chooser, linear);
  for (auto attention : function.getOps<graph::AttentionOp>())
    configureAttention(chooser, attention);
}

} // namespace ingot::kernel
