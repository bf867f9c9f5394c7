"""Every matrix instruction against NumPy, with fragments laid out as AMD's matrix instruction
calculator prints them (for gfx950's own, as Composable Kernel does)."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

from harness.simulated_gpu import CDNA, Gpu, compile_hip, wave_size


@dataclass
class Matrix:
    builtin: str
    size: int
    depth: int
    dtype: type
    fragment: str  # The C type of one lane's A and B.
    signs: tuple = ()  # For iu8: whether A and B are signed.

    @property
    def is_integer(self):
        return self.dtype == np.int8


def instructions_of(target):
    half, brain, byte = np.float16, ml_dtypes.bfloat16, np.int8
    fp8 = ml_dtypes.float8_e4m3fnuz if target == "gfx942" else ml_dtypes.float8_e4m3fn
    bf8 = ml_dtypes.float8_e5m2fnuz if target == "gfx942" else ml_dtypes.float8_e5m2
    if target not in CDNA:
        count, end = (8, "w32_gfx12") if target == "gfx1201" else (16, "w32")
        words = f"Vector<i32, {count // 4}>"
        found = [
            Matrix(f"wmma_f32_16x16x16_f16_{end}", 16, 16, half, f"Vector<f16, {count}>"),
            Matrix(f"wmma_f32_16x16x16_bf16_{end}", 16, 16, brain, f"Vector<i16, {count}>"),
        ]
        for signs in [(1, 1), (0, 1), (1, 0), (0, 0)]:
            found.append(Matrix(f"wmma_i32_16x16x16_iu8_{end}", 16, 16, byte, words, signs))
        if target == "gfx1201":
            found.append(Matrix(f"wmma_f32_16x16x16_fp8_fp8_{end}", 16, 16, fp8, words))
        return found

    kinds = [("f16", 16, half, "Vector<f16, 4>"), ("f32", 4, np.float32, "f32")]
    if target in ("gfx908", "gfx90a"):
        kinds += [("bf16", 8, brain, "Vector<i16, 2>"), ("i8", 16, byte, "i32")]
    else:
        kinds += [("_i8", 32, byte, "i64"), ("_fp8_fp8", 32, fp8, "i64")]
        kinds += [("_bf8_bf8", 32, bf8, "i64")]
    if target != "gfx908":
        kinds += [("bf16_1k", 16, brain, "Vector<i16, 4>")]
    if target == "gfx950":
        kinds += [("_f16", 32, half, "Vector<f16, 8>"), ("_bf16", 32, brain, "Vector<bf16, 8>")]
        kinds += [("_i8", 64, byte, "Vector<i32, 4>")]
    return [
        Matrix(f"mfma_{'i32' if dtype == byte else 'f32'}_{n}x{n}x{k}{name}", n, k, dtype, fragment)
        for name, depth, dtype, fragment in kinds
        for n, k in [(16, depth), (32, depth // 2)]
    ]


def place_in_a(target, matrix, i, k):
    """The lane and the element of A[i][k], and of B[k][i]."""
    if target in CDNA:
        each = matrix.depth * matrix.size // 64
        return i + matrix.size * (k // each), k % each
    if target != "gfx1201":
        return i, k
    if np.dtype(matrix.dtype).itemsize == 1:
        return i + 16 * (k // 8), k % 8
    return i + 16 * (k // 4 % 2), 4 * (k // 8) + k % 4


def place_in_d(target, size, i, j):
    if size == 32:
        return j + 32 * (i // 4 % 2), 4 * (i // 8) + i % 4
    if target in CDNA:
        return j + 16 * (i // 4), i % 4
    return (j + 16 * (i // 8), i % 8) if target == "gfx1201" else (j + 16 * (i % 2), i // 2)


def fragments(target, matrix, values):
    lanes, elements = place_in_a(target, matrix, *np.indices(values.shape))
    spread = np.zeros((wave_size(target), elements.max() + 1), values.dtype)
    spread[lanes, elements] = values
    if target.startswith("gfx11"):
        spread[16:] = spread[:16]
    return spread


def load(target):
    source = ""
    for index, matrix in enumerate(instructions_of(target)):
        arguments = "a[THREAD], b[THREAD], d[THREAD]" + (", 0, 0, 0" if target in CDNA else "")
        if matrix.signs:
            arguments = "{}, a[THREAD], {}, b[THREAD], d[THREAD], false".format(*matrix.signs)
        count = matrix.size**2 // wave_size(target)
        sums = f"Vector<{'i32' if matrix.is_integer else 'f32'}, {count}>"
        source += f"""
KERNEL void matrix{index}({matrix.fragment} *a, {matrix.fragment} *b, {sums} *d) {{
  d[THREAD] = __builtin_amdgcn_{matrix.builtin}({arguments});
}}"""
    return Gpu(target, compile_hip(source, target))


@pytest.mark.parametrize("target", [*CDNA, "gfx1100", "gfx1151", "gfx1201"])
def test_products(target):
    gpu, random, lanes = load(target), np.random.default_rng(3), wave_size(target)
    for index, matrix in enumerate(instructions_of(target)):
        # Small integers, so that every sum is exact.
        largest = 128 if matrix.is_integer else 8
        dtypes = [np.int8 if signed else np.uint8 for signed in matrix.signs] or [matrix.dtype] * 2
        shape = (matrix.size, matrix.depth)
        a, b = (random.integers(-largest, largest, shape).astype(dtype) for dtype in dtypes)
        c = random.integers(-1000, 1000, (matrix.size, matrix.size))
        places = place_in_d(target, matrix.size, *np.indices(c.shape))
        d = np.zeros((lanes, c.size // lanes), np.int32 if matrix.is_integer else np.float32)
        d[places] = c

        operands = [fragments(target, matrix, values) for values in (a, b)]
        gpu.launch(f"matrix{index}", *operands, d, block=lanes)
        expected = a.astype(np.float64) @ b.astype(np.float64).T + c
        np.testing.assert_array_equal(d[places], expected, err_msg=str(matrix))


@pytest.mark.parametrize(
    ("target", "index", "elements", "a_places", "b_places", "d_place"),
    [
        # A[9][6] times B[6][3] lands in D[9][3]. Places are (lane, element).
        ("gfx1100", 0, 16, [(9, 6), (25, 6)], [(3, 6), (19, 6)], (19, 4)),
        ("gfx1201", 0, 8, [(25, 2)], [(19, 2)], (19, 1)),
        ("gfx942", 0, 4, [(25, 2)], [(19, 2)], (35, 1)),
        ("gfx942", 1, 4, [(41, 2)], [(35, 2)], (3, 5)),
    ],
)
def test_spot_values(target, index, elements, a_places, b_places, d_place):
    lanes = wave_size(target)
    a, b = np.zeros((2, lanes, elements), np.float16)
    for a_place, b_place in zip(a_places, b_places, strict=True):
        a[a_place], b[b_place] = 3, 5
    d = np.zeros((lanes, instructions_of(target)[index].size ** 2 // lanes), np.float32)
    load(target).launch(f"matrix{index}", a, b, d, block=lanes)
    assert d[d_place] == 15 and np.count_nonzero(d) == 1


@pytest.mark.parametrize(("target", "expected"), [("gfx90a", 0), ("gfx942", 2**-16)])
def test_only_cdna2_flushes_f16_denormals(target, expected):
    a, b = np.full((64, 4), 2**-20, np.float16), np.ones((64, 4), np.float16)
    d = np.zeros((64, 4), np.float32)
    load(target).launch("matrix0", a, b, d)
    assert (d == expected).all()
