"""The delta net's kernels against NumPy, and its state across steps, sequences and slots."""

import numpy as np
import pytest
from layer_modules import DeltaNets, random_tokens

from harness import ingot_error
from harness.accuracy import measure
from harness.artifact import BOTH_VENDORS
from harness.cases import cases
from harness.checks import assert_no_scratch, steps_of
from harness.steps import run_steps

# All of the arithmetic is f32.
TOLERANCE = 2e-5
SMALL = DeltaNets()
SHAPES = {
    "small": SMALL,
    "released": DeltaNets(key_heads=1, value_heads=2, size=128, grouped=True),
    "grouped": DeltaNets(key_heads=2, value_heads=6, size=16, taps=3, grouped=True),
    "one_tap": DeltaNets(key_heads=3, value_heads=3, size=64, taps=1),
    "widest": DeltaNets(key_heads=1, value_heads=1, size=256, taps=8),
}
TWO_FAMILIES = ["gfx1100", "gfx90a"]


def read_in_chunks(artifact, tokens, sizes):
    ends = np.cumsum(sizes).tolist()
    steps = [
        [(0, end - size, tokens[end - size : end])] for size, end in zip(sizes, ends, strict=True)
    ]
    return np.concatenate([logits for _, logits in run_steps(artifact, steps)])


@pytest.mark.parametrize(
    ("shape", "target"),
    cases(
        [(shape, target) for shape in SHAPES for target in BOTH_VENDORS],
        [("released", "gfx1201"), ("grouped", "gfx942")],
    ),
)
def test_matches_numpy(store, shape, target):
    layer, tokens = SHAPES[shape], random_tokens(24)
    artifact = layer.compile(store, target)
    logits = read_in_chunks(artifact, tokens, [11, 2, 1, 1, 1, 1, 1, 5, 1])
    assert measure(logits, layer.expected(tokens)).worst_row < TOLERANCE
    assert_no_scratch(artifact)


@pytest.mark.sweep
@pytest.mark.parametrize("target", TWO_FAMILIES)
def test_all_heads_of_the_9b_model(store, target):
    """Only this many heads make a lane take several columns in prefill."""
    layer, tokens = DeltaNets(key_heads=16, value_heads=32, size=128), random_tokens(8)
    logits = read_in_chunks(layer.compile(store, target), tokens, [5, 1, 2])
    assert measure(logits, layer.expected(tokens)).worst_row < TOLERANCE


@pytest.mark.parametrize("target", TWO_FAMILIES)
def test_chunks_change_no_bit(store, target):
    artifact, tokens = SMALL.compile(store, target), random_tokens(23)
    whole = read_in_chunks(artifact, tokens, [23])
    assert measure(whole, SMALL.expected(tokens)).worst_row < TOLERANCE
    for sizes in [[2, 2, 3, 4, 5, 7], [21, 2]]:
        assert np.array_equal(read_in_chunks(artifact, tokens, sizes), whole)


@pytest.mark.parametrize("target", TWO_FAMILIES)
def test_sequences_keep_their_own_state(store, target):
    """Sequences join and leave steps in any order, and a new one takes over a used slot."""
    artifact, random = SMALL.compile(store, target), np.random.default_rng(1)
    slots = [0, 1, 2, 3, 4]
    finished, running = [], {slot: ([], []) for slot in slots}
    steps, owners = [], []
    for index in range(14):
        if index in (6, 9):
            finished.append(running[index % 5])
            running[index % 5] = ([], [])
        steps.append([])
        owners.append([])
        # Three sequences make a decode step with a padding row, whose slot is 0.
        for slot in random.permutation(slots)[:3].tolist():
            tokens, _ = running[slot]
            count = 1 if index % 2 else int(random.integers(0 if steps[-1] else 2, 6))
            new = random_tokens(count, seed=index * 5 + slot)
            steps[-1].append((slot, len(tokens), new))
            owners[-1] += [running[slot]] * count
            tokens += new

    results = run_steps(artifact, steps)
    assert {variant.split("_")[0] for variant, _ in results} == {"decode", "prefill"}
    for (_, logits), row_owners in zip(results, owners, strict=True):
        for row, (_, rows) in zip(logits, row_owners, strict=True):
            rows.append(row)
    for tokens, rows in finished + list(running.values()):
        assert measure(np.array(rows), SMALL.expected(tokens)).worst_row < TOLERANCE


@pytest.mark.parametrize("target", TWO_FAMILIES)
def test_other_sequences_change_no_bit(store, target):
    artifact, tokens, other = SMALL.compile(store, target), random_tokens(8), random_tokens(9, 1)
    alone = read_in_chunks(artifact, tokens, [7, 1])
    steps = [
        [(0, 0, other[:3]), (1, 0, tokens[:6])],
        [(1, 6, tokens[6:7]), (0, 3, other[3:8])],
        [(0, 8, other[8:]), (1, 7, tokens[7:])],
    ]
    first, second, third = (logits for _, logits in run_steps(artifact, steps))
    assert np.array_equal(np.concatenate([first[3:], second[:1], third[1:]]), alone)


def test_decode_is_one_launch_a_layer(store):
    stats = SMALL.compile(store, "gfx1100").stats(random_tokens(4), 1, "-ub", 1)
    names = [launch["kernel"] for launch in steps_of(stats, "decode")[0]["launches"]]
    assert len([name for name in names if "delta" in name or "norm" in name]) == 2


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (DeltaNets(size=48), "head size is 48, but its kernels need a power of two from 16 to 256"),
        (DeltaNets(taps=9), "has 9 taps, but its kernels reach 8"),
    ],
)
def test_other_shapes_are_refused(store, tmp_path, layer, message):
    flags = ["--target", "gfx1100", "-o", tmp_path / "model.ingot"]
    assert message in ingot_error("compile", *layer.files(store), *flags)
