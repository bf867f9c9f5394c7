"""Norms, slices, rope amplitudes and scalar functions match NumPy, in kernels and on the CPU."""

import math

import numpy as np
import pytest
import safetensors.numpy

from harness.decoder_text import DecoderText
from harness.tiny_models import interpreted_logits

ROWS = 5
RANDOM = np.random.default_rng(7)
# Its mean is far from zero, and no size is a whole number of a thread's runs.
INPUT = (RANDOM.standard_normal((ROWS, 150)) + 3).astype(np.float32)
GAIN, BIAS = RANDOM.standard_normal((2, 3, 20), np.float32)
MAGNITUDES = np.geomspace(1e-9, 30, ROWS * 150).reshape(ROWS, 150).astype(np.float32)

SLICED = INPUT[:, 7:].reshape(ROWS, -1)[:, np.arange(3)[:, None] * 45 + np.arange(20)]


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 0.25)


def turned(x):
    angles = np.arange(ROWS)[:, None, None] * 100.0 ** (-np.arange(4) / 4)
    pairs = (x[..., :4] + 1j * x[..., 4:8]) * 1.5 * np.exp(1j * angles)
    return np.concatenate([pairs.real, pairs.imag, x[..., 8:]], axis=-1)


def logits_of_each(store, folder, table, make):
    """`make(text, x)` adds ops on the rows of `table`. Yields the CPU's result, then a GPU's."""
    safetensors.numpy.save_file({"x": table, "gain": GAIN, "bias": BIAS}, folder / "w.safetensors")
    text = DecoderText(ROWS, source="w.safetensors")
    result = make(text, text.embedding(text.weight("x", *table.shape), by_position=True))
    path = folder / "m.mlir"
    path.write_text(text.finish(text.reshape(result, math.prod(result.shape))))
    yield interpreted_logits(path, tokens=[0] * ROWS)
    yield store.compile(path, target="gfx90a").logits([0] * ROWS, "-ub", ROWS - 1)


def test_a_chain_of_ops_on_heads(store, tmp_path):
    def chain(text, x):
        gain, bias = text.weight("gain", 3, 20), text.weight("bias", 3, 20)
        x = text.norm(text.slice(x, 7, 45, 3, 20), gain, bias, epsilon=0.25, kind="layer")
        rope = f"llm.rope {x}, %batch halves dims(8) base(100.0) {{amplitude = 1.5 : f32}}"
        return text.norm(text.keeping_type(f"{rope} : {x.type}", x), epsilon=0.25)

    normed = rms_norm(SLICED - SLICED.mean(axis=-1, keepdims=True)) * GAIN + BIAS
    expected = rms_norm(turned(normed)).reshape(ROWS, -1)
    for result in logits_of_each(store, tmp_path, INPUT, chain):
        np.testing.assert_allclose(result, expected, atol=2e-5)


@pytest.mark.parametrize(
    ("name", "function", "table"),
    [
        ("erf", math.erf, MAGNITUDES * RANDOM.choice(np.float32([-1, 1]), MAGNITUDES.shape)),
        ("log1p", math.log1p, np.where((MAGNITUDES < 1) & (INPUT > 3), -MAGNITUDES, MAGNITUDES)),
    ],
)
def test_a_scalar_function_keeps_its_digits_near_zero(store, tmp_path, name, function, table):
    def apply(text, x):
        return text.elementwise([x], f"%scalar = math.{name} %a : f32")

    for result in logits_of_each(store, tmp_path, table, apply):
        np.testing.assert_allclose(result, np.vectorize(function)(table), rtol=5e-6)
