"""What a head becomes in each cache format, by the gguf and ml_dtypes packages."""

import math

import gguf
import ml_dtypes
import numpy as np

BLOCK_FORMATS = ["q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
ELEMENT_FORMATS = ["f16", "bf16", "fp8"]
FORMATS = ELEMENT_FORMATS + BLOCK_FORMATS

FLOAT_TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}


def largest(name):
    return float(ml_dtypes.finfo(FLOAT_TYPES[name]).max)


def round_to(values, name):
    """Rounds to a type of `FLOAT_TYPES`. The fp8 types saturate."""
    if name.startswith("f8"):
        values = np.clip(values, -largest(name), largest(name))
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(FLOAT_TYPES[name]).astype(np.float64)


def fp8_type(target):
    return "f8E4M3FNUZ" if target == "gfx942" else "f8E4M3FN"


def operand_type(cache_format):
    """The type in which a format, and whatever it is multiplied by, enters the matrix unit."""
    return "bf16" if cache_format == "bf16" else "f16"


def rotate(heads, size):
    """Multiplies each run of `size` elements by the orthonormal Hadamard matrix."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron([[1, 1], [1, -1]], matrix)
    return (heads.reshape(-1, size) @ matrix / math.sqrt(size)).reshape(heads.shape)


def _round_iq4_nl(blocks):
    """The gguf package only decodes this format. ggml picks levels, then refits the scale."""
    levels = np.array(gguf.quants.IQ4_NL.kvalues, np.float64)
    extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1)[:, None], axis=1)
    middles = (levels[1:] + levels[:-1]) / 2
    chosen = levels[np.searchsorted(middles, blocks / extreme * levels[0])]
    scale = (blocks**3 * chosen).sum(axis=1) / (blocks**2 * chosen**2).sum(axis=1)
    return chosen * round_to(scale, "f16")[:, None]


def _round_blocks(heads, cache_format):
    blocks = heads.reshape(-1, 32)
    if cache_format == "iq4_nl":
        return _round_iq4_nl(blocks).reshape(heads.shape)
    kind = gguf.GGMLQuantizationType[cache_format.upper()]
    stored = gguf.quants.quantize(blocks.astype(np.float32), kind)
    return gguf.quants.dequantize(stored, kind).reshape(heads.shape)


def cached(heads, cache_format, target):
    """The values that attention multiplies, after they have been through the cache."""
    if cache_format in BLOCK_FORMATS:
        return round_to(_round_blocks(heads, cache_format), "f16")
    return round_to(heads, fp8_type(target) if cache_format == "fp8" else cache_format)


def steady_heads(random, shape, cache_format, rotation):
    """Normal heads in which no element is so near a rounding boundary that f32 noise decides it."""
    heads = random.standard_normal(shape)
    if cache_format not in BLOCK_FORMATS:
        return heads.astype(np.float32)
    blocks = heads.reshape(-1, 32)
    unsteady = np.arange(len(blocks))
    while unsteady.size:
        blocks[unsteady] = drawn = random.standard_normal((unsteady.size, 32))
        noise = 1e-5 * random.choice([-1, 1], drawn.shape)
        above, below = (_round_blocks(drawn + step, cache_format) for step in (noise, -noise))
        unsteady = unsteady[(above != below).any(axis=1)]
    return rotate(heads, rotation).astype(np.float32)
