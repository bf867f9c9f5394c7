"""A matmul and a causal flash attention in Triton, with the configurations that are tried."""

import ctypes
from dataclasses import dataclass

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from harness.simulated_gpu import Gpu, wave_size

VERSION = f"Triton {triton.__version__}"


@triton.jit
def matmul(
    inputs,
    weights,
    outputs,
    width: tl.constexpr,
    depth: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_columns: tl.constexpr,
    step: tl.constexpr,
):
    rows = tl.program_id(0) * tile_rows + tl.arange(0, tile_rows)
    columns = tl.program_id(1) * tile_columns + tl.arange(0, tile_columns)
    inner = tl.arange(0, step)
    left = rows[:, None] * depth + inner[None, :]
    right = columns[None, :] * depth + inner[:, None]
    total = tl.zeros((tile_rows, tile_columns), tl.float32)
    for _ in range(depth // step):
        total = tl.dot(tl.load(inputs + left), tl.load(weights + right), total)
        inputs += step
        weights += step
    tl.store(outputs + rows[:, None] * width + columns[None, :], total)


@triton.jit
def attend(state, query, keys, values, rows, begin, end, step: tl.constexpr, masked: tl.constexpr):
    """One stretch of keys. The scale joins the exponent's argument, in a single multiply-add."""
    sums, largest, total = state
    dim: tl.constexpr = query.shape[1]
    scale: tl.constexpr = 1.4426950408889634 * dim**-0.5
    near, dims = tl.arange(0, step), tl.arange(0, dim)
    for start in range(begin, end, step):
        key = tl.load(keys + start * dim + (near[None, :] * dim + dims[:, None]))
        scores = tl.dot(query, key)
        if masked:
            scores = tl.where(start + near[None, :] <= rows[:, None], scores, float("-inf"))
        raised = tl.maximum(largest, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - raised[:, None])
        factor = tl.exp2(largest - raised)
        total = total * factor + tl.sum(weights, 1)
        value = tl.load(values + start * dim + (near[:, None] * dim + dims[None, :]))
        sums = tl.dot(weights.to(tl.float16), value, sums * factor[:, None])
        largest = raised
    return sums, largest, total


@triton.jit
def attention(
    queries,
    keys,
    values,
    outputs,
    tokens,
    group: tl.constexpr,
    dim: tl.constexpr,
    tile_rows: tl.constexpr,
    step: tl.constexpr,
):
    first, head = tl.program_id(0) * tile_rows, tl.program_id(1)
    rows = first + tl.arange(0, tile_rows)
    places = rows[:, None] * dim + tl.arange(0, dim)[None, :]
    query = tl.load(queries + head * tokens * dim + places)
    keys += head // group * tokens * dim
    values += head // group * tokens * dim
    state = (
        tl.zeros((tile_rows, dim), tl.float32),
        tl.full((tile_rows,), float("-inf"), tl.float32),
        tl.zeros((tile_rows,), tl.float32),
    )
    state = attend(state, query, keys, values, rows, 0, first, step, False)
    sums, _, total = attend(state, query, keys, values, rows, first, first + tile_rows, step, True)
    tl.store(outputs + head * tokens * dim + places, sums * (1 / total)[:, None])


@dataclass(frozen=True)
class Tiling:
    rows: int
    columns: int
    step: int
    waves: int
    stages: int = 1
    # The side of an MFMA, which WMMA ignores.
    instruction: int = 16

    def __str__(self):
        tile = "x".join(str(size) for size in (self.rows, self.columns, self.step) if size)
        mfma = ", 32x32 MFMA" if self.instruction == 32 else ""
        return f"{tile}, {self.waves} waves, {self.stages} stages{mfma}"


def matmul_tilings(target):
    if wave_size(target) == 64:
        return [Tiling(128, 128, 64, 4, 2, 16), Tiling(128, 128, 64, 4, 2, 32)]
    return [
        Tiling(64, 64, 64, 4, 2),
        Tiling(128, 128, 32, 4, 1),
        Tiling(128, 128, 64, 8, 1),
        Tiling(128, 128, 64, 8, 2),
        Tiling(128, 256, 32, 8, 2),
    ]


def attention_tilings(target):
    if wave_size(target) == 64:
        return [
            Tiling(64, 0, 64, 4, 1, 16),
            Tiling(64, 0, 64, 2, 1, 32),
            Tiling(128, 0, 64, 4, 1, 32),
            Tiling(128, 0, 32, 4, 1, 32),
        ]
    return [Tiling(32, 0, 32, 2), Tiling(64, 0, 32, 4), Tiling(64, 0, 64, 4), Tiling(128, 0, 64, 8)]


class Built:
    def __init__(self, function, target, tiling, types, constants):
        # Triton's launcher promises this much of aligned buffers under 2 GiB.
        promises = {
            (index,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * ("*" in kind)
            for index, kind in enumerate(types)
        }
        signature = dict(zip(function.arg_names, types, strict=False))
        source = ASTSource(
            function, signature | dict.fromkeys(constants, "constexpr"), constants, attrs=promises
        )
        options = {"num_warps": tiling.waves, "num_stages": tiling.stages}
        options["matrix_instr_nonkdim"] = tiling.instruction
        gpu = GPUTarget("hip", target, wave_size(target))
        self.kernel = triton.compile(source, target=gpu, options=options)
        self.target, self.tiling = target, tiling

    def launch(self, *arguments, grid):
        unused_scratch = [ctypes.c_void_p(), ctypes.c_void_p()]
        return Gpu(self.target, self.kernel.asm["hsaco"], sample=True).launch(
            *(self.kernel.name, *arguments, *unused_scratch),
            grid=grid,
            block=self.tiling.waves * wave_size(self.target),
            lds=self.kernel.metadata.shared,
        )


def run_matmul(target, tiling, inputs, weights, outputs):
    constants = {"width": len(weights), "depth": inputs.shape[1], "step": tiling.step}
    constants |= {"tile_rows": tiling.rows, "tile_columns": tiling.columns}
    built = Built(matmul, target, tiling, ["*fp16", "*fp16", "*fp32"], constants)
    grid = (len(inputs) // tiling.rows, len(weights) // tiling.columns)
    return built.launch(inputs, weights, outputs, grid=grid)


def run_attention(target, tiling, queries, keys, values, outputs):
    heads, tokens, dim = queries.shape
    constants = {"group": heads // len(keys), "dim": dim}
    constants |= {"tile_rows": tiling.rows, "step": tiling.step}
    built = Built(attention, target, tiling, ["*fp16"] * 3 + ["*fp32", "i32"], constants)
    grid = (tokens // tiling.rows, heads)
    return built.launch(queries, keys, values, outputs, ctypes.c_int(tokens), grid=grid)
