"""Workgroups share a sequence's keys by its length, whatever else is in the step."""

import numpy as np
import pytest
from attention_rig import PAGE, Decoder, launches, sequence, set_pages, step
from numpy_attention import Layer

from harness.artifact import NVIDIA
from harness.cases import cases

CONTEXT = 1280
LAYERS = {
    "causal": Layer(heads=4, kv_heads=2, sinks=(0.5, -1, 3, 0)),
    # Some splits see nothing, and the two intervals start in different turns.
    "window": Layer("and(causal, or(window(200), first(4)))", heads=3, dim=40),
}
TARGETS = ["gfx1100", "gfx942", "gfx1030", "gfx1201", "gfx908", NVIDIA]


def rig_of(store, layer, target):
    return Decoder(LAYERS[layer], context=CONTEXT).compile(store, target)


def check_steps(rig, lengths, steps, context=CONTEXT):
    """Sequence s has `lengths[s]` tokens cached. Each of `steps` adds so many to each sequence."""
    lengths, actions, pages = list(lengths), [], 0
    texts = [np.roll(np.arange(context), -7 * slot).tolist() for slot in range(len(lengths))]
    for slot, length in enumerate(lengths):
        count = -(-(length + sum(counts[slot] for counts in steps)) // PAGE)
        actions.append(set_pages(slot, range(pages, pages + count)))
        pages += count
    cached = [text[:length] for text, length in zip(texts, lengths, strict=True)]
    actions.append(step(*(sequence(tokens, logit_rows=0) for tokens in cached)))

    expected = []
    for counts in steps:
        parts = list(zip(texts, lengths, counts, strict=True))
        actions.append(step(*(sequence(t[n : n + c], position=n) for t, n, c in parts)))
        expected.append([(rig.expected(t[: n + c], start=n), c) for t, n, c in parts if c])
        lengths = [n + c for _, n, c in parts]
    results = rig.script(actions, pages)[-len(steps) :]
    for parts, result in zip(expected, results, strict=True):
        ends = np.cumsum([count for _, count in parts])
        for (wanted, count), end in zip(parts, ends, strict=True):
            wanted.check(result["logits"][end - count : end])
    return [result["variant"] for result in results]


@pytest.mark.parametrize(
    ("layer", "target"),
    cases(
        [(layer, target) for layer in LAYERS for target in TARGETS],
        [("causal", "gfx942"), ("window", "gfx942"), ("window", "gfx1100"), ("window", NVIDIA)],
    ),
)
def test_sequences_of_very_different_lengths(store, layer, target):
    steps = [[1, 1, 1, 1, 1], [0, 1, 0, 0, 0], [1, 40, 0, 3, 1], [70, 90, 1, 0, 1], [1, 0, 1, 1, 0]]
    variants = check_steps(rig_of(store, layer, target), [0, 1087, 31, 200, 64], steps)
    assert variants == ["decode_batch", "decode", "prefill_short", "prefill", "decode_batch"]


@pytest.mark.parametrize("target", cases(TARGETS[:2], ["gfx1100"]))
def test_more_sequences_than_a_wave_has_lanes(store, target):
    lengths = [1 + slot % 3 for slot in range(70)]
    lengths[40], lengths[66] = 500, 1200
    steps = [[1] * 70, [0] * 30 + [1] * 40, [2 * (slot > 50) for slot in range(70)]]
    variants = check_steps(rig_of(store, "causal", target), lengths, steps)
    assert variants == ["decode_wide", "decode_wide", "prefill_short"]


@pytest.mark.parametrize("target", cases(["gfx942", "gfx1201", NVIDIA], ["gfx942"]))
def test_more_splits_than_a_wave_has_lanes(store, target):
    # Each page gets a split, and neither count is a multiple of what is merged at once.
    lengths, context = [83 * PAGE - 1, 45 * PAGE - 1], 83 * PAGE
    rig = Decoder(Layer(heads=2, kv_heads=1, dim=128), context=context).compile(store, target)
    check_steps(rig, lengths, [[1, 1]], context)


def test_a_few_tokens_deep_in_a_context_take_many_workgroups(store):
    def workgroups(tokens):
        rig = rig_of(store, "causal", "gfx942")
        last = rig.check(range(1024 + tokens), step_tokens=1024)[-1]
        [attention] = [each for each in launches([last]) if each["bytes_loaded"]["cache"]]
        return attention["workgroups"] // LAYERS["causal"].kv_heads

    # The 33 pages give a split of decode 4 small pages, and one of a short prompt 2.
    assert (workgroups(1), workgroups(4)) == (8, 16)
