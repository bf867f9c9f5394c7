"""Writes ONNX graphs as formulas: `g.MatMul(x, weight)` adds a node and gives its output."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, INT32, BOOL = (getattr(TensorProto, n) for n in ["FLOAT", "INT64", "INT32", "BOOL"])
DOUBLE = TensorProto.DOUBLE
LOWEST = float(np.finfo(np.float32).min)
END = 2**63 - 1


class GraphWriter:
    """An operand is a name, or else a value that becomes an initializer."""

    def __init__(self, opset=18, prefix=""):
        self.opset, self.prefix = opset, prefix
        self.nodes, self.inputs, self.outputs, self.initializers = [], [], [], []
        self.random = np.random.default_rng(0)

    def input(self, name, element, shape):
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name, value, element=FLOAT):
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, element, None))

    def constant(self, value):
        if isinstance(value, str):
            return value
        value = np.asarray(value)
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        name = f"{self.prefix}constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(value, name))
        return name

    def normal(self, *shape, gain=1.0):
        return (self.random.standard_normal(shape) * gain).astype(np.float32)

    def __getattr__(self, kind):
        def add(*operands, outputs=1, name=None, **attributes):
            name = f"{self.prefix}{name or kind}{len(self.nodes)}"
            results = [f"{name}.{index}" for index in range(outputs)]
            inputs = [self.constant(operand) for operand in operands]
            self.nodes.append(helper.make_node(kind, inputs, results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def size(self, tensor, axis):
        return self.Gather(self.Shape(tensor), axis)

    def shape(self, *sizes):
        parts = [self.Unsqueeze(size, [0]) if isinstance(size, str) else [size] for size in sizes]
        return self.Concat(*parts, axis=0)

    def slice(self, tensor, axis, start, end, step=1):
        return self.Slice(tensor, self.shape(start), self.shape(end), [axis], [step])

    def graph(self):
        return helper.make_graph(self.nodes, "graph", self.inputs, self.outputs, self.initializers)

    def save(self, path):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(self.graph(), opset_imports=opsets, ir_version=10), path)
        return path
