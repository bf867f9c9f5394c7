"""The attention kernel over a plain graph's tensors, against NumPy in f64."""

import numpy as np
import pytest

from harness.cases import cases
from harness.plain_graphs import PlainGraph, assert_close, normal, parse

# One of each family, and the one whose matrix unit flushes denormals.
TARGETS = ("gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942", "sm_90")
# The graph's type, what is multiplied, and the tolerance.
KINDS = {
    "f32": ("float", "f32", 2e-6),
    "f16": ("float16", "f16", 2e-3),
    "to_f16": ("float", "f16", 3e-3),
    "to_bf16": ("float", "bf16", 2e-2),
}
# Of keys and values: padded, odd, divided among waves, and longer than a workgroup holds.
SIZES = [(128, 128), (72, 72), (5, 3), (192, 128), (600, 150)]
HALVES = """heads (float16[1, 2, s, 32] q, float16[1, 1, t, 32] k, float16[1, 1, t, 32] v) => (y) {
    [attend] y = Attention(q, k, v)
}"""


def operands(dtype, batch, heads, key_heads, queries, keys, key_size, value_size):
    return {
        "q": normal(0, batch, heads, queries, key_size).astype(dtype),
        "k": normal(1, batch, key_heads, keys, key_size).astype(dtype),
        "v": normal(2, batch, key_heads, keys, value_size).astype(dtype),
    }


def attend(inputs, visible=True):
    queries = np.float64(inputs["q"])
    sharing = queries.shape[1] // inputs["k"].shape[1]
    keys, values = (np.repeat(np.float64(inputs[name]), sharing, 1) for name in "kv")
    weights = np.exp(queries @ keys.swapaxes(2, 3) / np.sqrt(queries.shape[3])) * visible
    totals = weights.sum(-1, keepdims=True)
    return {"y": (weights @ values / np.where(totals == 0, 1, totals)).astype(inputs["q"].dtype)}


def dtype_of(declared):
    return np.float16 if declared == "float16" else np.float32


@pytest.mark.parametrize(
    ("target", "kind", "sizes"),
    cases(
        [(target, kind, sizes) for target in TARGETS for kind in KINDS for sizes in SIZES],
        quick=[
            ("gfx1030", "f16", (72, 72)),
            ("gfx1201", "to_bf16", (5, 3)),
            ("gfx942", "f16", (192, 128)),
            ("sm_90", "f32", (72, 72)),
        ],
    ),
)
def test_three_heads_share_their_keys(target, kind, sizes, tmp_path):
    declared, activations, tolerance = KINDS[kind]
    key_size, value_size = sizes
    model = parse(f"""heads ({declared}[b, 6, s, {key_size}] q, {declared}[b, 2, t, {key_size}] k,
                             {declared}[b, 2, t, {value_size}] v) => (y) {{
        y = Attention<is_causal = 1>(q, k, v)
    }}""")
    graph = PlainGraph(model, tmp_path, "--activations", activations, targets=[target])
    inputs = operands(dtype_of(declared), 2, 6, 2, 45, 40, *sizes)
    assert_close(graph.run(inputs), attend(inputs, np.tri(45, 40)), tolerance)
    assert len(graph.launches) == 1


@pytest.mark.parametrize(
    ("target", "kind"),
    cases([(target, kind) for target in TARGETS for kind in KINDS], quick=[("gfx942", "to_f16")]),
)
def test_no_size_need_be_known(target, kind, tmp_path):
    declared, activations, tolerance = KINDS[kind]
    model = parse(f"""heads ({declared}[b, h, s, d] q, {declared}[b, g, t, d] k,
                             {declared}[b, g, t, e] v) => (y) {{
        y = Attention(q, k, v)
    }}""")
    graph = PlainGraph(model, tmp_path, "--activations", activations, targets=[target])
    for shape in [(2, 4, 2, 3, 70, 64, 9), (1, 3, 1, 70, 40, 131, 136)]:
        inputs = operands(dtype_of(declared), *shape)
        assert_close(graph.run(inputs), attend(inputs), tolerance)


def test_keys_past_a_length_are_never_read(tmp_path):
    text = """padded (float16[3, 2, 5, 32] q, float16[3, 1, 70, 32] k, float16[3, 1, 70, 32] v,
                      int64[3] lengths) => (y) {
        y = Attention(q, k, v, "", "", "", lengths)
    }"""
    inputs, lengths = operands(np.float16, 3, 2, 1, 5, 70, 32, 32), np.int64([37, 0, 64])
    expected = attend(inputs, np.arange(70) < lengths[:, None, None, None])
    for sequence, length in enumerate(lengths):
        inputs["k"][sequence, :, length:], inputs["v"][sequence, :, length:] = np.inf, np.nan
    graph = PlainGraph(parse(text, 24), tmp_path)
    assert_close(graph.run({**inputs, "lengths": lengths}), expected, 2e-3)


def test_keys_after_the_last_query_are_never_read(tmp_path):
    graph = PlainGraph(parse(HALVES.replace("Attention", "Attention<is_causal = 1>")), tmp_path)
    inputs = operands(np.float16, 1, 2, 1, 5, 70, 32, 32)
    expected = attend(inputs, np.tri(5, 70))
    inputs["k"][:, :, 5:], inputs["v"][:, :, 5:] = np.inf, np.nan
    assert_close(graph.run(inputs), expected, 2e-3)


def test_keys_before_a_window_are_never_read(tmp_path):
    text = """window (float[1, 1, 32] q, float[1, 1, 32] k, float[1, 1, 32] v,
                      float[1, 1, p, 32] old_k, float[1, 1, p, 32] old_v,
                      int32[1] lengths, int32 total) => (y) {
        y, all_k, all_v = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1,
            local_window_size = 20>(q, k, v, old_k, old_v, lengths, total)
    }"""
    whole = operands(np.float32, 1, 1, 1, 1, 41, 32, 32)
    expected = attend(whole, np.arange(41) > 20)["y"][0]
    inputs = {"q": whole["q"][0], "lengths": np.int32([40]), "total": np.array(41, np.int32)}
    for name in "kv":
        whole[name][:, :, :21] = np.nan
        inputs[name], inputs[f"old_{name}"] = whole[name][0, :, 40:], whole[name][:, :, :40]
    assert_close(PlainGraph(parse(text), tmp_path).run(inputs), {"y": expected}, 2e-6)


@pytest.mark.parametrize("target", cases(TARGETS, quick=["gfx90a", "gfx942"]))
def test_stored_halves_may_be_denormal_but_not_infinite(target, tmp_path):
    graph = PlainGraph(parse(HALVES), tmp_path, targets=[target])
    inputs = operands(np.float16, 1, 2, 1, 20, 40, 32, 32)
    inputs["q"], inputs["k"] = inputs["q"] * np.float16(1e4), inputs["k"] * np.float16(1e-4)
    assert_close(graph.run(inputs), attend(inputs), 2e-3)
    for name in "qkv":
        spoiled = {**inputs, name: inputs[name].copy()}
        spoiled[name][0, 0, 13, 7] = -np.inf
        assert "'attend': a query, a key or a value is beyond" in graph.error(spoiled)
    inputs["v"][0, 0, 13, 7] = np.nan
    assert_close(graph.run(inputs), attend(inputs), 2e-3)


@pytest.mark.parametrize(
    ("target", "size"),
    cases(
        [(target, size) for target in TARGETS for size in (32, 192, 600)],
        quick=[("gfx90a", 32), ("sm_90", 192)],
    ),
)
def test_a_large_query_does_not_drown_a_small_one(target, size, tmp_path):
    model = parse(f"""heads (float[1, 3, s, {size}] q, float[1, 1, t, {size}] k,
                             float[1, 1, t, 8] v) => (y) {{
        y = Attention<scale = {1e4 / np.sqrt(size)}>(q, k, v)
    }}""")
    graph = PlainGraph(model, tmp_path, "--activations", "f16", targets=[target])
    inputs = operands(np.float32, 1, 3, 1, 25, 40, size, 8)
    # The first head and the fourth token are large in a column that no key has.
    inputs["k"][..., 0] = 0
    expected = attend(inputs)
    inputs["q"], inputs["k"] = inputs["q"] * np.float32(1e-8), inputs["k"] * np.float32(1e4)
    inputs["q"][:, 0, :, 0] = inputs["q"][:, :, 3, 0] = 1
    found = graph.run(inputs)
    for outputs in (found, expected):
        outputs["y"] = np.delete(outputs["y"][:, 1:], 3, axis=2)
    assert_close(found, expected, 3e-3)
