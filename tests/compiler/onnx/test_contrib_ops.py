"""The ops of the domain com.microsoft, against ONNX Runtime or NumPy."""

import numpy as np
import pytest

from harness import ingot
from harness.cases import cases
from harness.plain_graphs import (
    PlainGraph,
    assert_close,
    compile_error,
    normal,
    parse,
    runtime_outputs,
)

OUTPUTS = 24


def pack(codes, bits):
    """Rows of codes as bytes, low nibble first, each padded to a whole byte."""
    if bits == 8:
        return codes.astype(np.uint8)
    codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return (codes[:, 0::2] | codes[:, 1::2] << 4).astype(np.uint8)


def quantized_product(bits, block, inputs, zero_points, **changed):
    """A model of one MatMulNBits whose padding codes are all ones, and its weights in floats."""
    random = np.random.default_rng(0)
    blocks, levels = -(-inputs // block), 1 << bits
    codes = random.integers(0, levels, (OUTPUTS, blocks * block))
    codes[:, inputs:] = levels - 1
    scales = random.uniform(0.01, 0.1, (OUTPUTS, blocks)).astype(np.float32)
    constants = {"b": pack(codes, bits).reshape(OUTPUTS, blocks, -1), "scales": scales}
    zeros = np.full(scales.shape, levels // 2)
    if zero_points == "packed":
        zeros = random.integers(0, levels, scales.shape)
        constants["zeros"] = pack(zeros, bits)
    elif zero_points == "float":
        zeros = constants["zeros"] = np.float32(random.integers(0, 4 * levels, scales.shape) / 4)
    weights = (codes - np.repeat(zeros, block, 1)) * np.repeat(scales, block, 1)
    attributes = f"K = {inputs}, N = {OUTPUTS}, bits = {bits}, block_size = {block}"
    text = f"""product (float[n, {inputs}] x) => (y) {{
        y = com.microsoft.MatMulNBits<{attributes}>(x, {", ".join(constants)})
    }}"""
    return parse(text, **{**constants, **changed}), weights[:, :inputs]


QUICK = [
    (4, 32, 96, "absent"),
    (4, 16, 48, "packed"),
    (8, 256, 768, "float"),
    (4, 32, 40, "packed"),
]
EVERY = [
    (bits, block, 3 * block, zeros)
    for bits in (4, 8)
    for block in (16, 32, 64, 128, 256)
    for zeros in ("absent", "packed", "float")
]


@pytest.mark.parametrize(("bits", "block", "inputs", "zeros"), cases([*EVERY, QUICK[-1]], QUICK))
def test_matmul_nbits(bits, block, inputs, zeros, tmp_path):
    model, weights = quantized_product(bits, block, inputs, zeros)
    x = normal(1, 3, inputs)
    for flags, tolerance in [(["--activations", "f16"], 2e-3), ([], 1e-6)]:
        graph = PlainGraph(model, tmp_path, *flags)
        assert_close(graph.run({"x": x}), {"y": np.float32(x @ weights.T)}, tolerance)
    assert len(graph.launches) == 1


def test_zero_points_of_a_wrong_shape_are_refused(tmp_path):
    model, _ = quantized_product(4, 32, 96, "packed", zeros=np.zeros((OUTPUTS, 3), np.uint8))
    message = compile_error(model, tmp_path)
    assert "zero_points 'zeros' has the shape [24, 3]" in message
    assert "24 rows of 2 bytes" in message


@pytest.mark.parametrize("block", [8, 48, 512])
def test_other_block_sizes_are_refused(block, tmp_path):
    model, _ = quantized_product(4, block, block, "absent")
    assert f"block_size is {block}" in compile_error(model, tmp_path)


def rope_tables(positions, pairs):
    angles = np.outer(np.arange(positions), 100.0 ** (-np.arange(pairs) / pairs))
    return {"cosines": np.float32(np.cos(angles)), "sines": np.float32(np.sin(angles))}


def test_group_query_attention(tmp_path):
    model = parse(
        """
        grouped (float[b, s, 128] qkv, float[b, 2, p, 16] old_k, float[b, 2, p, 16] old_v,
                 int32[b] lengths, int32 total) => (y, k, v) {
            y, k, v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
                do_rotary = 1, local_window_size = 5, softcap = 3.0>(
                    qkv, "", "", old_k, old_v, lengths, total, cosines, sines)
        }""",
        **rope_tables(32, 8),
    )
    graph = PlainGraph(model, tmp_path)
    for batch, tokens, past in [(2, 9, 0), (2, 1, 9), (1, 3, 6)]:
        inputs = {
            "qkv": normal(0, batch, tokens, 128),
            "old_k": normal(1, batch, 2, past, 16),
            "old_v": normal(2, batch, 2, past, 16),
            "lengths": np.full(batch, past + tokens - 1, np.int32),
            "total": np.array(past + tokens, np.int32),
        }
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), 3e-3)
    assert graph.count("attention") == 1
    assert "leaves no room" in graph.error({**inputs, "lengths": np.int32([20])})


def test_group_query_attention_takes_positions_as_onnx_runtime_does(tmp_path):
    model = parse(
        """
        grouped (float[b, s, 128] qkv, float[b, 2, p, 16] old, int32[b] lengths, int32 total,
                 int64[b, s] positions) => (y, k, v) {
            y, k, v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
                do_rotary = 1>(qkv, "", "", old, old, lengths, total, cosines, sines, positions)
        }""",
        **rope_tables(32, 8),
    )
    graph = PlainGraph(model, tmp_path)
    for positions, past in [([[2, 9, 5], [7, 1, 3]], 0), ([[8, 3, 20]], 4)]:
        inputs = {
            "qkv": normal(0, len(positions), 3, 128),
            "old": normal(1, len(positions), 2, past, 16),
            "lengths": np.full(len(positions), past + 2, np.int32),
            "total": np.array(past + 3, np.int32),
            "positions": np.int64(positions),
        }
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), 1e-5)


@pytest.mark.parametrize(("kind", "status"), [("NONE", 0), ("PER_TENSOR", 1)])
def test_attributes_of_a_quantized_cache_may_be_written_out(kind, status, tmp_path):
    model = parse(f"""
        grouped (float[b, s, 128] qkv, int32[b] lengths, int32 total) => (y) {{
            y = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
                k_quant_type = "{kind}", v_quant_type = "NONE", qk_norm_epsilon = 0.1>(
                    qkv, "", "", "", "", lengths, total)
        }}""")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    error = ingot("compile", tmp_path / "m.onnx", "--emit", "llm", "-o", "-", status=status).stderr
    assert ("a quantized cache" in error) == bool(status)


def test_multi_head_attention_rope_and_norms(tmp_path):
    model = parse(
        """
        layer (float[b, s, 32] x, float[b, s, 32] skip, int32[b, s] mask) => (y, sum, rms_sum, z) {
            normed, "", "", sum = com.microsoft.SkipLayerNormalization(x, skip, gain, beta, gain)
            rms, "", "", rms_sum = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, gain)
            plain = SimplifiedLayerNormalization(x, gain)
            turned = com.microsoft.RotaryEmbedding<interleaved = 1>(normed, first, cosines, sines)
            y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
                turned, rms, plain, bias, mask)
            fast = com.microsoft.FastGelu(x, beta)
            biased = com.microsoft.BiasGelu(fast, gain)
            exact = com.microsoft.Gelu(biased)
            z = com.microsoft.QuickGelu(exact)
        }""",
        gain=normal(0, 32),
        beta=normal(1, 32),
        bias=normal(2, 96),
        first=[2],
        **rope_tables(16, 8),
    )
    mask = np.int32(np.arange(6) < np.array([[6], [4]]))
    inputs = {"x": normal(3, 2, 6, 32), "skip": normal(4, 2, 6, 32), "mask": mask}
    assert_close(PlainGraph(model, tmp_path).run(inputs), runtime_outputs(model, inputs), 3e-3)


def test_gather_block_quantized(tmp_path):
    codes = np.random.default_rng(0).integers(0, 16, (10, 64))
    model = parse(
        """lookup (int64[n] ids) => (y) {
            y = com.microsoft.GatherBlockQuantized<bits = 4, block_size = 32>(table, ids, scales)
        }""",
        table=pack(codes, 4),
        scales=normal(1, 10, 2),
    )
    inputs = {"ids": np.array([9, 0, 3])}
    assert_close(PlainGraph(model, tmp_path).run(inputs), runtime_outputs(model, inputs), 0)
