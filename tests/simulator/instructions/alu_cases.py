"""C expressions on a, b and c, each with its meaning in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    **{f"{sign}{8 * size}": np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
}


@dataclass
class Case:
    type: str
    expression: str
    meaning: Callable
    result: str = ""  # The same as `type` if empty.
    width: int = 1  # Values in each operand's vector.
    ulps: int = 0
    limit: float = 0  # If set, inputs are finite and no larger.


def wide(values):
    """As Python integers, which never overflow."""
    return values.astype(object)


def wrap(values, dtype):
    return (values % 2**64).astype(np.uint64).astype(dtype)


def saturate(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def divisor(b):
    return (b & np.iinfo(b.dtype).max) | 1


def quotient(a, b):
    return (a - np.fmod(a, divisor(b))) // divisor(b)


def each(function):
    return lambda a, b, c: np.array([function(int(value)) for value in a], np.uint64)


def integer_cases(name):
    dtype = DTYPES[name]
    size = 8 * dtype.itemsize
    unsigned, mask, top = f"u{size}", size - 1, np.iinfo(dtype).max
    # Narrow operands are promoted to int, whose overflow would be undefined.
    work = f"u{max(size, 32)}"
    minimum, maximum = "__builtin_elementwise_min", "__builtin_elementwise_max"
    table = {
        f"({work})a * b + c": lambda a, b, c: a * b + c,
        f"({work})a - b + c": lambda a, b, c: a - b + c,
        f"({unsigned})a << (b & {mask})": lambda a, b, c: a << (b & mask),
        f"a >> (b & {mask})": lambda a, b, c: a >> (b & mask),
        f"a / ({name})((b & {top}ul) | 1)": lambda a, b, c: quotient(a, b),
        f"a % ({name})((b & {top}ul) | 1)": lambda a, b, c: np.fmod(a, divisor(b)),
        f"{minimum}({maximum}(a, b), c)": lambda a, b, c: np.minimum(np.maximum(a, b), c),
        f"{minimum}({minimum}(a, b), c)": lambda a, b, c: np.minimum(np.minimum(a, b), c),
        "a < 3 ? 3 : a > 40 ? 40 : a": lambda a, b, c: np.clip(a, 3, 40),
        "(a < b) + 2 * (a >= c) + 4 * (b != c)": lambda a, b, c: (
            (a < b) + 2 * (a >= c) + 4 * (b != c)
        ),
        "(a & b) ^ (~a | c)": lambda a, b, c: (a & b) ^ (~a | c),
        "__builtin_elementwise_add_sat(a, b)": lambda a, b, c: saturate(wide(a) + wide(b), dtype),
        "__builtin_elementwise_sub_sat(a, b)": lambda a, b, c: saturate(wide(a) - wide(b), dtype),
    }
    cases = [Case(name, *entry) for entry in table.items()]
    cases.append(Case(name, "a", lambda a, b, c: a, "f32"))
    if size >= 32:
        double = f"{'un' * (name[0] == 'u')}signed __int128"
        cases.append(
            Case(
                name,
                f"({double})a * b >> {size}",
                lambda a, b, c: wrap(wide(a) * wide(b) >> size, dtype),
            )
        )
    if size <= 16:
        packed = {
            "a * b + c": lambda a, b, c: a * b + c,
            "a.yx - b": lambda a, b, c: swapped(a) - b,
            f"a >> (b & ({name}){mask})": lambda a, b, c: a >> (b & mask),
            f"{maximum}(a, b)": lambda a, b, c: np.maximum(a, b),
        }
        cases += [Case(name, *entry, width=2) for entry in packed.items()]
    return cases


def swapped(pairs):
    return pairs.reshape(-1, 2)[:, ::-1].ravel()


def exact_fma(a, b, c):
    """Rounded to odd in f64, so that one more rounding gives the correctly rounded result."""
    product = a.astype(np.float64) * b
    total = product + c
    error = np.where(abs(product) >= abs(c), c - (total - product), product - (total - c))
    is_even = total.view(np.uint64) % 2 == 0
    return np.where(is_even & (abs(error) > 0), np.nextafter(total, error * np.inf), total)


def float_cases(name):
    minimum, maximum = "__builtin_elementwise_minnum", "__builtin_elementwise_maxnum"
    fma = "__builtin_elementwise_fma"
    table = {
        "a + b": lambda a, b, c: a + b,
        "a - __builtin_elementwise_abs(b)": lambda a, b, c: a - abs(b),
        "-a * b": lambda a, b, c: -a * b,
        "a / b": lambda a, b, c: a / b,
        f"{minimum}({maximum}(a, b), c)": lambda a, b, c: np.fmin(np.fmax(a, b), c),
        f"{maximum}({maximum}(a, b), c)": lambda a, b, c: np.fmax(np.fmax(a, b), c),
        f"{minimum}({maximum}(({name})(a * b), ({name})0), ({name})1)": (
            lambda a, b, c: np.fmin(np.fmax(a * b, a.dtype.type(0)), a.dtype.type(1))
        ),
        "__builtin_elementwise_maximum(a, b)": lambda a, b, c: np.maximum(a, b),
        "a < b ? c : !(a >= c) ? b : a": lambda a, b, c: np.where(a < b, c, np.where(a >= c, a, b)),
        "__builtin_isinf(a) + 2 * __builtin_isnormal(b)": lambda a, b, c: (
            np.isinf(a) + 2 * (np.isfinite(b) & (abs(b) >= ml_dtypes.finfo(b.dtype).tiny))
        ),
        "__builtin_elementwise_floor(a)": lambda a, b, c: np.floor(a),
        "__builtin_elementwise_ceil(a)": lambda a, b, c: np.ceil(a),
        "__builtin_elementwise_roundeven(a)": lambda a, b, c: np.rint(a),
        "__builtin_elementwise_sqrt(a)": lambda a, b, c: np.sqrt(a),
    }
    cases = [Case(name, *entry) for entry in table.items()]
    cases += [
        Case(name, "(f32)a", lambda a, b, c: single(a), to) for to in ("f16", "f32") if to != name
    ]
    cases.append(Case(name, "a", lambda a, b, c: np.trunc(a), "i32", limit=6e4))
    if name in ("f16", "f32"):
        cases += [
            Case(name, f"{fma}(a, -b, c)", lambda a, b, c: exact_fma(a, -b, c)),
            Case(name, "a.yx * b + -c", lambda a, b, c: swapped(a) * b - c, width=2),
            Case(name, f"a * ({name})2 + ({name})0.3", lambda a, b, c: a * 2 + 0.3, width=2),
            Case(
                name,
                f"{fma}(a, b.xx, c)",
                lambda a, b, c: exact_fma(a, b[::2].repeat(2), c),
                width=2,
            ),
        ]
    return cases


def fields(words, dtype):
    return words.view(dtype).reshape(len(words), -1)


def byte_permute(a, b, c):
    data = np.hstack([fields(b, np.uint8), fields(a, np.uint8)])
    signs = (data[:, 1::2] >> 7) * np.uint8(255)
    constants = np.tile(np.uint8([0, 255, 255, 255]), (len(a), 1))
    choices = np.hstack([data, signs, constants])
    return np.take_along_axis(choices, fields(c, np.uint8) & 15, axis=1).view(np.uint32).ravel()


def dot4(first, second):
    def meaning(a, b, c):
        return (fields(a, first).astype(np.int64) * fields(b, second)).sum(axis=1) + c

    return meaning


def double(function):
    return lambda a, b, c: function(a.astype(np.float64))


def single(values):
    return values.astype(np.float32)


COMMON = [
    *(case for name in ("u8", "i8", "u16", "i16") for case in integer_cases(name)),
    *(case for name in ("u32", "i32", "u64", "i64") for case in integer_cases(name)),
    *(case for name in ("f16", "bf16", "f32", "f64") for case in float_cases(name)),
    Case("u32", "__builtin_popcount(a)", each(int.bit_count)),
    Case("u64", "a ? __builtin_clzl(a) : 64", each(lambda value: 64 - value.bit_length())),
    Case("u32", "__builtin_ffs(a)", each(lambda value: (value & -value).bit_length())),
    Case("u32", "__builtin_bitreverse32(a)", each(lambda value: int(f"{value:032b}"[::-1], 2))),
    Case("u32", "__builtin_bswap32(a)", lambda a, b, c: a.byteswap()),
    Case("u32", "__builtin_rotateright32(a, b)", lambda a, b, c: a >> b % 32 | a << -b % 32),
    Case("u32", "(a >> 7 & 31) | b << 9", lambda a, b, c: (a >> 7 & 31) | b << 9),
    Case("i32", "(i32)((u32)a << 7) >> 20", lambda a, b, c: a << 7 >> 20),
    Case("i32", "(a >> 8) * (u32)(b >> 9) + c", lambda a, b, c: (a >> 8) * (b >> 9) + c),
    Case(
        "i32", "(i8)(a >> 8) * (u16)(b >> 16)", lambda a, b, c: (a << 16 >> 24) * (b >> 16 & 65535)
    ),
    Case("i32", "(i64)a * b + c", lambda a, b, c: a.astype(np.int64) * b + c, "i64"),
    Case("u32", "a >> 16 & 255", lambda a, b, c: a >> 16 & 255, "f32"),
    Case("u32", "__builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f)", byte_permute),
    Case("f32", "a", lambda a, b, c: a, "bf16"),
    Case("f32", "a", lambda a, b, c: np.trunc(a), "i64", limit=1e18),
    Case(
        "f32", "__builtin_ldexpf(a, (i32)b)", lambda a, b, c: np.ldexp(a, b.astype(int)), limit=200
    ),
    Case("f32", "__builtin_exp2f(a)", double(np.exp2), ulps=1),
    Case("f32", "__builtin_log2f(a)", double(np.log2), ulps=1),
    Case("f32", "__builtin_expf(a)", double(np.exp), ulps=2),
    Case("f32", "__builtin_amdgcn_rsqf(2 + a * a)", lambda a, b, c: (2 + a * a) ** -0.5, ulps=1),
    Case(
        "f32",
        "2 + __builtin_amdgcn_sinf(a)",
        double(lambda x: 2 + np.sin(2 * np.pi * x)),
        ulps=1,
        limit=200,
    ),
    Case(
        "f32",
        "2 + __builtin_amdgcn_cosf(a)",
        double(lambda x: 2 + np.cos(2 * np.pi * x)),
        ulps=1,
        limit=200,
    ),
    Case("f16", "__builtin_fmaf(a, -b, c)", lambda a, b, c: exact_fma(a, -b, c), "f32"),
    Case(
        "f16",
        "__builtin_fmaf(a, b, 0.1f)",
        lambda a, b, c: single(exact_fma(a, b, np.float32(0.1))),
    ),
]


def half_dot(a, b, c):
    a, b = (fields(words & 0x87FF87FF | 0x3C003C00, np.float16) for words in (a, b))
    return (a.astype(np.float64) * b).sum(axis=1) + 16 + c % 8


# The factors lie between 1 and 2 in size, so no term cancels the sum.
HALVES = "bits<Vector<f16, 2>>({} & 0x87ff87ff | 0x3c003c00)"
HALF_DOT = f"__builtin_amdgcn_fdot2({HALVES.format('a')}, {HALVES.format('b')}, 16 + c % 8, false)"
COMMON.append(Case("u32", HALF_DOT, half_dot, "f32", ulps=2))

SIGNED_DOT = [Case("i32", "__builtin_amdgcn_sdot4(a, b, c, false)", dot4(np.int8, np.int8))]
MIXED_DOTS = [
    Case("i32", "__builtin_amdgcn_sudot4(true, a, true, b, c, false)", dot4(np.int8, np.int8)),
    Case("i32", "__builtin_amdgcn_sudot4(false, a, true, b, c, false)", dot4(np.uint8, np.int8)),
    Case("i32", "__builtin_amdgcn_sudot4(true, a, false, b, c, false)", dot4(np.int8, np.uint8)),
]


def float8_cases(name, dtype):
    def decode(byte):
        return lambda a, b, c: single(fields(a, dtype)[:, byte])

    def encode(a, b, c):
        high = np.stack([a, b], axis=1).astype(dtype).view(np.uint16).ravel()
        return high.astype(np.uint32) << 16 | 0x5678

    builtin = "__builtin_amdgcn_cvt"
    largest = float(ml_dtypes.finfo(dtype).max)
    return [
        *(Case("u32", f"{builtin}_f32_{name}(a, {n})", decode(n), "f32") for n in range(4)),
        Case("u32", f"{builtin}_pk_f32_{name}(a, true)[1]", decode(3), "f32"),
        Case("u32", f"{builtin}_pk_f32_{name}(a, false)[0]", decode(0), "f32"),
        Case(
            "f32", f"{builtin}_pk_{name}_f32(a, b, 0x12345678, true)", encode, "u32", limit=largest
        ),
    ]


def cases_for(target):
    cases = COMMON + (MIXED_DOTS if target.startswith(("gfx11", "gfx12")) else SIGNED_DOT)
    if target == "gfx942":
        cases += float8_cases("fp8", ml_dtypes.float8_e4m3fnuz)
        cases += float8_cases("bf8", ml_dtypes.float8_e5m2fnuz)
    if target in ("gfx950", "gfx1201"):
        cases += float8_cases("fp8", ml_dtypes.float8_e4m3fn)
        cases += float8_cases("bf8", ml_dtypes.float8_e5m2)
    return cases
