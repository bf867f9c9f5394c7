"""Products and attention at the ends of each float type's range, against NumPy in f64."""

import numpy as np
import pytest
from test_contrib_ops import quantized_product
from test_plain_graphs import EVERY_TARGET

from harness import ingot, ingot_error
from harness.cases import cases
from harness.models import TINY_LLAMA
from harness.plain_graphs import (
    PlainGraph,
    assert_close,
    compile_error,
    normal,
    parse,
    runtime_outputs,
)

PRODUCTS = """products ({0}[n, 70] x, {0}[70, 5] other) => (stored, computed) {{
    [layer] stored = MatMul(x, weights)
    [product] computed = MatMul(x, other)
}}"""
ATTENTION = """heads ({0}[1, 2, s, 24] q, {0}[1, 2, t, 24] k, {0}[1, 2, t, 20] v) => (y) {{
    [attend] y = Attention<scale = 0.25>(q, k, v)
}}"""
SPELLED = """heads (float[1, 1, s, 8] q, float[1, 1, 8, s] k, float[1, 1, s, 8] v,
                  bool[s, s] shown) => (y) {
    scores = MatMul(q, k)
    masked = Where(shown, scores, fill)
    [weigh] weights = Softmax(masked)
    y = MatMul(weights, v)
}"""


def attend(scores, values):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ values


def heads(q=1.0, k=1.0, v=1.0, dtype=np.float32):
    """Inputs of these sizes, and their attention."""
    shapes = {"q": (70, 24, q), "k": (40, 24, k), "v": (40, 20, v)}
    inputs = {
        name: (normal(seed, 1, 2, rows, size) * gain).astype(dtype)
        for seed, (name, (rows, size, gain)) in enumerate(shapes.items())
    }
    scores = np.float64(inputs["q"]) @ np.float64(inputs["k"]).swapaxes(2, 3) / 4
    return inputs, {"y": attend(scores, inputs["v"]).astype(dtype)}


def activations_of(graph):
    return graph.inspect()["settings"]["activations"]


@pytest.mark.parametrize("target", cases(EVERY_TARGET, quick=["gfx90a", "gfx1100"]))
def test_float32_products_keep_every_bit(target, tmp_path):
    # No one scale brings these columns into f16's range.
    weights = normal(0, 70, 5) * np.float32([1e-30, 1e-7, 1, 1e6, 1e20])
    graph = PlainGraph(parse(PRODUCTS.format("float"), weights=weights), tmp_path, targets=[target])
    assert activations_of(graph) == "f32"
    x = normal(1, 37, 70) * np.float32(1e5)
    bound = 2.0**-22 * (np.abs(np.float64(x)) @ np.abs(weights))
    for found in graph.run({"x": x, "other": weights}).values():
        assert np.all(np.abs(found - np.float64(x) @ weights) <= bound)

    x[3, 9] = np.inf
    for found in graph.run({"x": x, "other": weights}).values():
        assert found[3].tolist() == (np.inf * np.sign(weights[9])).tolist()


@pytest.mark.parametrize("target", cases(EVERY_TARGET, quick=["gfx90a", "gfx1100"]))
def test_float32_attention_has_no_range(target, tmp_path):
    graph = PlainGraph(parse(ATTENTION.format("float")), tmp_path, targets=[target])
    for sizes in [(1, 1, 1), (1e20, 1e-20, 1e36), (1e-9, 1e9, 1e-30)]:
        inputs, expected = heads(*sizes)
        assert_close(graph.run(inputs), expected, 2e-6)
    assert graph.count("attention") == len(graph.launches) == 1


@pytest.mark.parametrize("target", cases(EVERY_TARGET, quick=["gfx90a", "gfx1100", "sm_90"]))
def test_f16_attention_lifts_small_heads_and_names_large_ones(target, tmp_path):
    model = parse(ATTENTION.format("float"))
    graph = PlainGraph(model, tmp_path, "--activations", "f16", targets=[target])
    for sizes in [(1, 1, 1), (1e-4, 1e4, 1e-9), (1e4, 1e-4, 3e-5)]:
        inputs, expected = heads(*sizes)
        assert_close(graph.run(inputs), expected, 3e-3)
    for name in "qkv":
        inputs, _ = heads()
        inputs[name][0, 1, 33, 7] = -70000
        assert "'attend': a query, a key or a value is beyond" in graph.error(inputs)


@pytest.mark.parametrize("target", cases(EVERY_TARGET, quick=["gfx90a"]))
def test_a_float16_graph_keeps_denormals_and_names_an_overflow(target, tmp_path):
    weights = np.float16(normal(0, 70, 5) * 2e-5)
    model = parse(PRODUCTS.format("float16"), weights=weights)
    graph = PlainGraph(model, tmp_path, targets=[target])
    assert activations_of(graph) == "f16"
    x = np.float16(normal(1, 3, 70) * 1000)
    product = np.float16(np.float64(x) @ np.float64(weights))
    found = graph.run({"x": x, "other": weights})
    assert_close(found, {"stored": product, "computed": product}, 2e-3)
    message = graph.error({"x": np.abs(x), "other": np.full_like(weights, -100)})
    assert "'product': a value is beyond the range of float16" in message


def test_only_a_score_may_fall_below_float16(tmp_path):
    def graph(last):
        text = f"""g (float16[2, 8] x, float16[8, 2] w, float16[2, 2] mask) => (y) {{
            product = MatMul(x, w)
            [sum] scores = Add(product, mask)
            y = {last}
        }}"""
        return PlainGraph(parse(text), tmp_path)

    inputs = {"x": np.full((2, 8), 10, np.float16), "w": np.full((8, 2), -10, np.float16)}
    inputs["mask"] = np.float16([[0, -65504], [-65504, 0]])
    assert graph("Softmax(scores)").run(inputs)["y"].tolist() == [[1, 0], [0, 1]]
    assert "'sum': a value is beyond" in graph("ReduceMean(scores)").error(inputs)


@pytest.mark.parametrize(
    ("flags", "tolerance"), [(["--activations", "f16"], 2e-3), (["--quantize", "q8_0"], 2e-2)]
)
def test_rounded_weights_may_have_any_size(flags, tolerance, tmp_path):
    weights = {"small": normal(0, 64, 8) * np.float32(1e-8), "large": normal(1, 64, 8) * 10**8}
    # The scales of its blocks are f16's denormals.
    weights["slight"] = normal(3, 64, 8) * np.float32(3e-4)
    text = """three (float[n, 64] x) => (a, b, c) {
        a = MatMul(x, small) b = MatMul(x, large) c = MatMul(x, slight)
    }"""
    model, inputs = parse(text, **weights), {"x": normal(2, 3, 64)}
    graph = PlainGraph(model, tmp_path, *flags, targets=["gfx90a"])
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), tolerance)


@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-6), (["--activations", "f16"], 2e-3)])
def test_block_scales_may_have_any_size(flags, tolerance, tmp_path):
    scales = np.abs(normal(0, 24, 2)) * np.float32(1e-8)
    model, _ = quantized_product(4, 32, 64, "packed", scales=scales)
    graph, inputs = PlainGraph(model, tmp_path, *flags, targets=["gfx90a"]), {"x": normal(1, 3, 64)}
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), tolerance)


def test_a_factor_that_brings_queries_into_range_stays_on_them(tmp_path):
    text = """heads (float[1, 1, 4, 8] raw, float[1, 1, 8, 4] k, float[1, 1, 4, 8] v) => (y) {
        q = Mul(raw, factor)
        scores = MatMul(q, k)
        weights = Softmax(scores)
        y = MatMul(weights, v)
    }"""
    model = parse(text, factor=np.float32(1e-6))
    inputs = {"raw": normal(0, 1, 1, 4, 8) * 10**6, "k": normal(1, 1, 1, 8, 4)}
    inputs["v"] = normal(2, 1, 1, 4, 8)
    graph = PlainGraph(model, tmp_path, "--activations", "f16")
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), 3e-3)
    assert graph.count("attention") == 1


def spelled_inputs(score=0.0):
    """The first row sees no key, and every score is near `score`."""
    inputs = {name: normal(seed, 1, 1, 8, 8) for seed, name in enumerate("qkv")}
    inputs["q"][..., 0], inputs["k"][..., 0, :] = 1, score
    return {**inputs, "shown": np.tri(8, k=-1, dtype=bool)}


@pytest.mark.parametrize("fill", cases([-1e4, -1e9, -1e31], quick=[-1e4]))
def test_a_finite_fill_gives_the_answer_or_an_error(fill, tmp_path):
    model = parse(SPELLED, fill=np.float32(fill))
    graph = PlainGraph(model, tmp_path)
    assert_close(graph.run(spelled_inputs()), runtime_outputs(model, spelled_inputs()), 1e-5)
    assert graph.count("attention") == 1
    assert "'weigh': a finite fill hides keys only" in graph.error(spelled_inputs(2 * fill))


def test_a_bare_softmax_of_no_key_is_not_a_number(tmp_path):
    model = parse(SPELLED, fill=np.float32(-np.inf))
    graph, expected = PlainGraph(model, tmp_path), runtime_outputs(model, spelled_inputs())
    assert np.isnan(expected["y"][0, 0, 0]).all()
    assert_close(graph.run(spelled_inputs()), expected, 1e-5)
    assert graph.count("attention") == 1


def test_the_lowest_biases_keep_their_order(tmp_path):
    text = (
        """heads (float[1, 1, 2, 8] x, float[2, 2] bias) => (y) { y = Attention(x, x, x, bias) }"""
    )
    x, bias = normal(0, 1, 1, 2, 8), np.float32([[-1e38, -3e38], [-3e38, -1e38]])
    assert_close(PlainGraph(parse(text), tmp_path).run({"x": x, "bias": bias}), {"y": x}, 1e-6)


def test_a_score_can_outweigh_the_lowest_float16(tmp_path):
    text = """heads (float16[1, 1, 2, 8] q, float16[1, 1, 2, 8] k, float16[1, 1, 2, 8] v) => (y) {
        rows = Shape<start = 2, end = 3>(q)
        square = Concat<axis = 0>(rows, rows)
        filled = Expand(lowest, square)
        bias = Trilu(filled, one)
        y = Attention<scale = 1.0>(q, k, v, bias)
    }"""
    model = parse(text, lowest=np.float16(-65504), one=1)
    q, k = np.ones((2, 1, 1, 2, 8), np.float16)
    k[0, 0] = [[-5000], [5000]]
    v = np.float16(normal(0, 1, 1, 2, 8))
    found = PlainGraph(model, tmp_path).run({"q": q, "k": k, "v": v})
    assert_close(found, {"y": v[:, :, [1, 1]]}, 1e-3)


def test_f32_is_refused_where_it_cannot_hold(store, tmp_path):
    model = parse(PRODUCTS.format("float"), weights=normal(0, 70, 5))
    flags = ["--activations", "f32"]
    assert "--quantize rounds" in compile_error(model, tmp_path, *flags, "--quantize", "q8_0")
    emit = ["--emit", "llm", "-o", "-", *flags]
    assert "graph.linear" in ingot("compile", tmp_path / "model.onnx", *emit).stdout
    assert "is a decoder" in ingot_error("compile", store.gguf(TINY_LLAMA, "F16"), *emit)
