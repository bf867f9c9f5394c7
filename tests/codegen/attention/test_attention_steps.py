"""Spans, positions and shared caches: what a step's shape means to attention."""

import numpy as np
import pytest
from attention_rig import Decoder, sequence, set_pages, step
from numpy_attention import Layer

SPANS = ((3, 20), (20, 22), (30, 75))


@pytest.mark.parametrize(
    "mask", ["or(causal, spans)", "and(or(causal, spans), window(8))"], ids=["global", "windowed"]
)
def test_spans_are_whole_at_any_step_size(store, mask):
    rig = Decoder(Layer(mask)).compile(store, "gfx1201")
    for step_tokens in [1, 2, 7, 19, 20, 21, 32, 44, 45, 46, 74, 90]:
        ends = np.cumsum([entry["tokens"] for entry in rig.check(range(90), step_tokens, SPANS)])
        assert not any(begin < cut < end for cut in ends for begin, end in SPANS)

    with_spans, without = rig.read(range(90), spans=SPANS)[0], rig.read(range(90))[0]
    changed = np.flatnonzero(np.abs(with_spans - without).max(axis=1) > 0.01)
    assert changed.tolist() == [row for begin, end in SPANS for row in range(begin, end - 1)]


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_from_zero_counts_the_rows_of_each_step(store, target):
    layer = Layer("and(ahead(2), window(20))", positions="from_zero", alibi=8)
    rig = Decoder(layer).compile(store, target)
    assert len(rig.check(range(70), step_tokens=8)) == 1, "the prompt cannot be cut"

    first, second = range(0, 71), range(80, 111)
    actions = [set_pages(0, [0, 1, 2]), set_pages(1, [3])]
    bounds = [((0, 30), (0, 5)), ((30, 70), (5, 30)), ((70, 71), (30, 31))]
    for (a, b), (c, d) in bounds:
        actions.append(step(sequence(first[a:b], position=a), sequence(second[c:d], position=c)))
    for ((a, b), (c, d)), result in zip(bounds, rig.script(actions, 4)[2:], strict=True):
        rig.expected(first[:b], start=a).check(result["logits"][: b - a])
        rig.expected(second[:d], start=c).check(result["logits"][b - a :])


@pytest.mark.parametrize(("formats", "target"), [("f16", "gfx1030"), ("q8_0", "gfx950")])
def test_two_attentions_on_one_cache(store, formats, target):
    narrow = Layer("and(causal, window(5))", k=formats, v=formats)
    wide = Layer("and(causal, or(window(40), first(2)))", k=formats, v=formats, shares_cache=True)
    rig = Decoder(narrow, wide, context=160).compile(store, target)
    [group] = rig.artifact.inspect()["cache_groups"]
    assert (group["keep_first"], group["keep_last"]) == (2, 40)
    assert group["page_bytes"] == 32 * 2 * {"f16": 64, "q8_0": 34}[formats]
    for step_tokens in [1, 50]:
        rig.check(range(160), step_tokens)


def test_a_padded_batch_appends_once_for_many_query_heads(store):
    rig = Decoder(Layer(dim=32, heads=260, kv_heads=2)).compile(store, "gfx1201")
    texts = [range(first, first + 4) for first in (0, 10, 20)]
    actions = [set_pages(slot, [slot]) for slot in range(3)]
    actions.append(step(*(sequence(text[:3]) for text in texts)))
    actions.append(step(*(sequence(text[3:], position=3) for text in texts)))
    logits = rig.script(actions, 3)[-1]["logits"]
    for row, text in enumerate(texts):
        rig.expected(text, start=3).check(logits[row : row + 1])


def test_generation_follows_a_prefix_that_sees_the_future(store):
    rig = Decoder(Layer("or(causal, first(10))")).compile(store)
    message = rig.artifact.run(range(9), "-n", 1, status=1).stderr
    assert "cannot generate: the model's mask sees the future" in message

    tokens = [*range(10), *rig.artifact.greedy_tokens(range(10), 30, "-ub", 4)]
    logits = rig.expected(tokens).heads.reshape(40, -1)[9:-1]
    assert (logits.max(axis=1) - logits[range(30), tokens[10:]]).max() < 0.005
