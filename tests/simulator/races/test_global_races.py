"""Races on global memory and waits between workgroups, in code that clang compiles."""

import re
from ctypes import c_uint

import numpy as np
import pytest

from harness.simulated_gpu import Gpu, KernelError, compile_file, wave_size

FAMILIES = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
each_family = pytest.mark.parametrize("target", FAMILIES)
each_schedule = pytest.mark.parametrize(("threads", "seed"), [(1, ""), (1, 1), (4, ""), (4, 2)])


def load(target, *flags, **options):
    return Gpu(target, compile_file("Races.hip", target, *flags), **options)


def launch(gpu, kernel, chosen=0, grid=2, block=128, lds=0):
    """Returns `out`. It and the flags start as zeros."""
    flags, parts, out = np.zeros((3, grid * block + 2), np.uint32)
    gpu.launch(kernel, flags, parts, out, c_uint(chosen), grid=grid, block=block, lds=lds)
    return out


def schedule(monkeypatch, threads, seed):
    monkeypatch.setenv("INGOT_SIM_THREADS", str(threads))
    monkeypatch.setenv("INGOT_SIM_SEED", str(seed))


def move(gpu, sources, targets, width=1, memory=None):
    """The tables have a row for each workgroup."""
    sources, targets = np.uint64(sources), np.uint64(targets)
    memory = np.zeros(1 << 14, np.uint8) if memory is None else memory
    grid, block = sources.shape
    gpu.launch(f"move{width}", memory, sources, targets, grid=grid, block=block)


@each_family
def test_message_names_the_workgroups_the_instructions_and_the_byte(target):
    move(load(target), [[0], [0], [0]], [[5], [6], [7]])
    for sources, targets, clash in [
        ([[0], [0], [0]], [[7], [6], [7]], r"store.*it writes offset 7 .* wrote with `\w+store"),
        ([[7], [0], [0]], [[5], [6], [7]], r"load.*it reads offset 7 .* wrote with `\w+store"),
        ([[0], [0], [7]], [[7], [6], [5]], r"store.*it writes offset 7 .* read with `\w+load"),
    ]:
        with pytest.raises(KernelError, match=f"'move1'.*`global_{clash}") as caught:
            move(load(target), sources, targets)
        assert sorted(re.findall(r"workgroup \((\d), 0, 0\)", str(caught.value))) == ["0", "2"]


@each_family
def test_scalar_load_races(target):
    values = np.ones(128, np.uint32)
    with pytest.raises(KernelError, match="global race: it writes offset 0 .* read with `s_load"):
        load(target).launch("addToFirst", values, grid=2)


@each_schedule
@pytest.mark.parametrize(("target", "width"), [("gfx1100", 1), ("gfx942", 16)])
def test_verdict_on_random_accesses_is_that_of_sets(target, width, threads, seed, monkeypatch):
    schedule(monkeypatch, threads, seed)
    random, verdicts = np.random.default_rng(8), set()
    for _ in range(40):
        sources, targets = random.integers(0, 700 * width, (2, 4, 5))
        read, written = (
            [{place + byte for place in row for byte in range(width)} for row in table]
            for table in (sources, targets)
        )
        pairs = [(one, other) for one in range(4) for other in range(4) if one != other]
        shared = set().union(*(written[a] & (read[b] | written[b]) for a, b in pairs))
        verdicts.add(bool(shared))
        if not shared:
            move(load(target), sources, targets, width)
            continue
        with pytest.raises(KernelError, match="global race") as caught:
            move(load(target), sources, targets, width)
        assert int(re.search(r"offset (\d+) of", str(caught.value))[1]) in shared
    assert verdicts == {False, True}


def test_race_in_a_sparse_allocation_of_12_gib(monkeypatch):
    monkeypatch.setenv("INGOT_SIM_MEMORY", "16384")
    gpu, far = load("gfx1100"), (11 << 30) + 5
    pool = gpu.allocate(12 << 30)
    move(gpu, [[0, far], [1, far + 1]], [[0, far], [1, far - (4 << 30)]], memory=pool)
    with pytest.raises(KernelError, match=f"global race: it reads offset {far} "):
        move(gpu, [[0, far], [1, 2]], [[0, 3], [1, far]], memory=pool)


def test_race_with_a_read_that_was_not_logged(monkeypatch):
    schedule(monkeypatch, 1, "")
    count, total = 100_000, np.zeros(1, np.uint32)

    def write_at(place):
        arguments = np.ones(2 * count, np.uint32), c_uint(count), c_uint(place), total
        load("gfx1100").launch("writeBehindLongRead", *arguments, grid=2, block=1)

    write_at(2 * count - 3)
    assert total == count
    with pytest.raises(KernelError, match="global race"):
        write_at(2 * count - 2)


@each_family
@pytest.mark.parametrize("kernel", ["mergeRight", "mergeFenced"])
def test_last_to_arrive_merges(target, kernel):
    out = launch(load(target), kernel, 5, grid=5)
    np.testing.assert_array_equal(out[:128], 10 + 5 * np.arange(128))


@each_family
@pytest.mark.parametrize("flaw", ["NoRelease", "NoAcquire", "Narrow", "NoBarrier", "Lucky"])
def test_flawed_merge(target, flaw):
    block = wave_size(target) if flaw == "NoRelease" else 128
    with pytest.raises(KernelError, match="global race"):
        launch(load(target), f"merge{flaw}", 5, grid=5, block=block)


@each_family
@pytest.mark.parametrize("producer", [0, 1])
def test_consumer_spins_on_a_flag(target, producer, monkeypatch):
    schedule(monkeypatch, 1, "")
    out = launch(load(target), "handRight", producer)
    np.testing.assert_array_equal(out[:128], 7 + np.arange(128))


@each_family
@pytest.mark.parametrize(
    "flaw", ["NoRelease", "NoAcquire", "Narrow", "NoFirstBarrier", "NoSecondBarrier", "Lucky"]
)
def test_flawed_hand_over(target, flaw):
    block = wave_size(target) if flaw == "NoRelease" else 128
    for producer in (0, 1):
        with pytest.raises(KernelError, match="global race"):
            launch(load(target), f"hand{flaw}", producer, block=block)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_workgroup_on_one_compute_unit_needs_no_invalidation_after_a_barrier(target):
    assert launch(load(target, "-mcumode"), "handRight")[127] == 134


@each_family
def test_order_is_transitive(target):
    assert launch(load(target), "relayRight", grid=3)[127] == 134
    with pytest.raises(KernelError, match=r"\(2, 0, 0\).*global race.*\(0, 0, 0\) wrote"):
        launch(load(target), "relayNoAcquire", grid=3)


@each_family
def test_what_a_release_and_an_acquire_do_not_cover(target):
    launch(load(target), "reuseRight")
    for kernel, message in [
        ("reuseNoAcquire", "global race: it writes .* read with"),
        ("writeAfterSignal", "global race: it reads .* wrote with"),
        ("handToScalarLoad", "`s_load.*global race"),
    ]:
        with pytest.raises(KernelError, match=message):
            launch(load(target), kernel)


@each_family
def test_atomics_race_only_with_plain_accesses(target):
    assert launch(load(target), "onlyAtomics", 99, grid=9, block=1)[0] == 9
    with pytest.raises(KernelError, match="global race: it .*atomically wr"):
        launch(load(target), "onlyAtomics", 4, grid=9, block=1)


@each_family
def test_lock_needs_no_room_for_the_whole_grid(target):
    out = launch(load(target), "addUnderLock", grid=700, block=1, lds=60_000)
    assert out[0] == sum(range(700))


@each_schedule
def test_message_and_result_do_not_depend_on_the_schedule(threads, seed, monkeypatch):
    schedule(monkeypatch, threads, seed)
    out = launch(load("gfx942"), "meetAll", 40, grid=40)
    np.testing.assert_array_equal(out[: 40 * 128 : 128], np.roll(np.arange(40), -1))
    assert launch(load("gfx942"), "mergeRight", 40, grid=40)[0] == sum(range(40))
    with pytest.raises(KernelError, match=r"\(38, 0, 0\), wave 0.*offset 19456 .*\(39, 0, 0\) r"):
        launch(load("gfx942"), "mergeLucky", 40, grid=40)


@each_family
def test_other_waves_run_while_one_waits(target):
    assert list(launch(load(target), "crossWaves", 1)[:2]) == [5, 5]
    with pytest.raises(KernelError, match="LDS race"):
        launch(load(target), "crossWaves", 0)


# From AMD's specifications: the compute units of each card, times the workgroups with 60,000 bytes
# of LDS that each holds.
CAPACITIES = dict(zip(FAMILIES, [120, 104, 304, 2 * 256, 80, 96, 64], strict=True))


@each_family
def test_wait_in_a_grid_that_the_card_cannot_hold(target, monkeypatch):
    schedule(monkeypatch, 1, "")
    most = CAPACITIES[target]
    assert launch(load(target), "handRight", 0, grid=most, block=1, lds=60_000)[0] == 7
    # In this order the producer has ended before the consumer starts.
    message = rf"\(1, 0, 0\): `global_load.*endless wait.*only {most} of the grid's {most + 1} "
    with pytest.raises(KernelError, match=message):
        launch(load(target), "handRight", 0, grid=most + 1, block=1, lds=60_000)


@each_family
def test_wait_that_nobody_ends(target):
    with pytest.raises(KernelError, match="endless wait: it waits on offset 0 .* no workgroup"):
        launch(load(target), "meetAll", 4, grid=3, block=1)


@pytest.mark.parametrize(
    ("kernel", "grid"), [("waitAndCountRounds", 2), ("handRight", 1), ("handNarrow", 2)]
)
def test_other_waits_that_nobody_ends(kernel, grid):
    with pytest.raises(KernelError, match="endless wait"):
        launch(load("gfx90a"), kernel, 9, grid=grid, block=1)


def test_waits_work_without_the_check(monkeypatch):
    monkeypatch.setenv("INGOT_SIM_CHECKS", "waits")
    schedule(monkeypatch, 1, "")
    assert launch(load("gfx1100"), "handNoAcquire", 1)[127] == 134


def test_counts_are_those_of_one_whole_run_even_when_sampling():
    for sample in (False, True):
        arrays = np.zeros((3, 4000 * 64), np.uint32)
        counts = load("gfx942", sample=sample).launch(
            "mergeRight", *arrays, c_uint(4000), grid=4000
        )
        assert counts.instructions["s_endpgm"] == 4000
        assert counts.bytes_loaded[1] == arrays[1].nbytes
