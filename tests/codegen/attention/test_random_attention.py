"""Seeded random layers against NumPy, and what is derived from their masks against brute force."""

import random
from dataclasses import replace

import numpy as np
import pytest
from attention_rig import PAGE, Decoder, cache_bytes_loaded, sequence, set_pages, step
from cache_rounding import ELEMENT_FORMATS, FLOAT_TYPES, FORMATS
from mask_terms import Grid, legal_cuts, random_mask, random_spans
from numpy_attention import Layer

from harness.artifact import MAIN_TARGETS, SIBLING_TARGETS

CONTEXT = 200
TARGETS = MAIN_TARGETS + SIBLING_TARGETS
SEEDS = [
    *range(2 * len(TARGETS)),
    *[pytest.param(seed, marks=pytest.mark.sweep) for seed in range(100, 140)],
]


def useful_mask(draw):
    """Most random masks show all keys or next to none, or allow no cut, and so test little."""
    grid = Grid(np.arange(CONTEXT), CONTEXT, ((10, 50),))
    frame = draw.choice(["{}", "and(causal, {})", "and(or(causal, spans), {})", "or(spans, {})"])
    while True:
        mask = frame.format(random_mask(draw))
        visible = grid.visible(mask)
        if 0.05 < visible.mean() < 0.45 and len(legal_cuts(visible, ())) > 1:
            return mask


def random_layer(seed):
    draw = random.Random(seed)
    dim = draw.choice([32, 32, 32, 36, 48, 64, 64, 72, 96, 128])
    kv_heads = draw.choice([1, 1, 2, 3])
    heads = kv_heads * draw.choice([1, 2, 3, 5])
    key_format, value_format = draw.choices(ELEMENT_FORMATS if dim % 32 else FORMATS, k=2)
    layer = Layer(useful_mask(draw), heads, kv_heads, dim, key_format, value_format)
    changes = {
        "scale": draw.choice([-1, 0.5, 2]) / dim**0.5,
        "softcap": draw.choice([1.5, 5, 50]),
        "alibi": draw.choice([4, 8]),
        "sinks": tuple(draw.uniform(-2, 5) for _ in range(heads)),
    }
    layer = replace(layer, **{name: changes[name] for name in changes if draw.random() < 0.35})
    # Every second layer has a bias, of each type in turn.
    if seed % 2:
        bias = list(FLOAT_TYPES)[seed // 2 % len(FLOAT_TYPES)]
        layer = replace(layer, bias=bias, bias_per_head=draw.random() < 0.5)
    return layer


class Case:
    def __init__(self, store, seed):
        self.layer = random_layer(seed)
        decoder = Decoder(self.layer, context=CONTEXT, seed=seed, rotation=seed % 5 != 0)
        self.rig = decoder.compile(store, TARGETS[seed % len(TARGETS)])
        print(self.rig.target, self.layer)
        self.described = self.rig.artifact.inspect()
        self.draw = random.Random(f"prompt {seed}")

    def prompt(self, length):
        """Tokens and spans. A `spans` term that the rest of the mask makes idle is gone."""
        tokens = self.draw.sample(range(CONTEXT), length)
        return tokens, random_spans(self.draw, length) if self.described["has_spans"] else ()

    def may_see(self, length, spans):
        """What the mask shows, whatever its `tensor` term holds."""
        return Grid(np.arange(length), length, spans).visible(self.layer.mask)

    def check_cache_traffic(self, steps, visible, spans):
        """Each tile of queries loads the live part of the pages that it may see, and no other."""
        [group] = self.described["cache_groups"]
        ratio = self.layer.heads // self.layer.kv_heads
        end = 0
        for entry in steps:
            begin, end = end, end + entry["tokens"]
            live = np.minimum(end - np.arange(0, end, PAGE), PAGE)
            queries = np.arange(begin, end).repeat(ratio)
            least = most = 0
            for tile in np.split(queries, range(64, len(queries), 64)):
                pages = np.unique(np.flatnonzero(visible[tile, :end].any(axis=0)) // PAGE)
                least += live[pages].sum()
                # A tile with queries of two spans also reads what lies between them.
                if sum(a <= tile[-1] and tile[0] < b for a, b in spans) > 1:
                    pages = np.union1d(pages, tile // PAGE)
                most += live[pages].sum()
            loaded = cache_bytes_loaded([entry]) * PAGE / group["page_bytes"]
            assert least <= loaded <= most, f"the step of tokens {begin} to {end}"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_layer(store, seed):
    case = Case(store, seed)
    for step_tokens in [1, case.draw.randint(2, 31), case.draw.randint(32, 100), 512]:
        length = case.draw.randint(130, CONTEXT)
        tokens, spans = case.prompt(length)
        print("-ub", step_tokens, "spans", spans)
        steps = case.rig.check(tokens, step_tokens, spans)

        visible = case.may_see(length, spans)
        case.check_cache_traffic(steps, visible, spans)
        cuts = np.cumsum([entry["tokens"] for entry in steps])[:-1].tolist()
        if step_tokens == 1:
            assert cuts == legal_cuts(visible, spans)
        else:
            assert set(cuts) <= set(legal_cuts(visible, spans))
    check_a_batch(case)


def check_a_batch(case):
    """Sequences share steps. Each brings the tokens up to its next cut, which may be none."""
    draw = case.draw
    prompts = [case.prompt(draw.randint(7, 100)) for _ in range(3)]
    pages = draw.sample(range(16), 12)
    actions = [set_pages(slot, pages[4 * slot : 4 * slot + 4]) for slot in range(3)]
    bounds = []
    for tokens, spans in prompts:
        cuts = legal_cuts(case.may_see(len(tokens), spans), spans) or [0]
        bounds.append([0, *sorted(draw.choices(cuts, k=2)), len(tokens)])

    parts = []
    for turn in range(3):
        sequences = []
        for slot in draw.sample(range(3), 3):
            (tokens, spans), (begin, end) = prompts[slot], bounds[slot][turn : turn + 2]
            sequences.append(sequence(tokens[begin:end], slot=slot, position=begin, spans=spans))
            parts.append(case.rig.expected(tokens, spans)[begin:end])
        if any(entry["tokens"] for entry in sequences):
            actions.append(step(*sequences))

    logits = np.concatenate([result["logits"] for result in case.rig.script(actions, 16)[3:]])
    ends = np.cumsum([len(part.heads) for part in parts])
    for part, rows in zip(parts, np.split(logits, ends[:-1]), strict=True):
        part.check(rows)


def test_the_layers_cover_every_term_and_score_change():
    layers = [random_layer(seed) for seed in SEEDS if isinstance(seed, int)]
    for term in ["full", "causal", "window", "ahead", "chunked", "first", "spans", "tensor"]:
        assert any(term in layer.mask for layer in layers), term
    for change in ["scale", "softcap", "alibi", "sinks", "bias_per_head"]:
        assert any(getattr(layer, change) for layer in layers), change
    assert {layer.bias for layer in layers} == {None, *FLOAT_TYPES}
