"""Plain graphs at several sizes from one artifact, against ONNX Runtime."""

import numpy as np
import pytest

from harness.artifact import BOTH_VENDORS
from harness.cases import cases
from harness.needs import missing
from harness.plain_graphs import TARGETS, PlainGraph, assert_close, normal, parse, runtime_outputs

EVERY_TARGET = BOTH_VENDORS

MINILM_RUNS = [("gfx1100", 8), ("gfx942", 40)]

ENCODER = """
layer (int64[batch, tokens] ids, bool[batch, 1, tokens, tokens] mask) => (y, pooled) {
    x = Gather(table, ids)
    q = MatMul(x, wq)
    k = MatMul(x, wk)
    v = MatMul(x, wv)
    seen = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v, mask)
    projected = MatMul(seen, wo)
    biased = Add(projected, bias)
    active = Gelu(biased)
    sum = Add(active, x)
    y = LayerNormalization(sum, gain, bias)
    turned = Transpose<perm = [0, 2, 1]>(y)
    gram = MatMul(turned, y)
    pooled = ReduceMean<keepdims = 0>(gram, axes)
}"""


def encoder():
    sizes = {"wq": (72, 160), "wk": (72, 80), "wv": (72, 48), "wo": (96, 72)}
    weights = {name: normal(seed, *size) / 8 for seed, (name, size) in enumerate(sizes.items())}
    return parse(
        ENCODER,
        table=normal(4, 50, 72),
        bias=normal(5, 72),
        gain=normal(6, 72),
        axes=[1],
        **weights,
    )


@pytest.mark.parametrize("target", cases(EVERY_TARGET, quick=TARGETS))
@pytest.mark.parametrize(
    ("activations", "tolerance", "launches"), [("f32", 1e-5, 8), ("f16", 3e-3, 10)]
)
def test_one_artifact_runs_every_size(activations, tolerance, launches, target, tmp_path):
    model = encoder()
    graph = PlainGraph(model, tmp_path, "--activations", activations, targets=[target])
    random = np.random.default_rng(0)
    for batch, tokens in [(1, 1), (3, 7), (2, 70)]:
        mask = (random.random((batch, 1, tokens, tokens)) < 0.8) | np.eye(tokens, dtype=bool)
        inputs = {"ids": random.integers(-50, 50, (batch, tokens)), "mask": mask}
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), tolerance)
    # Four linear layers, attention, the norm, a product and the mean, with the gather inside its
    # readers and the bias, the GELU and the residual in an epilogue. f16 adds two roundings.
    assert (graph.count("attention"), graph.count("linear"), len(graph.launches)) == (
        1,
        5,
        launches,
    )
    assert graph.inspect()["layers"][0]["mask"] == "and(causal, tensor)"


@pytest.mark.sweep
@pytest.mark.parametrize("target", TARGETS)
def test_heads_of_any_size(target, tmp_path):
    model = parse("""
        heads (float[1, 2, s, d] q, float[1, 1, t, d] k, float[1, 1, t, e] v) => (y) {
            y = Attention(q, k, v)
        }""")
    graph = PlainGraph(model, tmp_path, targets=[target])
    for key_size, value_size in [(3, 5), (200, 136)]:
        inputs = {
            "q": normal(0, 1, 2, 5, key_size),
            "k": normal(1, 1, 1, 40, key_size),
            "v": normal(2, 1, 1, 40, value_size),
        }
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), 1e-5)


@pytest.mark.parametrize(("opset", "keys_seen"), [(23, 5), (24, 1)])
def test_a_mask_of_one_column_broadcasts_until_opset_24(opset, keys_seen, tmp_path):
    text = """narrow (float[1, 1, 3, 4] q, float[1, 1, 5, 4] v, bool[3, 1] mask) => (y) {
        y = Attention(q, v, v, mask)
    }"""
    # Queries of zeros weigh the keys that they see alike.
    values, queries = normal(0, 1, 1, 5, 4), np.zeros((1, 1, 3, 4), np.float32)
    expected = queries + values[:, :, :keys_seen].mean(axis=2, keepdims=True)
    graph = PlainGraph(parse(text, opset), tmp_path)
    found = graph.run({"q": queries, "v": values, "mask": np.ones((3, 1), bool)})
    assert_close(found, {"y": expected}, 3e-3)


def test_sizes_broadcast_and_vanish_at_run_time(tmp_path):
    model = parse("""
        sizes (float[a, 3] x, float[b, 3] y) => (sum, both, total) {
            sum = Add(x, y)
            both = Concat<axis = 0>(x, y)
            total = ReduceSum(both)
        }""")
    graph = PlainGraph(model, tmp_path)
    for rows in [(4, 4), (1, 5), (5, 1), (0, 0)]:
        inputs = {"x": normal(0, rows[0], 3), "y": normal(1, rows[1], 3)}
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), 1e-6)
    message = graph.error({"x": normal(0, 2, 3), "y": normal(1, 5, 3)})
    assert "'sum': the shape [2, 3] does not broadcast to [5, 3]" in message


def test_functions_take_attributes_and_defaults(tmp_path):
    model = parse("""
        calls (float[n] x) => (y) {
            first = local.Leaky(x)
            y = local.Leaky<slope = 0.5>(first)
        }
        <domain: "local", opset_import: ["": 23]>
        Leaky <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""")
    x = np.array([-8, 3], np.float32)
    assert PlainGraph(model, tmp_path).run({"x": x})["y"].tolist() == [-1, 3]


def test_a_long_chain_compiles(tmp_path):
    steps = "\n".join(f"x{step + 1} = Add(x{step}, x{step})" for step in range(60))
    graph = PlainGraph(parse(f"chain (float[n] x0) => (x60) {{ {steps} }}"), tmp_path)
    assert graph.run({"x0": np.float32([1, -3])})["x60"].tolist() == [2.0**60, -3 * 2.0**60]


@pytest.mark.parametrize(("target", "tokens"), cases(MINILM_RUNS, quick=MINILM_RUNS[:1]))
def test_minilm_on_a_padded_batch(target, tokens, tmp_path):
    import huggingface_hub

    try:
        folder = huggingface_hub.snapshot_download(
            "Xenova/all-MiniLM-L6-v2", allow_patterns=["onnx/model.onnx", "tokenizer*.json"]
        )
    except OSError as error:
        missing(f"needs the model Xenova/all-MiniLM-L6-v2: {error}")
    model = f"{folder}/onnx/model.onnx"
    mask = (np.arange(tokens) < np.array([[tokens], [5]])).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    graph = PlainGraph(model, tmp_path, targets=[target])
    found = graph.run(inputs)["last_hidden_state"]
    expected = runtime_outputs(model, inputs)["last_hidden_state"]
    error = (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()
    print(f"worst row {error:.2g}, {len(graph.launches)} launches")
    assert error < 1e-5
    assert graph.count("attention") == 6
    assert not any("softmax" in launch["kernel"] for launch in graph.launches)
    described = graph.inspect()
    assert [layer["mask"] for layer in described["layers"]] == ["padding"] * 6
    assert described["has_tokenizer"]


@pytest.mark.parametrize(
    ("attributes", "scales", "layout"),
    [
        ("axis = 1", (), "tiled q8_g128"),
        ("axis = 1", (24,), "tiled q8_g128"),
        ("axis = 0, block_size = 16", (3, 24), "tiled q8_g16"),
        ("axis = 0", (40,), "int8"),
    ],
)
def test_dequantized_matrices_stay_quantized(attributes, scales, layout, tmp_path):
    random = np.random.default_rng(0)
    model = parse(
        f"""product (float[n, 40] x) => (y) {{
            matrix = DequantizeLinear<{attributes}>(codes, scales, zeros)
            y = MatMul(x, matrix)
        }}""",
        codes=random.integers(-128, 128, (40, 24), np.int8),
        scales=np.float32(random.uniform(0.01, 0.1, scales)),
        zeros=random.integers(-9, 9, scales, np.int8),
    )
    inputs = {"x": normal(0, 3, 40)}
    graph = PlainGraph(model, tmp_path, "--activations", "f16")
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), 2e-3)
    assert graph.inspect()["weights"][0]["layout"] == layout

    graph = PlainGraph(model, tmp_path)
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), 1e-6)
    assert graph.inspect()["weights"][0]["layout"] == "int8"
    assert len(graph.launches) == 1


def test_a_range_of_halves_counts_past_what_a_half_holds(tmp_path):
    bounds = {"start": np.float16(-2048), "limit": np.float16(8), "step": np.float16(1)}
    model = parse(
        "g (float16[1] x) => (y) { steps = Range(start, limit, step)\n y = Add(steps, x) }",
        **bounds,
    )
    found = PlainGraph(model, tmp_path).run({"x": np.zeros(1, np.float16)})["y"]
    assert found.tolist() == list(range(-2048, 8))
