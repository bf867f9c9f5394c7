"""The initial state of waves, the order of workgroups, addressing and the counters."""

import numpy as np
import pytest

from harness.simulated_gpu import MAIN_TARGETS, Gpu, assemble, compile_file, compile_hip


def load(target):
    return Gpu(target, compile_file("Grid.hip", target))


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_every_work_item_runs_once_with_its_own_ids(target):
    out = np.ones(4 * 3 * 2 * 7 * 5 * 3, np.uint32)
    load(target).launch("writeIds", out, grid=(4, 3, 2), block=(7, 5, 3))
    np.testing.assert_array_equal(out, 1 + np.arange(out.size))


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_calls_constants_and_flat_addresses(target):
    values, out = np.arange(64, dtype=np.int32), np.full(64, 9, np.int32)
    load(target).launch("callThroughFlatPointers", values, out)
    primes = np.tile([2, 3, 5, 7, 11, 13, 17, 19], 8)
    np.testing.assert_array_equal(out, np.choose(values % 4, [values, 9, 1000, -1]) * primes)


def tickets(monkeypatch, threads, seed=""):
    monkeypatch.setenv("INGOT_SIM_THREADS", str(threads))
    monkeypatch.setenv("INGOT_SIM_SEED", str(seed))
    taken = np.zeros(5000, np.uint32)
    load("gfx1100").launch("takeTicket", np.uint32([0]), taken, grid=taken.size, block=1)
    assert sorted(taken) == list(range(taken.size))
    return list(taken)


def test_seed_shuffles_workgroups(monkeypatch):
    in_order, shuffled = tickets(monkeypatch, 1), tickets(monkeypatch, 1, seed=1)
    assert in_order == sorted(in_order) != shuffled
    assert tickets(monkeypatch, 1, seed=1) == shuffled != tickets(monkeypatch, 1, seed=2)


def test_atomics_hold_across_threads(monkeypatch):
    assert len(set(tickets(monkeypatch, 4))) == 5000


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_byte_counts_once_for_each_instruction(target):
    gpu, random = load(target), np.random.default_rng(4)
    table, out = random.integers(0, 256, 600, np.uint8), np.zeros((29, 16), np.uint8)
    for offsets in [
        np.zeros(29),
        np.arange(29) * 16,
        np.arange(29) * 3,
        random.integers(0, 580, 29),
    ]:
        counts = gpu.launch("gatherBytes", table, offsets.astype(np.uint64), out, block=29)
        places = offsets.astype(int)[:, None] + np.arange(16)
        np.testing.assert_array_equal(out, table[places])
        assert counts.bytes_loaded == [len(np.unique(places)), 29 * 8, 0]


def test_one_instruction_reaches_across_a_sparse_allocation_of_12_gib(monkeypatch):
    monkeypatch.setenv("INGOT_SIM_MEMORY", "16384")
    gpu, out = load("gfx1100"), np.zeros((32, 16), np.uint8)
    pool = gpu.allocate(12 << 30)
    offsets = np.random.default_rng(5).integers(0, (12 << 30) - 16, 32, np.uint64)
    offsets[:2] = [5, 5 + (1 << 32)]
    gpu.launch("scatter", pool, offsets, block=32)
    gpu.launch("gatherBytes", pool, offsets, out, block=32)
    np.testing.assert_array_equal(out[:, 0], np.arange(32))
    assert (out[:, 1:] == 0xFF).all()


def test_instruction_counts():
    body = """
      s_mov_b32 s2, 0
    again:
      v_dual_mov_b32 v1, v0 :: v_dual_add_f32 v2, v1, v1
      v_add_f32_e32 v3, v1, v2
      v_add_f32_e64 v3, -v1, v2
      v_add_f32_dpp v3, v1, v2 row_shr:1
      s_add_i32 s2, s2, 1
      s_cmp_lt_i32 s2, 10
      s_cbranch_scc1 again
    """
    gpu = Gpu("gfx1100", assemble(body, "gfx1100"))
    counts = gpu.launch("probe", np.zeros(1), grid=3, block=40)
    looped = ["v_dual_mov_b32", "v_dual_add_f32", "s_add_i32", "s_cmp_lt_i32", "s_cbranch_scc1"]
    once = {"s_mov_b32": 6, "s_endpgm": 6}
    assert counts.instructions == {**once, **dict.fromkeys(looped, 60), "v_add_f32": 180}


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_atomics(target):
    values = np.random.default_rng(6).integers(-9000, 9000, 101, np.int32)
    totals = np.zeros((2, 8), np.int32)
    # Without LLVM's optimizer every lane issues its own.
    image = compile_file("Grid.hip", target, "-mllvm", "-amdgpu-atomic-optimizer-strategy=None")
    Gpu(target, image).launch("reduceAtomically", values, *totals, block=len(values))
    for found in totals:
        assert list(found[:2]) == [values.sum(), values.min()]
        assert found.view(np.uint32)[2] == values.view(np.uint32).max()
        assert found[3] == np.bitwise_xor.reduce(values)
        assert found.view(np.int64)[2] == values.sum() << 20
        assert found.view(np.float32)[6] == values.sum()
        assert found[7] == -1


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
def test_buffers_load_zeros_and_drop_stores_past_their_end(target):
    values, out = np.arange(64, dtype=np.uint32), np.full(64, 99, np.uint32)
    load(target).launch("copyThroughBuffers", values, out)
    assert list(out) == [*range(2, 40), *[0] * 12, *[99] * 14]


DIVIDE = """
KERNEL void divide(f32 *a, const f32 *b) {
  if (THREAD >= 3)
    return;
  a[THREAD] = a[THREAD] / b[THREAD] * 0.25f;
#pragma unroll
  for (int step = 0; step < 100; ++step)
    __builtin_amdgcn_s_sleep(0);
}
"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
def test_flushed_denormals_and_far_branches(target):
    flags = ["-fgpu-flush-denormals-to-zero", "-mllvm", "-amdgpu-s-branch-bits=7"]
    gpu, a = Gpu(target, compile_hip(DIVIDE, target, *flags)), np.float32([2**-125, 1, 3e38, 7])
    counts = gpu.launch("divide", a, np.float32([1, 3, 1e38]), block=128)
    np.testing.assert_array_equal(a, np.float32([0, 1, 3e38, 28]) / np.float32([1, 3, 1e38, 1]) / 4)
    assert counts.instructions["s_setpc_b64"] > 0
    assert np.float32(2**-125) / 4 > 0, "the host's own float mode has changed"
