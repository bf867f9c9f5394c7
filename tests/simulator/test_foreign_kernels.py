"""Runs code that others generated, so that the simulator cannot merely agree with our kernels."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
import triton_matmul

from harness.simulated_gpu import MAIN_TARGETS, SIBLINGS, Gpu, compile_hip, wave_size

PREFIX_SUM = """
KERNEL void scan(const i32 *in, i32 *out, i32 *total) {
  if (in[THREAD] >= 0)
    out[THREAD] = __atomic_fetch_add(total, in[THREAD], __ATOMIC_RELAXED);
}
"""


@pytest.mark.parametrize("target", MAIN_TARGETS + SIBLINGS)
def test_llvm_dpp_prefix_sum(target):
    image = compile_hip(PREFIX_SUM, target, "-mllvm", "-amdgpu-atomic-optimizer-strategy=DPP")
    gpu, lanes = Gpu(target, image), wave_size(target)
    for lowest in (0, -500):  # Lanes with a negative value are inactive.
        values = np.random.default_rng(1).integers(lowest, 1000, lanes, dtype=np.int32)
        sums, total = np.full(lanes, -1, np.int32), np.int32([7])
        counts = gpu.launch("scan", values, sums, total, block=lanes)

        added = np.maximum(values, 0)
        np.testing.assert_array_equal(sums, np.where(values < 0, -1, 7 + added.cumsum() - added))
        assert total[0] == 7 + added.sum()
        assert counts.instructions["v_add_u32"] + counts.instructions["v_add_nc_u32"] >= 5
        assert counts.instructions["v_readlane_b32"] <= 4, "LLVM looped over the lanes instead"


ELEMENTS = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}


@pytest.mark.parametrize(
    ("target", "element", "instruction"),
    [
        ("gfx908", "fp16", "v_mfma_f32_32x32x8f16"),
        ("gfx90a", "bf16", "v_mfma_f32_16x16x16bf16_1k"),
        ("gfx942", "i8", "v_mfma_i32_16x16x32_i8"),
        ("gfx950", "fp16", "v_mfma_f32_16x16x32_f16"),
        ("gfx1030", "fp32", "v_fmac_f32"),
        ("gfx1100", "fp16", "v_wmma_f32_16x16x16_f16"),
        ("gfx1100", "i8", "v_wmma_i32_16x16x16_iu8"),
        ("gfx1201", "fp16", "v_wmma_f32_16x16x16_f16"),
    ],
)
def test_triton_matmul(target, element, instruction, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    is_integer, lanes = element == "i8", wave_size(target)
    image, lds = triton_matmul.build(
        *(target, lanes, element, "i32" if is_integer else "fp32"),
        matrix_instr_nonkdim=32 if "32x32" in instruction else 16,
        # Pipelined for gfx950, the kernel lists a hostcall argument, which the simulator refuses.
        num_stages=1 if target == "gfx950" else 2,
    )
    rows, columns, depth = 128, 192, 112
    random = np.random.default_rng(2)
    a = random.uniform(-128, 127, (rows, depth)).astype(ELEMENTS[element])
    b = random.uniform(-128, 127, (depth, columns)).astype(ELEMENTS[element])
    c = np.zeros((rows, columns), np.int32 if is_integer else np.float32)

    unused_scratch = [ctypes.c_void_p(), ctypes.c_void_p()]
    counts = Gpu(target, image).launch(
        *("matmul", a, b, c, ctypes.c_int(columns), ctypes.c_int(depth), *unused_scratch),
        grid=(rows // triton_matmul.TILE, columns // triton_matmul.TILE),
        block=triton_matmul.WAVES * lanes,
        lds=lds,
    )
    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(c, expected, rtol=0, atol=0 if is_integer else 0.25)
    assert counts.instructions[instruction] > 0, sorted(counts.instructions)
