"""The interpreter gives each op of the `llm` dialect the meaning that NumPy or ggml gives it."""

import ctypes

import gguf
import ml_dtypes
import numpy as np
import pytest

from harness import need_peer
from harness.decoder_text import tensor
from harness.gguf_file import weight_type
from harness.importing import assert_close, interpret, refusal
from harness.small_modules import (
    HEADS,
    KEY,
    KEYS,
    NOISE,
    QUERIES,
    QUERY,
    ROWS,
    VALUES,
    expected_attention,
    write_attention,
    write_module,
)

ROW_TYPE = tensor(*KEYS.shape[1:])


def evaluate(folder, body, shape, inputs, *flags):
    path = write_module(folder, body, shape, inputs)
    return interpret(path, *flags, tokens=range(ROWS)).reshape(shape)


def attend(folder, mask, *flags, **options):
    path = write_attention(folder, mask, **options)
    return interpret(path, *flags, tokens=range(ROWS)).reshape(QUERIES.shape)


MASKS = {
    "full": KEY >= 0,
    "causal": KEY <= QUERY,
    "window(3)": QUERY - KEY < 3,
    "ahead(2)": KEY - QUERY <= 2,
    "chunked(5)": QUERY // 5 == KEY // 5,
    "and(causal, or(window(4), first(2)))": (KEY <= QUERY) & ((QUERY - KEY < 4) | (KEY < 2)),
    # Most of these rows see nothing.
    "and(window(2), first(3))": (QUERY - KEY < 2) & (KEY < 3),
}


@pytest.mark.parametrize("mask", MASKS)
def test_mask_terms(tmp_path, mask):
    assert_close(attend(tmp_path, mask), expected_attention(MASKS[mask]))


def test_tokens_outside_spans_share_none(tmp_path):
    result = attend(tmp_path, "spans", "--span", "4:8", "--span", "8:12")
    visible = (QUERY // 4 == KEY // 4) & (KEY >= 4) & (KEY < 12)
    assert_close(result, expected_attention(visible))


def test_the_tensor_term(tmp_path):
    before = """
      %visible = llm.elementwise %noise : (tensor<?x24xf32>) -> tensor<?x24xi1> {
      ^bb0(%x: f32):
        %zero = arith.constant 0.0 : f32
        %positive = arith.cmpf ogt, %x, %zero : f32
        llm.yield %positive : i1
      }"""
    operands = "visible(%visible : tensor<?x24xi1>)"
    result = attend(
        tmp_path, "and(causal, tensor)", before=before, operands=operands, noise=NOISE[:, 0]
    )
    assert_close(result, expected_attention((KEY <= QUERY) & (NOISE[:, 0] > 0)))


@pytest.mark.parametrize("bias", [NOISE, NOISE[:, 0]], ids=["per_head", "shared"])
def test_score_changes_apply_in_order(tmp_path, bias):
    sinks = np.linspace(-2, 5, HEADS)
    operands = f"bias(%bias : {tensor(*bias.shape[1:])}) sinks(%sinks : !llm.weight<f32, 6>)"
    score = "scale(0.25), softcap(1.5), alibi(8)"
    result = attend(tmp_path, "causal", score=score, operands=operands, bias=bias, sinks=sinks)

    # The slopes of four heads, and then every other one of eight.
    slopes = 2.0 ** -np.array([2, 4, 6, 8, 1, 3])[:, None, None]
    added = slopes * (KEY - QUERY) + bias.reshape(ROWS, -1, ROWS).swapaxes(0, 1)
    expected = expected_attention(KEY <= QUERY, lambda s: 1.5 * np.tanh(s / 1.5) + added, sinks)
    assert_close(result, expected)


@pytest.mark.parametrize("element", ["f16", "bf16", "f8E4M3FN", "f8E5M2FNUZ"])
def test_a_very_negative_bias_hides_a_key_even_if_it_holds_nan(tmp_path, element):
    visible = (NOISE[:, 0] > 0) & (KEY != 7) & (QUERY != 5)
    poisoned = np.where(np.arange(ROWS)[:, None, None] == 7, np.nan, 0)
    before = f"""
      %bias = llm.elementwise %wide : (tensor<?x24xf32>) -> tensor<?x24x{element}> {{
      ^bb0(%x: f32):
        %narrow = arith.truncf %x : f32 to {element}
        llm.yield %narrow : {element}
      }}"""
    inputs = {"wide": np.where(visible, 0, -np.inf), "k": KEYS + poisoned, "v": VALUES + poisoned}
    operands = f"bias(%bias : tensor<?x24x{element}>)"
    result = attend(tmp_path, "full", before=before, operands=operands, **inputs)
    assert_close(result, expected_attention(visible))


def round_as_libggml(values, name):
    library = ctypes.CDLL(str(need_peer("lib/libggml-base.so")))
    blocks = np.zeros(gguf.quant_shape_to_byte_shape(values.shape, weight_type(name)), np.uint8)
    quantize = getattr(library, f"quantize_row_{name}_ref")
    quantize(values.ctypes, blocks.ctypes, ctypes.c_int64(values.size))
    return gguf.dequantize(blocks, weight_type(name))


def rounded(values, name):
    values = values.astype(np.float32)
    if name in ("fp8", "fnuz"):
        dtype = ml_dtypes.float8_e4m3fn if name == "fp8" else ml_dtypes.float8_e4m3fnuz
        largest = float(ml_dtypes.finfo(dtype).max)
        return values.clip(-largest, largest).astype(dtype).astype(np.float32)
    if name == "iq4_nl":
        return round_as_libggml(values, name)
    return gguf.dequantize(gguf.quantize(values, weight_type(name)), weight_type(name))


@pytest.mark.parametrize(
    "name", ["f16", "bf16", "fp8", "fnuz", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
)
def test_values_are_rounded_to_the_cache_format(tmp_path, name):
    values = VALUES * np.geomspace(1e-3, 1e3, ROWS)[:, None, None]
    values[3] = 0
    flags = ["--round-cache", *(["--fnuz"] if name == "fnuz" else [])]
    formats = ("f16", "fp8" if name == "fnuz" else name)
    # A query that sees only itself gives its own value back.
    result = attend(tmp_path, "and(causal, window(1))", *flags, formats=formats, v=values)
    np.testing.assert_array_equal(result[:, ::3], rounded(values, name))


def test_keys_are_rounded_only_on_request(tmp_path):
    exact = attend(tmp_path, "causal", formats=("q4_0", "f16"))
    assert_close(exact, expected_attention(KEY <= QUERY))
    result = attend(tmp_path, "causal", "--round-cache", formats=("q4_0", "f16"))
    assert_close(result, expected_attention(KEY <= QUERY, keys=rounded(KEYS, "q4_0")), 1e-3)


def test_hadamard_inside_a_fusion(tmp_path):
    body = f"""
      %unused, %result = llm.fusion rows -> {ROW_TYPE}, {ROW_TYPE} {{
        %turned = llm.hadamard %x size(16) : {ROW_TYPE}
        llm.yield %x, %turned : {ROW_TYPE}, {ROW_TYPE}
      }}"""
    matrix = np.ones((1, 1))
    while len(matrix) < 16:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    expected = (KEYS.reshape(-1, 16) @ matrix / 4).reshape(KEYS.shape)
    assert_close(evaluate(tmp_path, body, KEYS.shape, {"x": KEYS}), expected)


def test_partial_rope_on_halves(tmp_path):
    body = f"""%result = llm.rope %x, %batch halves dims(4) base(100.0)
        {{factor = 2.0 : f32, divisors = array<f32: 1.0, 3.0>}} : {ROW_TYPE}"""
    angles = QUERY[:, :, None] * np.array([1, 0.1 / 3]) / 2
    turned = (KEYS[..., :2] + 1j * KEYS[..., 2:4]) * np.exp(1j * angles)
    expected = np.concatenate([turned.real, turned.imag, KEYS[..., 4:]], axis=-1)
    assert_close(evaluate(tmp_path, body, KEYS.shape, {"x": KEYS}), expected)


def choice(logic):
    return f"""%below = arith.cmpf olt, %a, %b : f32
               %zero = arith.constant 0.0 : f32
               %positive = arith.cmpf ugt, %a, %zero : f32
               %true = arith.constant true
               %negative = arith.xori %positive, %true : i1
               %chosen = arith.{logic} %below, %negative : i1
               %r = arith.select %chosen, %a, %b"""


SCALAR_OPS = {
    "subf": ("%r = arith.subf %a, %b", np.subtract),
    "maxnumf": ("%r = arith.maxnumf %a, %b", np.fmax),
    "minnumf": ("%r = arith.minnumf %a, %b", np.fmin),
    "absf": ("%r = math.absf %a", lambda a, _: np.abs(a)),
    "log": ("%r = math.log %a", lambda a, _: np.log(a)),
    "sqrt": ("%r = math.sqrt %a", lambda a, _: np.sqrt(a)),
    "rsqrt": ("%r = math.rsqrt %a", lambda a, _: a**-0.5),
    "andi": (choice("andi"), lambda a, b: np.where((a < b) & (a <= 0), a, b)),
    "ori": (choice("ori"), lambda a, b: np.where((a < b) | (a <= 0), a, b)),
    "truncf": (
        "%n = arith.truncf %a : f32 to f8E4M3FN  %r = arith.extf %n",
        lambda a, _: rounded(a, "fp8"),
    ),
}


@pytest.mark.parametrize("name", SCALAR_OPS)
def test_scalar_ops(tmp_path, name):
    ops, function = SCALAR_OPS[name]
    left, right = (KEYS * 300).astype(np.float32), (VALUES[0, 0] * 300).astype(np.float32)
    left[0, 0, 0] = np.nan
    body = f"""
      %result = llm.elementwise %left, %right : ({ROW_TYPE}, !llm.weight<f32, 32>) -> {ROW_TYPE} {{
      ^bb0(%a: f32, %b: f32):
        {ops} : {"f8E4M3FN to f32" if name == "truncf" else "f32"}
        llm.yield %r : f32
      }}"""
    result = evaluate(tmp_path, body, KEYS.shape, {"left": left, "right": right})
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(result, function(left, right), rtol=1e-6, equal_nan=True)


def test_an_op_without_a_meaning_is_refused_by_name(tmp_path):
    body = "%result = llm.all_reduce %x : tensor<?x64xf32>"
    path = write_module(tmp_path, body, (ROWS, 64), {"x": KEYS.reshape(ROWS, 64)})
    assert "cannot evaluate 'llm.all_reduce'" in refusal(path, tokens=[0])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"x"', '"y"', "has no tensor 'y'"),
        ("24x64", "25x64", "is 24x64, but the module declares 25x64"),
        ("@decoder", "@main", "@decoder"),
        ("size(16)", "size(5)", "m.mlir:6:"),
        ("inputs.safetensors", "absent.safetensors", "absent.safetensors"),
    ],
)
def test_a_wrong_module_is_refused(tmp_path, old, new, cause):
    body = f"%result = llm.hadamard %x size(16) : {ROW_TYPE}"
    path = write_module(tmp_path, body, KEYS.shape, {"x": KEYS})
    path.write_text(path.read_text().replace(old, new))
    assert cause in refusal(path, tokens=[0])
