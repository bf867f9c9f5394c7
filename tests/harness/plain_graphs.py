"""Writes, compiles and runs plain ONNX graphs."""

import json
from urllib.parse import quote

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from .commands import ingot, ingot_error

TARGETS = ("gfx1100", "gfx942")


def parse(text, opset=23, **initializers):
    """A model from a graph in ONNX's text syntax, with NumPy arrays as its initializers."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    model = onnx.parser.parse_model(f"{header}\n{text}")
    for name, value in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def runtime_outputs(model, inputs):
    """What ONNX Runtime gives, by name. `model` is a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its own fusions may multiply in int8.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def saved(model, folder):
    if not isinstance(model, onnx.ModelProto):
        return model
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def compile_error(model, folder, *flags):
    """The message with which a model is refused."""
    output = folder / "refused.ingot"
    message = ingot_error(
        "compile", saved(model, folder), "--target", TARGETS[0], "-o", output, *flags
    )
    assert not output.exists()
    return message


class PlainGraph:
    """A compiled graph. `model` is a ModelProto or a path."""

    def __init__(self, model, folder, *flags, targets=TARGETS[:1], **options):
        self.folder, self.path, self.target = folder, folder / "model.ingot", targets[0]
        source = saved(model, folder)
        ingot("compile", source, "--target", ",".join(targets), "-o", self.path, *flags, **options)

    def command(self, inputs, target=None):
        words = ["run", self.path, "--device", f"sim:{target or self.target}"]
        for index, (name, value) in enumerate(inputs.items()):
            np.save(self.folder / f"input{index}.npy", value)
            words += ["--input", f"{name}={self.folder}/input{index}.npy"]
        return [*words, "--output-dir", self.folder / "out"]

    def run(self, inputs, target=None):
        """The outputs by name. `launches` then has those of the run."""
        ingot(*self.command(inputs, target), "--stats", self.folder / "stats.json")
        (step,) = json.loads((self.folder / "stats.json").read_text())["steps"]
        self.launches = step["launches"]
        names = [output["name"] for output in self.inspect()["outputs"]]
        return {name: np.load(self.folder / "out" / f"{quote(name, '')}.npy") for name in names}

    def error(self, inputs):
        return ingot_error(*self.command(inputs))

    def inspect(self):
        return json.loads(ingot("inspect", self.path, "--json").stdout)

    def count(self, role):
        return sum(launch["role"] == role for launch in self.launches)


def assert_close(found, expected, tolerance):
    """Each output is within `tolerance` of its largest expected magnitude."""
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert (found[name].shape, found[name].dtype) == (value.shape, value.dtype), name
        scale = np.abs(value[np.isfinite(value)].astype(np.float64)).max(initial=0)
        np.testing.assert_allclose(found[name], value, 0, tolerance * scale, err_msg=name)
