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

void configureGraph(const Chooser &chooser, func::FuncOp function) {
  for (auto linear : function.getOps<graph::LinearOp>())
    configureLinear(chooser, linear);
}

} // namespace ingot::kernel
