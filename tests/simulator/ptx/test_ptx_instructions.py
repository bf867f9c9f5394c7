"""Single PTX instructions against Python's exact numbers, NumPy and ml_dtypes."""

from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo, float8_e4m3fn, float8_e5m2

from harness.cuda_client import HEADER, Cuda, run_probe

COUNT = 256
TYPES = {
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in [8, 16, 32, 64]},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in [8, 16, 32, 64]},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in [16, 32, 64]},
    "bf16": np.dtype(bfloat16),
    "e4m3": np.dtype(float8_e4m3fn),
    "e5m2": np.dtype(float8_e5m2),
}


def operands(name, seed):
    """Any bits, ordinary values and the type's edges. A `count` is a small u32."""
    random = np.random.default_rng(seed)
    if name == "count":
        return random.integers(0, 70, COUNT, np.uint32)
    dtype = TYPES[name]
    values = np.frombuffer(random.bytes(COUNT * dtype.itemsize), dtype).copy()
    if dtype.kind in "iu":
        edges = [0, 1, np.iinfo(dtype).max, np.iinfo(dtype).min, -1 if dtype.kind == "i" else 2]
        values[:96] = random.integers(-40, 40, 96).astype(dtype)
    else:
        tiny, largest = finfo(dtype).smallest_subnormal, finfo(dtype).max
        edges = [0, -0.0, 1, 0.5, -2.5, np.inf, -np.inf, np.nan, tiny, largest]
        values[:192] = random.normal(0, 9, 192).astype(dtype)
    values[:64] = np.array(edges, dtype)[random.integers(0, len(edges), 64)]
    return values


def execute(instruction, result, sources, per_thread=1):
    """The instruction names its operands d, a, b, c and e. It may use the predicate p."""
    output = np.zeros(COUNT, TYPES[result])
    arrays = [output, *sources]
    bits = {name: 8 * a.itemsize * per_thread for name, a in zip("dabce", arrays, strict=False)}

    def point_at(name):
        return f"ld.param.u64 at, [{name}s]; mad.wide.u32 at, index, {bits[name] // 8}, at;"

    loads = [
        f".reg .b{max(width, 16)} {name}; {point_at(name)} ld.global.b{width} {name}, [at];"
        for name, width in bits.items()
    ]
    text = f"""{HEADER} .entry probe({", ".join(f".param .u64 {name}s" for name in bits)}) {{
        .reg .pred p; .reg .b32 index; .reg .b64 at; mov.u32 index, %tid.x;
        {" ".join(loads)} {instruction}; {point_at("d")} st.global.b{bits["d"]} [at], d; }}"""
    cuda = Cuda()
    cuda.run(cuda.function(text), *arrays, block=COUNT // per_thread)
    return output


def with_operands(opcode, count):
    return opcode if " " in opcode else f"{opcode} d, {', '.join('abce'[:count])}"


def sources_of(names):
    return [operands(name, seed) for seed, name in enumerate(names.split())]


def toward_zero(a, b):
    return int(Fraction(a, b)) if b else None


def field(a, start, length, bits, signed):
    """As the manual's loop over the result's bits."""
    sign = a >> min(start + length - 1, bits - 1) & 1 if signed and length else 0
    return sum(
        (a >> start + i & 1 if i < length and start + i < bits else sign) << i for i in range(bits)
    )


def bytes_of(a, signed):
    return np.uint32([a]).view(np.int8 if signed else np.uint8).tolist()


def permute(a, b, c):
    table = bytes_of(a, False) + bytes_of(b, False)
    picks = [c >> 4 * i & 15 for i in range(4)]
    picked = [255 * (table[pick & 7] >> 7) if pick & 8 else table[pick] for pick in picks]
    return int.from_bytes(bytes(picked), "little")


def on_halves(function, dtype):
    def packed(a, b):
        return int(function(*(np.uint32([x]).view(dtype) for x in (a, b))).view(np.uint32)[0])

    return packed


# The opcode, then the types of its result and its sources. None is a result that is unspecified.
INTEGERS = {
    "add.s64: s64 s64 s64": lambda a, b: a + b,
    "add.s16x2: u32 u32 u32": on_halves(np.add, np.int16),
    "max.s16x2: u32 u32 u32": on_halves(np.maximum, np.int16),
    "min.u16x2: u32 u32 u32": on_halves(np.minimum, np.uint16),
    "sub.s16: s16 s16 s16": lambda a, b: a - b,
    "abs.s32: s32 s32": abs,
    "mul.hi.s32: s32 s32 s32": lambda a, b: a * b >> 32,
    "mul.hi.u16: u16 u16 u16": lambda a, b: a * b >> 16,
    "mul.hi.u64: u64 u64 u64": lambda a, b: a * b >> 64,
    "mul.hi.s64: s64 s64 s64": lambda a, b: a * b >> 64,
    "mul.wide.s16: s32 s16 s16": lambda a, b: a * b,
    "mad.wide.u32: u64 u32 u32 u64": lambda a, b, c: a * b + c,
    "mad.hi.s32: s32 s32 s32 s32": lambda a, b, c: (a * b >> 32) + c,
    "div.s32: s32 s32 s32": toward_zero,
    "div.u64: u64 u64 u64": toward_zero,
    "rem.s64: s64 s64 s64": lambda a, b: a - b * toward_zero(a, b) if b else None,
    "min.relu.s32: s32 s32 s32": lambda a, b: max(min(a, b), 0),
    "max.u32: u32 u32 u32": max,
    "shl.b32: u32 u32 count": lambda a, b: a << b,
    "shr.s16: s16 s16 count": lambda a, b: a >> b,
    "shr.u64: u64 u64 count": lambda a, b: a >> b,
    "shf.l.wrap.b32: u32 u32 u32 count": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32: u32 u32 u32 count": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "popc.b64: u32 u64": int.bit_count,
    "clz.b32: u32 u32": lambda a: 32 - a.bit_length(),
    "brev.b32: u32 u32": lambda a: int(f"{a:032b}"[::-1], 2),
    "bfe.s32: s32 s32 count count": lambda a, b, c: field(a, b, c, 32, True),
    "bfe.u64: u64 u64 count count": lambda a, b, c: field(a, b, c, 64, False),
    "bfi.b32: u32 u32 u32 count count": lambda a, b, c, e: b ^ (b ^ a << c) & (2**e - 1) << c,
    "bmsk.clamp.b32: u32 count count": lambda a, b: (2**b - 1) << a,
    "prmt.b32: u32 u32 u32 u32": permute,
    "lop3.b32 d, a, b, c, 0x1a: u32 u32 u32 u32": lambda a, b, c: (a & b | c) ^ a,
    "dp4a.u32.s32: s32 u32 u32 s32": lambda a, b, c: (
        c + int(np.dot(bytes_of(a, False), bytes_of(b, True)))
    ),
    "setp.le.s16 p, a, b; selp.b32 d, 1, 0, p: u32 s16 s16": lambda a, b: a <= b,
    "setp.gt.u64 p, a, b; selp.b32 d, 1, 0, p: u32 u64 u64": lambda a, b: a > b,
    "cvt.s64.s8: s64 s8": lambda a: a,
    "cvt.s8.s32: s32 s32": lambda a: (a + 128) % 256 - 128,
    "cvt.u64.s16: u64 s16": lambda a: a,
}


@pytest.mark.parametrize("case", INTEGERS)
def test_an_integer_instruction(case):
    opcode, types = case.split(": ")
    result, names = types.split(" ", 1)
    sources = sources_of(names)
    found = execute(with_operands(opcode, len(sources)), result, sources)
    for value, *inputs in zip(found.tolist(), *(s.tolist() for s in sources), strict=True):
        expected = INTEGERS[case](*inputs)
        assert expected is None or (value - expected) % 256**found.itemsize == 0, inputs


def rounded(exact, dtype, mode):
    """Picks among the floats next to an exact number."""
    near = np.array(float(exact)).astype(dtype)
    steps = [np.nextafter(near, np.array(end, dtype)) for end in (-np.inf, np.inf)]
    beyond = 2 ** finfo(dtype).maxexp

    def value(x):
        return Fraction(float(x)) if np.isfinite(x) else int(np.sign(x)) * beyond

    if mode == "rn":
        bits = f"u{dtype.itemsize}"
        return min([near, *steps], key=lambda x: (abs(value(x) - exact), x.view(bits) % 2))
    if mode == "rm" or (mode == "rz" and exact > 0):
        return max(x for x in [near, *steps] if float(x) <= exact)
    return min(x for x in [near, *steps] if float(x) >= exact)


EXACT = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": lambda a, b, c: a * b + c,
    "cvt": lambda a: a,
}
ROUNDED = [
    *(f"{name}.{mode}.f32" for name in list(EXACT)[:5] for mode in ["rn", "rz", "rm", "rp"]),
    *(f"{name}.rn.{kind}" for name in ["add", "mul", "fma"] for kind in ["f16x2", "bf16"]),
    *(f"cvt.{mode}.{to}.f32" for mode in ["rn", "rz"] for to in ["f16", "bf16"]),
    *["cvt.rn.f32.u64", "cvt.rp.f32.s32", "cvt.rm.f32.f64", "cvt.rn.f16.s16", "cvt.rn.f16.f64"],
]


@pytest.mark.parametrize("opcode", ROUNDED)
@np.errstate(all="ignore")
def test_a_result_is_rounded_once(opcode):
    name, mode, *types = opcode.replace("x2", "").split(".")
    function = EXACT[name]
    sources = sources_of(f"{types[-1]} " * function.__code__.co_argcount)
    per_thread = 2 if "x2" in opcode else 1
    found = execute(with_operands(opcode, len(sources)), types[0], sources, per_thread)
    expected = function(*(source.astype(np.float64) for source in sources))
    for index in np.flatnonzero(np.isfinite(expected)):
        inputs = [source[index].item() for source in sources]
        if np.isfinite(inputs).all():
            expected[index] = rounded(function(*map(Fraction, inputs)), found.dtype, mode)
    np.testing.assert_array_equal(found.astype(np.float64), expected)


def flush(x):
    return np.where(np.abs(x) < 2.0**-126, 0 * x, x)


def clamp(x, dtype):
    return np.clip(np.nan_to_num(x), np.iinfo(dtype).min, np.iinfo(dtype).max)


# These get and give arrays of f64.
FLOATS = {
    "min.f32: f32 f32 f32": np.fmin,
    "max.f16: f16 f16 f16": np.fmax,
    "max.NaN.f32: f32 f32 f32": np.maximum,
    "neg.bf16: bf16 bf16": np.negative,
    "add.f64: f64 f64 f64": np.add,
    "mul.ftz.f32: f32 f32 f32": lambda a, b: flush(flush(a) * flush(b)),
    "copysign.f32: f32 f32 f32": lambda a, b: np.copysign(b, a),
    "sqrt.rn.f32: f32 f32": np.sqrt,
    "rsqrt.approx.f32: f32 f32": lambda a: 1 / np.sqrt(a),
    "rcp.approx.ftz.f32: f32 f32": lambda a: flush(1 / flush(a)),
    "ex2.approx.ftz.f32: f32 f32": lambda a: flush(np.exp2(a)),
    "lg2.approx.ftz.f32: f32 f32": lambda a: np.log2(flush(a)),
    "tanh.approx.f32: f32 f32": np.tanh,
    "cvt.sat.f32.f32: f32 f32": lambda a: np.clip(np.nan_to_num(a), 0, 1),
    "cvt.rmi.f32.f32: f32 f32": np.floor,
    "cvt.rni.s32.f32: s32 f32": lambda a: clamp(np.rint(a), np.int32),
    "cvt.rpi.u16.f32: u16 f32": lambda a: clamp(np.ceil(a), np.uint16),
    "cvt.f32.bf16: f32 bf16": lambda a: a,
    "cvt.rn.satfinite.e4m3x2.f32 d, 0f00000000, a: e4m3 f32": lambda a: np.clip(a, -448, 448),
    "cvt.rn.satfinite.e5m2x2.f32 d, 0f00000000, a: e5m2 f32": lambda a: np.clip(a, -57344, 57344),
    "setp.ne.f32 p, a, b; selp.b32 d, 1, 0, p: u32 f32 f32": lambda a, b: (a < b) | (a > b),
    "setp.geu.f64 p, a, b; selp.b32 d, 1, 0, p: u32 f64 f64": lambda a, b: ~(a < b),
    "setp.nan.f16 p, a, b; selp.b32 d, 1, 0, p: u32 f16 f16": lambda a, b: (
        np.isnan(a) | np.isnan(b)
    ),
}


@pytest.mark.parametrize("case", FLOATS)
@np.errstate(all="ignore")
def test_a_float_instruction(case):
    opcode, types = case.split(": ")
    result, names = types.split(" ", 1)
    sources = sources_of(names)
    found = execute(with_operands(opcode, len(sources)), result, sources)
    expected = FLOATS[case](*(source.astype(np.float64) for source in sources)).astype(found.dtype)
    np.testing.assert_array_equal(found.astype(np.float64), expected.astype(np.float64))


def test_every_fp8_pair_is_widened():
    codes = np.arange(COUNT, dtype=np.uint8).view(float8_e4m3fn)
    found = execute("cvt.rn.f16x2.e4m3x2 d, a", "f16", [codes], per_thread=2)
    np.testing.assert_array_equal(found, codes.astype(np.float16))


LANES = np.arange(32)
WARPS = {
    # As CUDA's __shfl_*_sync with a width of 8.
    "shfl.sync.up.b32 r0, thread, 3, 0x1800, -1": np.where(LANES % 8 < 3, LANES, LANES - 3),
    "shfl.sync.down.b32 r0, thread, 3, 0x181f, -1": np.where(LANES % 8 > 4, LANES, LANES + 3),
    "shfl.sync.idx.b32 r0, thread, 10, 0x181f, -1": LANES // 8 * 8 + 2,
    "shfl.sync.bfly.b32 r0, thread, 8, 0x181f, -1": np.where(LANES & 8, LANES ^ 8, LANES),
    "setp.lt.u32 p0, thread, 5; vote.sync.ballot.b32 r0, p0, -1": 31,
    "setp.lt.u32 p0, thread, 5; vote.sync.all.pred p1, p0, -1; selp.b32 r0, 1, 0, p1": 0,
    "sub.s32 r1, thread, 9; redux.sync.min.s32 r0, r1, -1": -9,
    "sub.s32 r1, thread, 9; redux.sync.min.u32 r0, r1, -1": 0,
    "atom.global.max.s32 r1, [own], 7; ld.global.u32 r0, [own]": np.maximum(LANES, 7),
    "atom.global.inc.u32 r1, [own], 7; ld.global.u32 r0, [own]": np.where(LANES < 7, LANES + 1, 0),
    "atom.global.cas.b32 r1, [own], 7, 70; ld.u32 r0, [own]": np.where(LANES == 7, 70, LANES),
    "st.global.u8 [own], 200; ld.global.s8 r0, [own]": -56,
}


@pytest.mark.parametrize("body", WARPS)
def test_an_instruction_on_lanes_or_memory(body):
    np.testing.assert_array_equal(run_probe(f"{body}; st.global.u32 [own], r0;")[:32], WARPS[body])
