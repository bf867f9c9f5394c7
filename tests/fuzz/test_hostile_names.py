"""Names from a model's files stay text, whatever quotes, line ends or C++ they hold."""

import json

import pytest
import safetensors.numpy

from harness import ROOT, ingot, program, run
from harness.artifact_file import ArtifactFile
from harness.hf_folder import write_folder
from harness.models import random_model
from harness.plain_graphs import normal, parse, saved

MARK = "injected"
NAME = f"\"'\\\n*/ }} )\r\n#error {MARK}\n{{}} %s é\\"


def module_with_tensor(folder):
    safetensors.numpy.save_file({NAME: normal(0, 16, 64)}, folder / "table.safetensors")
    escaped = "".join(f"\\{byte:02X}" for byte in NAME.encode())
    text = (ROOT / "examples/custom_mask/blocks.mlir").read_text()
    (folder / "m.mlir").write_text(text.replace('"table"', f'"{escaped}"'))
    return folder / "m.mlir"


def named_folder(folder):
    """A folder's name is its model's, and its path is in the module."""
    return write_folder(folder / NAME.replace("/", ""), random_model())


def onnx_graph(folder):
    text = "g (float[n, 64] x, int64[2] i) => (y) { a = MatMul(x, w) y = Gather(a, i) }"
    model = parse(text, w=normal(0, 64, 32))
    graph = model.graph
    for named in [graph, *graph.input, *graph.output, *graph.initializer]:
        named.name += NAME
    for node in graph.node:
        node.name = node.op_type + NAME
        node.input[:] = [name + NAME for name in node.input]
        node.output[:] = [name + NAME for name in node.output]
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = NAME
    return saved(model, folder)


@pytest.mark.parametrize("make", [module_with_tensor, named_folder, onnx_graph])
def test_names_stay_text(make, tmp_path):
    model = make(tmp_path)

    def emit(stage):
        return ingot("compile", model, "--target", "gfx1100", "--emit", stage, "-o", "-").stdout

    # A name that ended its string early would parse as something else, or not at all.
    printed = emit("llm")
    assert f"\\0D\\0A#error {MARK}\\0A" in printed
    assert f"\\0D\\0A#error {MARK}\\0A" in run(program("ingot-opt"), stdin=printed).stdout
    assert MARK not in emit("hip")

    ingot("compile", model, "--target", "gfx1100", "-o", tmp_path / "m.ingot")
    header = ArtifactFile(tmp_path / "m.ingot").header
    assert json.dumps(NAME[NAME.index("}") :])[1:-1] in json.dumps(header)
