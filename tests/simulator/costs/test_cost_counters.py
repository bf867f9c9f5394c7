"""The simulator's prices, against figures that AMD and LLVM give."""

import ctypes
import re

import numpy as np
import pytest

from harness import run
from harness.paths import ROOT, llvm_tool
from harness.simulated_gpu import KERNELS, Gpu, assemble, compile_hip, wave_size


def count(target, body, lds=0, vgprs=32, grid=1, waves=1):
    gpu = Gpu(target, assemble(body, target, vgprs=vgprs, lds=lds))
    data = np.zeros(4096, np.uint32)
    return gpu.launch("probe", data, grid=grid, block=waves * wave_size(target))


ZEROS = "".join(f"v_mov_b32 v{number}, 0\n" for number in range(16))
WMMA_3 = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]\n"
WMMA_4 = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[4:7], v[16:23]\n"
MFMA = "v_mfma_f32_16x16x16_f16 v[16:19], v[0:1], v[2:3], v[16:19]\n"


@pytest.mark.parametrize(
    ("target", "instructions", "matrix", "vector", "issue"),
    [
        ("gfx1100", WMMA_3, 32, 16, 48),
        ("gfx1201", WMMA_4, 16, 16, 32),
        ("gfx1201", "v_wmma_i32_16x16x16_iu8 v[16:23], v[0:1], v[2:3], v[16:23]", 8, 16, 24),
        ("gfx1100", "v_dual_mul_f32 v0, v1, v2 :: v_dual_add_f32 v3, v4, v7", 0, 17, 17),
        ("gfx1100", "v_mul_lo_u32 v0, v1, v2\nv_mul_u32_u24 v0, v1, v2", 0, 21, 21),
        ("gfx1100", 8 * "v_exp_f32 v0, v1\n", 0, 24, 32),
        ("gfx942", "v_exp_f32 v0, v1", 0, 80, 80),
        # Vector work runs in 12 of an MFMA's 16 cycles.
        ("gfx942", 2 * MFMA, 32, 64, 72),
        ("gfx942", 8 * MFMA, 128, 64, 128),
        ("gfx90a", "v_mfma_f32_32x32x8f16 v[16:31], v[0:1], v[2:3], v[16:31]", 64, 64, 68),
    ],
)
def test_issue_cycles(target, instructions, matrix, vector, issue):
    costs = count(target, ZEROS + instructions).costs
    assert (costs.matrix, costs.vector, costs.issue) == (matrix, vector, issue)


def lds_read(target, bytes_each, addresses):
    name = "ds_read" if wave_size(target) == 64 else "ds_load"
    result = "v4" if bytes_each == 4 else f"v[4:{3 + bytes_each // 4}]"
    costs = count(target, f"{addresses}\n{name}_b{8 * bytes_each} {result}, v1", lds=32768).costs
    return costs.lds - costs.lds_conflicts, costs.lds_conflicts


# AMD's profiler counted these conflicts for each read of an MI300X.
@pytest.mark.parametrize(
    ("bytes_each", "stride", "phases", "conflicts"),
    [(16, 16, 8, 0), (16, 32, 8, 8), (16, 64, 8, 24), (16, 128, 8, 56), (16, 512, 8, 56)]
    + [(8, 8, 4, 0), (8, 128, 4, 60), (4, 4, 2, 0), (4, 128, 2, 62), (4, 0, 2, 0)],
)
def test_strided_lds_reads(bytes_each, stride, phases, conflicts):
    addresses = f"v_mul_u32_u24 v1, {stride}, v0"
    assert lds_read("gfx942", bytes_each, addresses) == (phases, conflicts)


@pytest.mark.parametrize(("target", "conflicts"), [("gfx1100", 4), ("gfx1201", 0)])
def test_rdna_3_reads_lanes_0_to_3_with_20_to_23(target, conflicts):
    # The second 16 lanes are 4 slots further on, so lane 20 meets lane 0 in a bank.
    addresses = "v_lshrrev_b32 v2, 4, v0\nv_lshl_add_u32 v1, v2, 2, v0\nv_lshlrev_b32 v1, 4, v1"
    assert lds_read(target, 16, addresses) == (4, conflicts)


def test_bytes_by_width_and_in_flight():
    body = """s_load_b64 s[2:3], s[0:1], 0
        v_lshlrev_b32 v1, 4, v0
        s_waitcnt lgkmcnt(0)
        s_load_b32 s4, s[2:3], 0
        global_load_b128 v[4:7], v1, s[2:3]
        global_load_b128 v[8:11], v1, s[2:3] offset:512
        s_waitcnt vmcnt(1)
        global_load_b64 v[12:13], v1, s[2:3]
        s_waitcnt vmcnt(0) lgkmcnt(0)"""
    # A 7900 XTX has 96 compute units, in pairs.
    counts = count("gfx1100", body, grid=48, waves=4)
    assert counts.bytes_by_width == {16: 192 * 1024, 8: 192 * 256, "scalar": 192 * 4}
    assert (counts.costs.waves_per_unit, counts.costs.fill) == (2, 1)
    # 512 bytes are awaited with 1024 in flight, and then all of the other 768.
    assert counts.costs.bytes_in_flight_per_unit == pytest.approx(2 * (512 * 1024 + 768**2) / 1280)
    assert count("gfx1100", body, grid=49, waves=4).costs.fill == 49 / 96


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
@pytest.mark.parametrize(("registers", "lds"), [(100, 4), (20, 20000)])
def test_occupancy_is_what_llvm_works_out(target, registers, lds):
    threads = 4 * wave_size(target)
    source = f"""extern "C"
        __attribute__((global, amdgpu_flat_work_group_size({threads}, {threads})))
        void hungry(int *out) {{
          __attribute__((shared)) volatile int shared[{lds // 4}];
          asm volatile("" ::: "v{registers - 1}");
          *out = shared[0];
        }}"""
    assembly = run(
        *(llvm_tool("clang"), "-x", "hip", "-std=c++20", f"--offload-arch={target}", "-O3", "-S"),
        *("--offload-device-only", "-nogpuinc", "-nogpulib", f"-I{ROOT}", "-o", "-", "-"),
        *("-include", KERNELS / "Prelude.h"),
        stdin=source,
    ).stdout
    counts = Gpu(target, compile_hip(source, target)).launch("hungry", np.int32([0]), block=threads)
    assert counts.costs.occupancy == int(re.search(r"; Occupancy: (\d+)", assembly)[1])


STEPPED = """
KERNEL void stepped(volatile i32 *ran, i32 wide) {
  i32 x = __builtin_amdgcn_workgroup_id_x(), y = __builtin_amdgcn_workgroup_id_y();
  for (i32 round = 0; round < 100 + (x < wide ? 50 : 0) + (y > 6 ? y : 0); ++round)
    ran[y * 300 + x] = 1;
}
"""


def test_a_sample_finds_where_workgroups_change():
    def launch(sample):
        ran = np.zeros((10, 300), np.int32)
        gpu = Gpu("gfx1100", compile_hip(STEPPED, "gfx1100"), sample)
        counts = gpu.launch("stepped", ran, ctypes.c_int(77), grid=(300, 10), block=32)
        return counts.instructions, counts.costs.issue, ran.mean()

    *sampled, share = launch(True)
    *exact, whole = launch(False)
    assert sampled == exact
    assert whole == 1 and share < 0.1
