"""Each check has a kernel that trips it, and a near twin that does not."""

from ctypes import c_int

import numpy as np
import pytest

from harness.simulated_gpu import Gpu, KernelError, assemble, compile_file, wave_size

TARGETS = ["gfx908", "gfx942", "gfx1030", "gfx1100", "gfx1201"]


def faults(target):
    return Gpu(target, compile_file("Faults.hip", target))


def probe(target, body, **options):
    data = np.arange(256, dtype=np.uint32)
    Gpu(target, assemble(body, target, **options)).launch("probe", data, block=wave_size(target))
    return data


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("kernel", "shift", "message"),
    [
        ("readAt", 1, "`global_load.*4 bytes at offset 256, outside an allocation of 256 bytes"),
        ("readAt", -1, "`global_load.*4 bytes at offset -4, outside an allocation"),
        ("writeAt", 1, "`global_store.*offset 256, outside an allocation"),
        ("scalarReadAt", 1, "`s_load.*offset 256, outside an allocation"),
        ("ldsAt", 1, "`ds_.*LDS offset 256, outside the workgroup's 256 bytes"),
        ("scratchAt", 1, "_load.*scratch offset .* outside the work-item's"),
    ],
)
def test_access_out_of_bounds(target, kernel, shift, message):
    values, out = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    faults(target).launch(kernel, values, out, c_int(0))
    np.testing.assert_array_equal(out, {"writeAt": 1, "scalarReadAt": 63}.get(kernel, values))
    with pytest.raises(KernelError, match=f"kernel '{kernel}'.*{message}"):
        faults(target).launch(kernel, values, out, c_int(shift))


@pytest.mark.parametrize("target", TARGETS)
def test_lds_races(target):
    out = np.zeros(128, np.int32)
    for partner, synchronize in [(64, 1), (31, 0)]:  # Lanes of one wave need no barrier.
        faults(target).launch("exchange", out, c_int(partner), c_int(synchronize), block=128)
        np.testing.assert_array_equal(out, np.arange(128) ^ partner)
    with pytest.raises(KernelError, match="'exchange'.*LDS race"):
        faults(target).launch("exchange", out, c_int(64), c_int(0), block=128)

    for kernel, value, message in [
        ("overwriteAfterRead", 5, "it writes offset 0, which another wave read"),
        ("count", 128, "it writes offset 0, which another wave wrote"),
    ]:
        faults(target).launch(kernel, out, c_int(1), block=128)
        assert (out == value).all()
        with pytest.raises(KernelError, match=f"'{kernel}'.*LDS race: {message}"):
            faults(target).launch(kernel, out, c_int(0), block=128)


@pytest.mark.parametrize("target", TARGETS)
def test_barrier_that_a_wave_never_reaches(target):
    out = np.zeros(128, np.int32)
    faults(target).launch("leaveEarly", out, c_int(120), block=128)
    assert out.sum() == 120
    with pytest.raises(KernelError, match="'leaveEarly'.*`s_barrier.*barrier deadlock"):
        faults(target).launch("leaveEarly", out, c_int(64), block=128)


def test_barrier_wait_without_a_signal():
    probe("gfx1201", "s_barrier_signal -1\n s_barrier_wait -1")
    with pytest.raises(KernelError, match="barrier deadlock.*not signalled"):
        probe("gfx1201", "s_barrier_wait -1")


def test_fresh_memory_lds_and_registers_hold_nan():
    gpu, out = faults("gfx1100"), np.zeros(3 * 64 * 4, np.float32)
    gpu.launch("readFresh", gpu.allocate(256), out, grid=4)
    assert np.isnan(out).all() and np.isnan(out.view(np.float16)).all()


GFX9 = "s_load_dwordx2 s[2:3], s[0:1], 0\n v_mov_b32 v1, 0\n s_waitcnt lgkmcnt(0)\n"
GFX11 = "s_load_b64 s[2:3], s[0:1], 0\n v_mov_b32 v1, 0\n s_waitcnt lgkmcnt(0)\n"
GFX12 = "s_load_b64 s[2:3], s[0:1], 0\n v_mov_b32 v1, 0\n s_wait_kmcnt 0\n"
PROLOGUES = {"gfx942": GFX9, "gfx1100": GFX11, "gfx1201": GFX12}
LOAD = "global_load_dword v2, v1, s[2:3]\n"
STORE = "global_store_dword v1, v1, s[2:3]\n"
OTHER_LOAD = "global_load_dword v3, v1, s[2:3]\n"
LDS_LOADS = "ds_read_b32 v2, v1\n ds_read_b32 v3, v1\n"
SCALAR_LOADS = "s_load_dword s4, s[2:3], 0\n s_load_dword s5, s[2:3], 0\n"


@pytest.mark.parametrize(
    ("target", "operations", "enough", "too_little"),
    [
        ("gfx1100", LOAD, "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"),
        ("gfx1100", LOAD + OTHER_LOAD, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)"),
        # A store takes a place in vmcnt on CDNA, and none on RDNA.
        ("gfx942", LOAD + STORE, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)"),
        ("gfx1100", LOAD + STORE, "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("gfx942", LDS_LOADS, "s_waitcnt lgkmcnt(1)", "s_waitcnt vmcnt(0) lgkmcnt(2)"),
        ("gfx1100", "ds_bpermute_b32 v2, v1, v1\n", "s_waitcnt lgkmcnt(0)", "s_nop 0"),
        # Scalar loads return in any order.
        ("gfx1100", SCALAR_LOADS, "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)"),
        ("gfx1201", LOAD + OTHER_LOAD, "s_wait_loadcnt 1", "s_wait_storecnt 0"),
        ("gfx1201", LDS_LOADS, "s_wait_dscnt 1", "s_wait_kmcnt 0"),
        ("gfx1201", SCALAR_LOADS, "s_wait_kmcnt 0", "s_wait_dscnt 0"),
        ("gfx1201", LOAD, "s_wait_loadcnt_dscnt 0x001", "s_wait_loadcnt_dscnt 0x100"),
    ],
)
def test_use_of_a_load_before_its_wait(target, operations, enough, too_little):
    # The branch puts the use in another block than the load.
    body = PROLOGUES[target] + operations + "{}\n s_branch use\n use: v_or_b32 v4, s4, v2"
    probe(target, body.format(enough), lds=4)
    with pytest.raises(KernelError, match="'probe'.*`v_or_b32.*before the wait for `"):
        probe(target, body.format(too_little), lds=4)


def test_overwriting_a_register_that_is_being_loaded():
    with pytest.raises(KernelError, match="`v_mov_b32.*before the wait for `global_load"):
        probe("gfx1100", GFX11 + LOAD + "v_mov_b32 v2, 0")


def test_costly_checks_can_be_turned_off_one_by_one(monkeypatch):
    def early_use():
        probe("gfx1100", GFX11 + LOAD + "v_mov_b32 v3, v2")

    def race():
        faults("gfx1100").launch("count", np.zeros(128, np.int32), c_int(0), block=128)

    for setting, passes, fails in [("Races", early_use, race), ("waits", race, early_use)]:
        monkeypatch.setenv("INGOT_SIM_CHECKS", setting)
        passes()
        with pytest.raises(KernelError, match="LDS race|before the wait"):
            fails()


@pytest.mark.parametrize("name", ["INGOT_SIM_CHECKS", "INGOT_SIM_THREADS", "INGOT_SIM_SEED"])
def test_bad_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "-3")
    with pytest.raises(KernelError, match=f"{name} .* '-3', expected"):
        probe("gfx1100", "")


@pytest.mark.parametrize(
    ("target", "body", "message"),
    [
        ("gfx1100", "v_cubeid_f32 v0, v0, v0, v0", "`v_cubeid_f32.*unknown instruction"),
        # This is v_wmma_f32_16x16x16_f16 on gfx1100.
        ("gfx1030", ".long 0xcc404000, 0x1c020100", "0xcc404000 .* not an instruction of gfx1030"),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0 blgp:1", "'blgp'"),
        ("gfx1100", "v_mov_b32 v16, 0", "`v_mov_b32.*uses v16, but .* allocates 16"),
        ("gfx942", "v_accvgpr_write_b32 a0, 0", "uses a0, but .* allocates 0"),
        ("gfx942", "s_mov_b32 s40, 0", "uses s40, but .* allocates"),
        ("gfx1100", "s_trap 2", "`s_trap 2`.*trapped"),
        ("gfx1100", "v_mov_b32 v1, 0\n global_store_b32 v1, v1, s[0:1]", "read-only"),
    ],
)
def test_refused_instruction(target, body, message):
    with pytest.raises(KernelError, match=f"'probe'.*{message}"):
        probe(target, body)


WMMA = "v_wmma_i32_16x16x16_iu8 v[8:15], v[0:3], v[4:7], v[8:15]"
MFMA = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0"


def test_rdna3_fragments_must_be_replicated():
    probe("gfx1100", f"v_and_b32 v0, 15, v0\n {WMMA}")
    with pytest.raises(KernelError, match="`v_wmma.*do not replicate .* register 0 of matrix A"):
        probe("gfx1100", WMMA)
    with pytest.raises(KernelError, match="do not replicate .* register 3 of matrix B"):
        probe("gfx1100", f"v_mov_b32 v7, v0\n v_mov_b32 v0, 0\n {WMMA}")


@pytest.mark.parametrize(("target", "instruction"), [("gfx1100", WMMA), ("gfx942", MFMA)])
def test_matrix_instruction_needs_all_lanes(target, instruction):
    probe(target, f"v_mov_b32 v0, 0\n {instruction}")
    with pytest.raises(KernelError, match="needs all lanes active"):
        probe(target, f"v_mov_b32 v0, 0\n s_mov_b32 exec_lo, -2\n {instruction}")
