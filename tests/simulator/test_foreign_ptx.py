"""Runs PTX that Triton and nvcc wrote, so that the simulator cannot merely agree with ours."""

import math
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton_attention import attention
from triton_matmul import TILE, WAVES, matmul

from harness import run
from harness.cuda_client import Cuda
from harness.once import make_once

ELEMENTS = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}
UNUSED_SCRATCH = [0, 0]


@pytest.fixture(autouse=True)
def triton_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")


def run_triton(kernel, signature, constants, arguments, grid, generation, warps):
    """Returns the PTX that ran."""
    source = ASTSource(
        kernel,
        signature | dict.fromkeys(constants, "constexpr"),
        constants,
        attrs={(index,): [["tt.divisibility", 16]] for index in range(len(signature))},
    )
    options = {"num_warps": warps, "num_stages": 3}
    built = triton.compile(source, target=GPUTarget("cuda", generation, 32), options=options)
    cuda = Cuda()
    function = cuda.function(built.asm["ptx"], kernel.__name__)
    shape = {"grid": grid, "block": 32 * warps, "shared": built.metadata.shared}
    cuda.run(function, *arguments, *UNUSED_SCRATCH, **shape)
    return built.asm["ptx"]


@pytest.mark.parametrize("element", ELEMENTS)
def test_triton_matmul_in_ptx(element):
    rows, columns, depth = 128, 192, 112
    random = np.random.default_rng(2)
    a = random.uniform(-128, 127, (rows, depth)).astype(ELEMENTS[element])
    b = random.uniform(-128, 127, (depth, columns)).astype(ELEMENTS[element])
    is_integer = element == "i8"
    c = np.zeros((rows, columns), np.int32 if is_integer else np.float32)
    signature = {"a": f"*{element}", "b": f"*{element}", "c": "*i32" if is_integer else "*fp32"}
    # For sm_90, Triton would take wgmma for tiles this large. An H100 runs sm_80's PTX too.
    ptx = run_triton(
        *(matmul, signature | {"columns": "i32", "depth": "i32"}, {"tile": TILE, "step": 32}),
        arguments=[a, b, c, columns, depth],
        grid=(rows // TILE, columns // TILE),
        generation=80,
        warps=WAVES,
    )
    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(c, expected, rtol=0, atol=0 if is_integer else 0.25)
    for instruction in ["mma.sync.aligned.m16n8k", "ldmatrix", "cp.async"]:
        assert instruction in ptx


def test_triton_attention_in_ptx(monkeypatch):
    # After a reduction Triton lets four lanes store the same sum, which by the manual is a race.
    monkeypatch.setenv("INGOT_SIM_CHECKS", "waits")
    keys, size, tile = 128, 64, 32
    q, k, v = np.random.default_rng(3).normal(0, 1.5, (3, keys, size)).astype(np.float16)
    found = np.zeros((keys, size), np.float32)
    signature = {"q": "*fp16", "k": "*fp16", "v": "*fp16", "out": "*fp32", "keys": "i32"}
    ptx = run_triton(
        *(attention, signature, {"size": size, "tile": tile}),
        arguments=[q, k, v, found, keys],
        grid=keys // tile,
        generation=90,
        warps=2,
    )
    weights = np.tril(np.exp(q.astype(np.float64) @ k.T / math.sqrt(size)))
    np.testing.assert_allclose(found, weights @ v / weights.sum(1, keepdims=True), atol=2e-3)
    for instruction in ["mma.sync", "trans.shared", "stmatrix", "shfl.sync"]:
        assert instruction in ptx


@pytest.fixture
def run_nvcc_kernel(store):
    # No script installs the toolkit, so this skips in CI too.
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc, from the CUDA toolkit")
    source = Path(__file__).parent / "kernels/Foreign.cu"
    path = make_once(
        store.root / "foreign.ptx", lambda new: run(nvcc, "-arch=sm_90", "-ptx", source, "-o", new)
    )
    cuda = Cuda()
    return lambda name, *arguments, grid=1: cuda.run(
        cuda.function(path.read_text(), name), *arguments, grid=grid, block=128
    )


def test_cub_radix_sort(run_nvcc_kernel):
    keys = np.random.default_rng(4).normal(0, 100, 512).astype(np.float32)
    expected = np.sort(keys)
    run_nvcc_kernel("sortKeys", keys)
    np.testing.assert_array_equal(keys, expected)


def test_cub_scan_and_sum(run_nvcc_kernel):
    random = np.random.default_rng(5)
    values = random.integers(-(2**50), 2**50, (3, 128))
    terms, total = random.integers(-1000, 1000, (3, 128), np.int32), np.int32([7])
    expected = values.cumsum(axis=1)
    run_nvcc_kernel("scanAndSum", values, terms, total, grid=3)
    np.testing.assert_array_equal(values, expected)
    assert total[0] == 7 + terms.sum()


def test_cuda_math_library(run_nvcc_kernel):
    x = np.random.default_rng(6).normal(0, 3, 128).astype(np.float32)
    # The sine of a large number goes through a table and local memory.
    x[:2] = [-1e9, -123456.7]
    y, codes = np.zeros((128, 6), np.float32), np.zeros(128, ml_dtypes.float8_e4m3fn)
    squares = np.zeros(128, ml_dtypes.bfloat16)
    run_nvcc_kernel("libraryMath", x, y, codes, squares)

    wide = x.astype(np.float64)
    expected = [np.exp(wide), np.log(abs(wide)), np.sin(wide), list(map(math.erf, wide))]
    np.testing.assert_allclose(y.T, [*expected, abs(wide) ** np.float32(1.7), np.tanh(wide)], 5e-7)
    assert codes.tobytes() == np.clip(x, -448, 448).astype(codes.dtype).tobytes()
    assert squares.tobytes() == (x.astype(squares.dtype) ** 2).astype(squares.dtype).tobytes()
