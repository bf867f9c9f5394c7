"""Each check of the PTX interpreter has a kernel that trips it, and one beside it that does not."""

import ctypes
import re

import numpy as np
import pytest

from harness.cuda_client import CudaError, probe, run_probe

MMA = (
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
    "{r0, r1, r2, r3}, {r4, r5, r6, r7}, {r8, r9}, {r0, r1, r2, r3};"
)
COLLECTIVES = {
    "shfl": "shfl.sync.bfly.b32 r0, thread, 1, 31, -1;",
    "vote": "vote.sync.any.pred p1, p0, -1;",
    "redux": "redux.sync.add.u32 r0, thread, -1;",
    "mma": MMA,
    "ldmatrix": "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [tile];",
}
COPY = "cp.async.ca.shared.global [near], [own], 4;"
COMMIT = "cp.async.commit_group;"
STORE, LOAD = "st.shared.u32 [near], thread;", "ld.shared.u32 r0, [near];"
OTHER = "xor.b32 r1, thread, {}; mov.u32 r3, tile; mad.lo.u32 r1, r1, 4, r3;"
LOAD_OTHER = OTHER + "ld.shared.u32 r0, [r1];"
NEIGHBOUR = LOAD_OTHER.format(1)
ADD = "atom.shared.add.u32 r0, [tile], 1;"
KEEP = "st.global.u32 [own], r0;"


def fault_of(body, declarations="", **shape):
    with pytest.raises(CudaError) as caught:
        run_probe(body, declarations, **shape)
    return str(caught.value)


def line_of(text, body):
    return 1 + probe(body).partition(text)[0].count("\n")


def test_a_fault_names_the_kernel_the_thread_and_the_line():
    body = "setp.eq.u32 p0, block, 2;\n@p0 ld.global.u32 \t r0, [own+1000];"
    assert fault_of(body, grid=3).startswith(
        "700: kernel 'probe', block (2, 0, 0), thread 6: `@p0 ld.global.u32 r0, [own+1000]` "
        f"at line {line_of('@p0', body)}: it accesses 4 bytes at offset 1024, outside an allocation"
    )


@pytest.mark.parametrize(
    "access",
    [
        "ld.global.u32 r0, [data+2];",
        "ld.global.v4.u32 {r0, r1, r2, r3}, [data+8];",
        "st.u64 [data+4], own;",
        "st.shared.v2.u32 [tile+4], {r0, r1};",
        "atom.shared.add.u32 r0, [tile+1], 1;",
        "cp.async.cg.shared.global [tile], [data+8], 16, 4;",
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [tile+8];",
        ".shared .align 4 .b8 loose[64]; ld.shared.u64 d0, [loose];",
    ],
)
def test_a_misaligned_access(access):
    assert re.match(r"719: .* which is misaligned", fault_of(access))


@pytest.mark.parametrize(
    ("access", "reason"),
    [
        ("st.global.u32 [data+-4], r0;", "at offset -4, outside an allocation"),
        ("ld.global.u32 r0, [0];", "outside all global memory"),
        ("ld.shared.u32 r0, [tile+1024];", "outside the 1024 bytes of the shared variable tile"),
        ("ld.shared.u32 r0, [tile+-32];", "at offset -32, outside the 1024 bytes"),
        ("cvta.shared.u64 d0, tile; ld.u32 r0, [d0+1024];", "of the shared variable tile"),
        ("cvta.shared.u64 d0, tile; ld.global.u32 r0, [d0];", "outside every allocation"),
        ("ld.local.u32 r0, [tile];", "outside all local memory"),
        (".local .u32 word; st.local.u32 [word+4], r0;", "of the local variable word"),
        ("ld.param.u32 r0, [pointer+8];", "of the param variable pointer"),
        ("ld.shared.u32 r0, [rest+64];", "outside the 64 bytes of the shared variable rest"),
        ("st.global.u32 [table], r0;", "read-only"),
    ],
)
def test_an_access_out_of_range(access, reason):
    declarations = ".extern .shared .align 16 .b8 rest[]; .global .u32 table[2] = {1, 2};"
    message = fault_of(access, declarations, shared=64)
    assert message.startswith("700: ") and reason in message


@pytest.mark.parametrize("name", COLLECTIVES)
def test_an_incomplete_warp(name):
    start, meet = "setp.eq.u32 p0, thread, 5;", COLLECTIVES[name]
    run_probe(start + meet)
    assert "incomplete: it has no lane 24" in fault_of(start + meet, block=24)
    assert "incomplete: lane 5 has exited" in fault_of(f"{start} @p0 exit; {meet}")
    assert "incomplete: lane 5 waits at line" in fault_of(f"{start} @!p0 {meet} bar.sync 0;")


def test_only_an_aligned_instruction_needs_its_lanes_on_one_path():
    def on_two_paths(meet):
        return f"setp.lt.u32 p0, thread, 5; @p0 {meet} @!p0 {meet}"

    swapped = run_probe(on_two_paths(COLLECTIVES["shfl"]) + KEEP)[:32]
    np.testing.assert_array_equal(swapped, np.arange(32) ^ 1)
    run_probe(on_two_paths("barrier.sync 0;"))
    for meet in [MMA, "bar.sync 0;"]:
        assert "the warp is incomplete" in fault_of(on_two_paths(meet))


def test_a_mask_must_hold_the_reader_and_the_source():
    shuffle = "shfl.sync.idx.b32 r0, thread, {}, 31, 0xffff;"
    run_probe(shuffle.format(15), block=16)
    assert "reads lane 16, which is not in the mask" in fault_of(shuffle.format(16), block=16)
    assert "its lane, 16, is not in the mask" in fault_of(shuffle.format(0))


def test_barriers():
    run_probe("setp.gt.u32 p0, thread, 40; @p0 exit; bar.warp.sync -1; bar.sync 0;", block=96)
    apart = "setp.lt.u32 p0, thread, 32; @p0 bar.sync 0; @!p0 bar.sync 1;"
    assert "a deadlock: thread 31 waits at barrier 0" in fault_of(apart, block=64)


@pytest.mark.parametrize(
    ("first", "second", "verb"),
    [
        (STORE, NEIGHBOUR, "(wrote|read)"),
        (NEIGHBOUR, STORE, "(wrote|read)"),
        (STORE, OTHER.format(1) + "st.shared.u8 [r1+3], 0;", "wrote"),
        (ADD, "ld.shared.u32 r0, [tile];", "(updated|read)"),
        (COPY + "cp.async.wait_all;", NEIGHBOUR, "(wrote|read)"),
    ],
)
def test_lanes_of_one_warp_race_unless_a_barrier_orders_them(first, second, verb):
    race = rf"719: .* a race on shared memory: thread \d+ {verb} these bytes at line \d+"
    for no_barrier in ["", COLLECTIVES["shfl"], "membar.cta;"]:
        assert re.match(race, fault_of(first + no_barrier + second))
    for barrier in ["bar.warp.sync -1;", "bar.sync 0;"]:
        run_probe(first + barrier + second, grid=2)


def test_a_warp_barrier_orders_only_its_members():
    halves = "setp.lt.u32 p0, thread, 16; selp.b32 r2, 0xffff, 0xffff0000, p0; bar.warp.sync r2;"
    run_probe(STORE + halves + NEIGHBOUR)
    assert "a race" in fault_of(STORE + halves + LOAD_OTHER.format(16))
    assert "a race" in fault_of(STORE + "bar.warp.sync -1;" + LOAD_OTHER.format(32), block=64)


def test_a_write_races_with_any_of_many_readers():
    body = "ld.shared.u32 r0, [tile]; bar.warp.sync -1; setp.eq.u32 p0, thread, {}; @p0 " + STORE
    run_probe(body.format(0))
    body = body.replace("[near]", "[tile]")
    for writer in [0, 40, 95]:
        assert "a race" in fault_of(body.format(writer), block=96)


def test_neighbouring_bytes_and_atomics_do_not_race():
    run_probe("mov.u32 r1, tile; add.u32 r1, r1, thread; st.shared.u8 [r1], 0;", block=64)
    tickets = run_probe(ADD + KEEP, block=64)[:64]
    np.testing.assert_array_equal(np.sort(tickets), np.arange(-1, 63))


def test_a_copy_must_be_waited_for():
    early = "the cp.async at line"
    for between in ["", COMMIT, "cp.async.wait_group 0;", COMMIT + "cp.async.wait_group 1;"]:
        assert early in fault_of(COPY + between + "bar.sync 0;" + LOAD)
    assert early in fault_of(COPY + STORE)
    for between in ["cp.async.wait_all;", COMMIT + COMMIT + "cp.async.wait_group 1;"]:
        doubled = run_probe(COPY + between + LOAD + "add.u32 r0, r0, r0;" + KEEP)[:32]
        np.testing.assert_array_equal(doubled, 2 * np.arange(32))


def test_without_the_checks_a_thread_still_runs_alone_and_a_copy_ends_late(monkeypatch):
    monkeypatch.setenv("INGOT_SIM_CHECKS", "none")
    seen = run_probe(STORE + NEIGHBOUR + KEEP)[:4]
    np.testing.assert_array_equal(seen, [-1, 0, -1, 2])
    assert (run_probe(COPY + LOAD + KEEP)[:32] == -1).all()


def test_neighbouring_blocks_run_their_threads_in_opposite_orders():
    tickets = run_probe(ADD + "mad.wide.u32 own, block, 256, own;" + KEEP, grid=2, block=64)
    np.testing.assert_array_equal(tickets[:64], tickets[127:63:-1])


def test_a_register_keeps_its_value_around_a_loop_and_starts_as_ones():
    body = """mov.u32 r1, 0;
        again: add.u32 r2, r2, 2; mov.u32 r3, 100; add.u32 r1, r1, r3; st.global.u32 [own], r2;
        mov.u32 r4, 300; setp.lt.u32 p0, r1, r4; @p0 bra again;"""
    assert run_probe(body)[0] == -1 + 3 * 2


def test_an_indirect_branch_takes_the_target_of_its_index():
    body = """rem.u32 r1, thread, {};
        targets: .branchtargets second, first, second;
        brx.idx r1, targets;
        first: mov.u32 r0, 10; bra done;
        second: add.u32 r0, r1, 20;
        done: st.global.u32 [own], r0;"""
    assert list(run_probe(body.format(3))[:4]) == [20, 10, 22, 20]
    assert "its index is 3, and it has 3 targets" in fault_of(body.format(4))


PASS_ON = """setp.ne.u32 p0, thread, 0; @p0 exit; setp.eq.u32 p0, block, 1; @p0 bra give;
    wait: ld.{acquire}.u32 r0, [data]; setp.eq.u32 p1, r0, 0; @p1 bra wait; {fence}
    ld.global.u32 r0, [data+4]; st.global.u32 [data+8], r0; exit;
    give: st.global.u32 [data+4], 77; {fence} st.{release}.u32 [data], 1;"""


@pytest.mark.parametrize(
    ("acquire", "release", "fence", "is_ordered"),
    [
        ("acquire.gpu", "release.gpu", "", True),
        ("relaxed.gpu", "relaxed.gpu", "fence.acq_rel.gpu;", True),
        ("volatile", "volatile", "membar.gl;", True),
        ("relaxed.gpu", "release.gpu", "", False),
        ("acquire.gpu", "relaxed.gpu", "", False),
        ("relaxed.gpu", "relaxed.gpu", "fence.acq_rel.cta;", False),
    ],
)
def test_blocks_race_unless_a_release_meets_an_acquire(acquire, release, fence, is_ordered):
    body = PASS_ON.format(acquire=acquire, release=release, fence=fence)
    if is_ordered:
        assert run_probe(body, grid=2)[2] == 77
    else:
        assert "race" in fault_of(body, grid=2)


def test_blocks_race_on_plain_stores_but_not_on_atomics():
    assert "race" in fault_of("st.global.u32 [own], block;", grid=2)
    assert "race" in fault_of("red.global.cta.add.u32 [data], 1;", grid=2)
    assert run_probe("red.global.add.u32 [data], 1;", grid=50)[0] == 50 * 32


@pytest.mark.parametrize("threads", ["1", "4"])
def test_a_whole_copy_races_after_a_partial_one_of_the_same_instruction(threads, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_THREADS", threads)
    body = """mad.wide.u32 d0, block, 16, data; mad.lo.u32 r1, block, 12, 4;
        cp.async.cg.shared.global [tile], [d0], 16, r1; cp.async.wait_all;
        setp.eq.u32 p0, block, 0; @p0 st.global.u32 [data+{}], 0;"""
    run_probe(body.format(32), grid=2, block=1)
    assert "global race" in fault_of(body.format(24), grid=2, block=1)


def test_one_thread_that_acquires_does_not_hide_the_race_of_another():
    body = """setp.eq.u32 p0, thread, 0; setp.eq.u32 p1, block, 1; @p1 bra give;
        wait: @p0 ld.acquire.gpu.u32 r0, [data]; @!p0 ld.relaxed.gpu.u32 r0, [data];
        setp.eq.u32 p1, r0, 0; @p1 bra wait;
        @p0 st.global.u32 [data+4], 8; {} @!p0 ld.global.u32 r0, [data+4]; exit;
        give: @!p0 exit; st.global.u32 [data+4], 7; st.release.gpu.u32 [data], 1;"""
    assert run_probe(body.format("bar.sync 0;"), grid=2, block=2)[1] == 8
    assert "global race" in fault_of(body.format(""), grid=2, block=2)


@pytest.mark.parametrize(
    "poll",
    [
        "ld.global.cg.u32 r0, [data];",
        "atom.global.cta.or.b32 r0, [data], 0;",
        COPY + "cp.async.wait_all;" + LOAD,
    ],
)
def test_a_wait_without_atomics_of_the_whole_gpu_is_a_race_and_no_hang(poll, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_THREADS", "1")
    body = f"""setp.eq.u32 p0, block, 0; @p0 st.release.gpu.u32 [data], 1; @p0 exit;
        wait: {poll} setp.eq.u32 p1, r0, 0; @p1 bra wait;"""
    assert "global race" in fault_of(body, grid=2, block=1)


def test_the_callers_rounding_mode_does_not_reach_a_kernel():
    libm, nearest, upward = ctypes.CDLL("libm.so.6"), 0, 0x800
    libm.fesetround(upward)
    try:
        words = run_probe("add.rn.f32 r0, 0f3F800000, 0f30000000;" + KEEP)
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(nearest)
    assert words.view(np.float32)[0] == 1


def test_a_wait_for_a_block_that_the_card_cannot_hold():
    body = """setp.ne.u32 p0, thread, 0; @p0 exit; red.global.add.u32 [data], 1;
        mov.u32 r1, %nctaid.x;
        wait: ld.acquire.gpu.u32 r0, [data]; setp.lt.u32 p1, r0, r1; @p1 bra wait;"""
    # 132 multiprocessors hold four blocks each of this much shared memory.
    assert run_probe(body, grid=528, shared=47 * 1024)[0] == 528
    assert "528" in fault_of(body, grid=529, shared=47 * 1024)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("frobnicate.u32 r0, r1", "unknown instruction"),
        ("wgmma.fence.sync.aligned", "unknown instruction"),
        ("add.cc.u32 r0, r1, r2", "unknown modifier .cc"),
        ("prmt.b32.f4e r0, r1, r2, r3", "unknown modifier .f4e"),
        ("cvt.rn.relu.f16.f32 r0, r1", "unknown modifier .relu"),
        (MMA.replace("k16", "k8")[:-1], "unknown form"),
        ("mov.u32 r0, %clock", "'%clock' is no register"),
        ("mov.u32 r16, 0", "'r16' is no register"),
        ("add.u32 r0, r1", "expected ','"),
        ("bra nowhere", "there is no label nowhere"),
        ("brx.idx r0, nowhere", "there is no list of targets nowhere"),
        ("bar.sync 1, 64", "no barriers for part of a block"),
        (COPY[:-1] + ", p0", "found the predicate p0"),
    ],
)
def test_what_the_simulator_lacks_is_refused_though_no_thread_would_reach_it(statement, reason):
    body = f"exit;\n{statement};"
    start = f"218: kernel probe: `{statement}` at line {line_of(statement, body)}: "
    message = fault_of(body)
    assert message.startswith(start) and reason in message


def test_a_trap():
    assert re.match(r"719: .* thread 0: `trap` at line \d+: it traps", fault_of("trap;"))
