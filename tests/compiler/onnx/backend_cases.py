"""The onnx package's backend cases for the ops and types that docs/onnx.md claims."""

import functools
import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as node_cases

from harness.paths import ROOT

TYPES = {
    getattr(TensorProto, name)
    for name in ["FLOAT", "FLOAT16", "BFLOAT16", "BOOL", "INT8", "INT16", "INT32", "INT64"]
    + ["UINT8", "UINT16", "UINT32", "UINT64"]
}


def claimed_ops():
    """The ops of the default domain in the manual's table."""
    manual = (ROOT / "docs" / "onnx.md").read_text()
    table = manual.split("## Ops")[1].split("### ONNX Runtime")[0]
    rows = [line.split("|")[2] for line in table.splitlines() if line.startswith("| ")]
    return set(re.findall(r"`(\w+)`", " ".join(rows)))


def is_claimed(case, ops):
    graph = case.model.graph
    if case.name.startswith("test_attention_"):
        return True
    if len(graph.node) != 1 or graph.node[0].op_type not in ops or "training" in case.name:
        return False
    return all(value.type.tensor_type.elem_type in TYPES for value in [*graph.input, *graph.output])


@functools.cache
def claimed_cases():
    """Importing a module makes its cases. Those of other ops would take half a minute."""
    ops = claimed_ops()
    prefixes = tuple(op.lower() for op in ops)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node_cases.__path__):
            stem = module.name.replace("_", "")
            if stem in prefixes or stem == "rangeop":
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    found = [case for case in node_cases._NodeTestCases if is_claimed(case, ops)]
    assert ops <= {case.model.graph.node[0].op_type for case in found}
    return found


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def joined(cases):
    """One model that calls each case as a function, which keeps its opset, and its inputs."""
    graph, functions, inputs = helper.make_graph([], "cases", [], []), [], {}
    for case in cases:
        body = case.model.graph
        assert not body.initializer
        own = [[value.name for value in values] for values in (body.input, body.output)]
        outer = [[f"{case.name}.{name}" for name in names] for names in own]
        functions.append(
            helper.make_function("cases", case.name, *own, body.node, case.model.opset_import)
        )
        graph.node.append(helper.make_node(case.name, *outer, name=case.name, domain="cases"))
        for values, declared, names in zip(
            (graph.input, graph.output), (body.input, body.output), outer, strict=True
        ):
            values.extend(
                onnx.ValueInfoProto(name=name, type=value.type)
                for name, value in zip(names, declared, strict=True)
            )
        inputs.update(zip(outer[0], map(as_array, case.data_sets[0][0]), strict=True))
    opsets = [helper.make_opsetid("", 25), helper.make_opsetid("cases", 1)]
    return helper.make_model(graph, functions=functions, opset_imports=opsets), inputs


def tolerances(case, expected):
    """The relative and the absolute one, as the manual states them."""
    relative = {"float16": 2e-3, "bfloat16": 2e-2}.get(expected.dtype.name, 1e-4)
    share = relative if expected.dtype.itemsize == 2 else 0
    values = expected.astype(np.float64)
    return relative, 1e-6 + share * np.abs(values[np.isfinite(values)]).max(initial=0)


def mismatches(case, outputs):
    """A line for each output of the case that is wrong."""
    for value, expected in zip(case.model.graph.output, case.data_sets[0][1], strict=True):
        name = f"{case.name}.{value.name}"
        found, expected = outputs[name], as_array(expected)
        written = np.dtype(np.float32) if expected.dtype.name == "bfloat16" else expected.dtype
        if (found.shape, found.dtype) != (expected.shape, written):
            yield f"{name} is {found.dtype}{found.shape}, not {written}{expected.shape}"
            continue
        if written.kind == "f":
            agrees = np.isclose(
                found.astype(np.float64),
                expected.astype(np.float64),
                *tolerances(case, expected),
                equal_nan=True,
            )
        else:
            agrees = found == expected
        if not np.all(agrees):
            yield f"{name} has {found[~agrees][:4]}, not {expected[~agrees][:4]}"
