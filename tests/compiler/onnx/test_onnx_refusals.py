"""Bad ONNX files, flags and inputs, and files as users really save them."""

import itertools

import numpy as np
import onnx
import pytest

from harness.commands import ingot, ingot_error
from harness.plain_graphs import PlainGraph, assert_close, compile_error, normal, parse

TABLE = normal(0, 10, 64)


def lookup():
    text = """lookup (int64[batch, 2] ids, float[batch, 1, 1] gain) => (y) {
        rows = Gather(table, ids)
        y = Mul(rows, gain)
    }"""
    return parse(text, table=TABLE)


INPUTS = {"ids": np.array([[1, 9], [-10, 4], [3, 3]]), "gain": normal(1, 3, 1, 1)}
EXPECTED = {"y": TABLE[INPUTS["ids"]] * INPUTS["gain"]}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return PlainGraph(lookup(), tmp_path_factory.mktemp("lookup"))


def with_external_table(folder, location="weights.bin", offset=0):
    model = lookup()
    (table,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(table, location, offset, TABLE.nbytes)
    table.ClearField("raw_data")
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_unsupported_ops_are_listed_together(tmp_path):
    model = parse("""
        odd (float[4] x) => (y) {
            [first] a = Det(x)
            [second] b = com.microsoft.Unheard(a)
            [third] c = Det(b)
            y = local.Inner(c)
        }
        <domain: "local", opset_import: ["": 23]>
        Inner (a) => (b) { [fourth] b = NonZero(a) }""")
    message = compile_error(model, tmp_path)
    assert "Det (domain ai.onnx): nodes 'first', 'third'" in message
    assert "Unheard (domain com.microsoft): node 'second'" in message
    assert "NonZero (domain ai.onnx): node 'fourth'" in message


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Neg(a) [loop] a = Add(x, a)", "cycle: the node 'loop'"),
        ("y = Neg(nothing)", "'nothing' is no input"),
        ("y = Neg<fancy = 1>(x)", "the attribute 'fancy' is not supported"),
        ("y = Softmax<axis = 3>(x)", "the axis 3 is not one of 2 axes"),
        ("y = MatMul(x, x)", "cannot multiply matrices of [2, 3] and [2, 3]"),
        ("i = Cast<to = 7>(x) y = Add(x, i)", "float32 where int64 is expected"),
        ("i = Cast<to = 7>(x) y = Reshape(x, i)", "'i' decides a shape"),
        ("y = Cast<to = 17>(x)", "float8e4m3fn is not supported"),
    ],
)
def test_bad_graphs(body, expected, tmp_path):
    assert expected in compile_error(parse(f"bad (float[2, 3] x) => (y) {{ {body} }}"), tmp_path)


def test_functions_that_never_end(tmp_path):
    def function(name, body):
        return f'<domain: "local", opset_import: ["": 23, "local": 1]> {name} (a) => (b) {{{body}}}'

    main = "calls (float[4] x) => (y) { y = local.F0(x) }"
    assert "calls itself" in compile_error(
        parse(main + function("F0", "b = local.F0(a)")), tmp_path
    )
    doubling = [
        function(f"F{level}", f"c = local.F{level + 1}(a) b = local.F{level + 1}(c)")
        for level in range(30)
    ]
    model = parse(main + "".join(doubling) + function("F30", "b = Neg(a)"))
    assert "more nodes than the limit" in compile_error(model, tmp_path)


def test_truncated_file(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(lookup().SerializeToString()[:500])
    assert "cut.onnx: is not an ONNX model" in compile_error(tmp_path / "cut.onnx", tmp_path)


def test_external_data_missing_short_and_whole(tmp_path):
    model = with_external_table(tmp_path / "model")
    message = compile_error(model, tmp_path)
    assert "'table'" in message and "weights.bin" in message and "missing" in message
    (tmp_path / "model" / "weights.bin").write_bytes(TABLE.tobytes()[:-1])
    message = compile_error(model, tmp_path)
    assert "'table'" in message and "weights.bin" in message and "truncated" in message
    (tmp_path / "model" / "weights.bin").write_bytes(TABLE.tobytes())
    assert_close(PlainGraph("model/model.onnx", tmp_path, cwd=tmp_path).run(INPUTS), EXPECTED, 0)


@pytest.mark.parametrize(
    ("location", "offset"),
    [("weights.bin", 0), ("weights.bin", TABLE.nbytes - 1), ("./weights.bin", 4), ("link", 4)],
)
def test_external_data_may_not_overlap(location, offset, tmp_path):
    path = with_external_table(tmp_path)
    (tmp_path / "weights.bin").write_bytes(2 * TABLE.tobytes())
    (tmp_path / "link").hardlink_to(tmp_path / "weights.bin")

    def add_tensor(offset):
        model = onnx.load(with_external_table(tmp_path), load_external_data=False)
        other = onnx.numpy_helper.from_array(TABLE, "other")
        onnx.external_data_helper.set_external_data(other, location, offset, TABLE.nbytes)
        other.ClearField("raw_data")
        model.graph.initializer.append(other)
        path.write_bytes(model.SerializeToString())

    add_tensor(offset)
    message = compile_error(path, tmp_path)
    assert "tensors overlap" in message and "'table'" in message and "'other'" in message
    add_tensor(TABLE.nbytes)
    ingot("compile", path, "--emit", "llm", "-o", "-")


def test_external_data_past_four_gigabytes(tmp_path):
    offset = 2**32 + 1
    model = with_external_table(tmp_path, offset=offset)
    with open(tmp_path / "weights.bin", "wb") as sparse:
        sparse.seek(offset)
        sparse.write(TABLE.tobytes())
    assert_close(PlainGraph(model, tmp_path).run(INPUTS), EXPECTED, 0)


@pytest.mark.parametrize("location", ["../outside.bin", "a/../../outside.bin", "absolute", "link"])
def test_external_data_stays_in_the_folder(location, tmp_path):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(TABLE.tobytes())
    model = with_external_table(
        tmp_path / "model", str(outside) if location == "absolute" else location
    )
    (tmp_path / "model" / "link").symlink_to(outside)
    assert "outside the model's folder" in compile_error(model, tmp_path)


def test_external_data_behind_links_too_long_to_resolve(tmp_path):
    (tmp_path / "outside.bin").write_bytes(TABLE.tobytes())
    levels = 18
    model = with_external_table(tmp_path / "model", "short/" * levels + "link")
    folder = model.parent
    for _ in range(levels):
        (folder / ("d" * 250)).mkdir()
        (folder / "short").symlink_to("d" * 250)
        folder /= "short"
    (folder / "link").symlink_to(tmp_path / "outside.bin")
    assert "outside the model's folder" in compile_error(model, tmp_path)


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (
            {"ids": np.zeros((3, 4), int)},
            "'ids' has the shape [3, 4], but the graph takes [batch, 2]",
        ),
        ({"ids": np.zeros(3, int)}, "'ids' has the shape [3]"),
        ({"gain": normal(0, 2, 1, 1)}, "batch is 3 in 'ids'"),
        ({"ids": np.zeros((3, 2), np.int32)}, "'ids' is int32, but the graph takes int64"),
        ({"gain": np.zeros((3, 1, 1))}, "it holds float64, but the graph takes float32"),
        ({"extra": np.zeros(1)}, "no input 'extra'; its inputs are: ids, gain"),
        ({"ids": np.full((3, 2), 10)}, "'rows': an index is out of range for an axis of 10"),
        ({"ids": np.full((3, 2), -11)}, "out of range"),
        ({"ids": np.full((3, 2), 2**32)}, "out of range"),
    ],
)
def test_bad_inputs(graph, changed, expected):
    assert expected in graph.error({**INPUTS, **changed})


def test_missing_input(graph):
    assert "'gain' (float32 [batch, 1, 1]) is missing" in graph.error({"ids": INPUTS["ids"]})


def test_arrays_in_any_order(graph):
    inputs = {"ids": np.asfortranarray(INPUTS["ids"]), "gain": INPUTS["gain"].astype(">f4")}
    assert_close(graph.run(inputs), EXPECTED, 0)


def test_names_stay_text(tmp_path):
    model = lookup()
    name, size = '../"y"\n*/ #error', 'a"b\\'
    model.graph.node[1].output[0] = model.graph.node[1].name = model.graph.output[0].name = name
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = size
    graph = PlainGraph(model, tmp_path)
    ingot(*graph.command(INPUTS))
    (written,) = (tmp_path / "out").iterdir()
    assert written.name == '..%2F"y"\n*%2F #error.npy'
    assert_close({"y": np.load(written)}, EXPECTED, 0)


def test_decoder_commands_and_flags(graph, tmp_path):
    for command in (["run", "--tokens", "1"], ["bench"], ["verify"]):
        assert "it is a plain graph" in ingot_error(*command, graph.path, "--device", "sim")
    assert "--temp" in ingot_error(*graph.command(INPUTS), "--temp", "0", status=2)
    for flags in (["-ctk", "q8_0"], ["-c", "64"], ["--self-test"]):
        assert f"{flags[0]} is for a decoder" in compile_error(lookup(), tmp_path, *flags)


def test_calls_cannot_multiply_long_names(tmp_path):
    def function(name, nodes):
        return onnx.helper.make_function(
            "local", name, ["x"], ["y"], nodes, [onnx.helper.make_opsetid("", 21)]
        )

    def calls(name):
        values = ["x", *(f"v{index}" for index in range(99)), "y"]
        return [
            onnx.helper.make_node(name, [a], [b], domain="local")
            for a, b in itertools.pairwise(values)
        ]

    model = parse("g (float[4] x) => (y) { y = local.outer(x) }")
    leaf = onnx.helper.make_node("Relu", ["x"], ["y"], name="n" * (1 << 20))
    model.functions.extend(
        [
            function("leaf", [leaf]),
            function("middle", calls("leaf")),
            function("outer", calls("middle")),
        ]
    )
    assert "more names and lists than the limit" in compile_error(model, tmp_path)
