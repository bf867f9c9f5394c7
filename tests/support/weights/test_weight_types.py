"""Weights decode and encode bit for bit as in the `gguf` and `ml_dtypes` packages."""

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from harness.gguf_file import weight_type, write_entries
from harness.importing import dump_weights


def assert_same_floats(values, expected):
    """Tells zeros of different signs apart, but not NaNs."""
    expected = expected.astype(np.float32).ravel()
    np.testing.assert_array_equal(np.isnan(values), np.isnan(expected))
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(
        values[numbers].view(np.uint32), expected[numbers].view(np.uint32)
    )


def encode(folder, values, type_name):
    safetensors.numpy.save_file({"w": values}, folder / "w.safetensors")
    dump_weights(folder / "w.safetensors", type_name)
    return np.fromfile(folder / "w.bytes", np.uint8)


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
)
def test_every_code_of_a_narrow_float_decodes(tmp_path, dtype):
    size = np.dtype(dtype).itemsize
    codes = np.arange(256**size).astype(f"u{size}").view(dtype)
    safetensors.numpy.save_file({"w": codes}, tmp_path / "w.safetensors")
    dump_weights(tmp_path / "w.safetensors")
    assert_same_floats(np.fromfile(tmp_path / "w.f32", np.float32), codes)


@pytest.mark.parametrize(
    "name",
    [
        *["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "MXFP4"],
        *["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "IQ3_S", "IQ3_XXS"],
    ],
)
def test_random_bytes_decode_as_in_ggml(tmp_path, name):
    stored = weight_type(name)
    shape = gguf.quant_shape_to_byte_shape((3, 50, 768), stored)
    blocks = np.random.default_rng(1).integers(256, size=shape, dtype=np.uint8)
    write_entries(tmp_path / "w.gguf", tensors={"w": (blocks, stored)}, architecture="any")
    dump_weights(tmp_path / "w.gguf")
    with np.errstate(invalid="ignore", over="ignore"):
        expected = gguf.dequantize(blocks, stored)
    assert_same_floats(np.fromfile(tmp_path / "w.f32", np.float32), expected)


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("BF16", ml_dtypes.bfloat16)])
def test_floats_round_to_nearest_even(tmp_path, name, dtype):
    # The ties of both types, at every exponent, with their neighbours.
    ties = np.arange(0, 2**32, 2**12, dtype=np.uint32)
    values = np.stack([ties, ties + 1, ties - 1]).view(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        expected = values.astype(dtype)
    assert_same_floats(encode(tmp_path, values, name).view(dtype).astype(np.float32), expected)


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_blocks_encode_as_in_ggml(tmp_path, name):
    random = np.random.default_rng(2)
    wide = random.standard_normal((2000, 32)) * 10 ** random.uniform(-9, 4, (2000, 1))
    # With a step of 1, halves are ties; the extreme value comes with both signs.
    extreme = 127 if name == "Q8_0" else 8
    ties = random.integers(-2 * extreme, 2 * extreme + 1, (500, 32)) / 2
    ties[:, 5] = random.choice([-extreme, extreme], 500)
    below_ties = np.nextafter(ties.astype(np.float32), np.float32(0))
    below_ties[:, 5] = extreme
    values = np.concatenate([wide, ties, below_ties, np.zeros((2, 32))], dtype=np.float32)
    values = values.reshape(-1, 64)
    expected = gguf.quantize(values, weight_type(name))
    np.testing.assert_array_equal(encode(tmp_path, values, name), expected.ravel())


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_quantizing_does_not_hide_a_weight_that_is_not_finite(tmp_path, name, bad):
    values = np.ones((1, 64), np.float32)
    values[0, 7] = bad
    encode(tmp_path, values, name)
    decoded = np.fromfile(tmp_path / "w.f32", np.float32)
    assert not np.isfinite(decoded[7])
    np.testing.assert_allclose(decoded[32:], 1, rtol=1e-3)
