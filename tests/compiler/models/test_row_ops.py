"""Norms, slices, rope amplitudes and scalar functions match NumPy, in kernels and on the CPU."""

import math

import numpy as np
import pytest
import safetensors.numpy

from harness.tiny_models import interpreted_logits

ROWS = 5
RANDOM = np.random.default_rng(7)
# Its mean is far from zero, and no size is a whole number of a thread's runs.
INPUT = (RANDOM.standard_normal((ROWS, 150)) + 3).astype(np.float32)
GAIN, BIAS = RANDOM.standard_normal((2, 3, 20), np.float32)
MAGNITUDES = np.geomspace(1e-9, 30, ROWS * 150).reshape(ROWS, 150).astype(np.float32)

HEADS = "tensor<?x3x20xf32>"
PER_HEAD = "!llm.weight<f32, 3x20>"
SLICED = INPUT[:, 7:].reshape(ROWS, -1)[:, np.arange(3)[:, None] * 45 + np.arange(20)]
ON_HEADS = f"""
  %gain = llm.weight "gain" : {PER_HEAD}
  %bias = llm.weight "bias" : {PER_HEAD}
  %heads = llm.slice %x offset(7) stride(45) : tensor<?x150xf32> -> {HEADS}"""


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 0.25)


def turned(x):
    angles = np.arange(ROWS)[:, None, None] * 100.0 ** (-np.arange(4) / 4)
    pairs = (x[..., :4] + 1j * x[..., 4:8]) * 1.5 * np.exp(1j * angles)
    return np.concatenate([pairs.real, pairs.imag, x[..., 8:]], axis=-1)


def logits_of_each(store, folder, body, result_type, width, table):
    """`body` makes %result from %x, the rows of `table`. Yields the CPU's result, then a GPU's."""
    safetensors.numpy.save_file({"x": table, "gain": GAIN, "bias": BIAS}, folder / "w.safetensors")
    rows, outputs = f"tensor<?x{width}xf32>", f"tensor<?x{width}xf32, #llm.outputs>"
    stored = f"!llm.weight<f32, {ROWS}x150>"
    path = folder / "m.mlir"
    path.write_text(f"""
      module attributes {{llm.context_length = {ROWS}, llm.source = "w.safetensors"}} {{
        func.func @decoder(%batch: !llm.batch) -> {outputs} {{
          %table = llm.weight "x" : {stored}
          %x = llm.position_embedding %table, %batch : {stored} -> tensor<?x150xf32>
          {body}
          %merged = llm.reshape %result : {result_type} -> {rows}
          %logits = llm.output_rows %merged, %batch : {rows} -> {outputs}
          return %logits : {outputs}
        }}
      }}""")
    yield interpreted_logits(path, tokens=[0] * ROWS)
    yield store.compile(path, target="gfx90a").logits([0] * ROWS, "-ub", ROWS - 1)


def test_a_chain_of_ops_on_heads(store, tmp_path):
    body = f"""{ON_HEADS}
      %0 = llm.layer_norm %heads, %gain, %bias epsilon(0.25) : {HEADS}, {PER_HEAD}, {PER_HEAD}
      %1 = llm.rope %0, %batch halves dims(8) base(100.0) {{amplitude = 1.5 : f32}} : {HEADS}
      %result = llm.rms_norm %1 epsilon(0.25) : {HEADS}"""
    normed = rms_norm(SLICED - SLICED.mean(axis=-1, keepdims=True)) * GAIN + BIAS
    expected = rms_norm(turned(normed)).reshape(ROWS, -1)
    for result in logits_of_each(store, tmp_path, body, HEADS, 60, INPUT):
        np.testing.assert_allclose(result, expected, atol=2e-5)


@pytest.mark.parametrize(
    ("name", "function", "table"),
    [
        ("erf", math.erf, MAGNITUDES * RANDOM.choice(np.float32([-1, 1]), MAGNITUDES.shape)),
        ("log1p", math.log1p, np.where((MAGNITUDES < 1) & (INPUT > 3), -MAGNITUDES, MAGNITUDES)),
    ],
)
def test_a_scalar_function_keeps_its_digits_near_zero(store, tmp_path, name, function, table):
    rows = "tensor<?x150xf32>"
    body = f"""
      %result = llm.elementwise %x : ({rows}) -> {rows} {{
      ^bb0(%element: f32):
        %0 = math.{name} %element : f32
        llm.yield %0 : f32
      }}"""
    for result in logits_of_each(store, tmp_path, body, rows, 150, table):
        np.testing.assert_allclose(result, np.vectorize(function)(table), rtol=5e-6)
