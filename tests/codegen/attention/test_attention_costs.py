"""What masks and cache formats save, by the simulator's counts."""

import numpy as np
import pytest
from attention_rig import PAGE, Decoder, cache_bytes_loaded, matrix_instructions
from mask_terms import Grid
from numpy_attention import Layer

from harness.models import TINY_LLAMA

DEPTH = 2048
WINDOW = "and(causal, window(128))"


def long_rig(store, layer, target):
    return Decoder(layer, context=2 * DEPTH, vocabulary=DEPTH + 1).compile(store, target)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_window_skips_its_hidden_tiles(store, target):
    def count(mask):
        steps = long_rig(store, Layer(mask, heads=1), target).check(range(DEPTH))
        return sum(matrix_instructions(steps).values())

    windowed, causal = count(WINDOW), count("causal")
    print(f"the window runs {windowed / causal:.1%} of causal attention's matrix instructions")
    assert 0 < windowed <= 0.25 * causal


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_mixed_quantized_cache_is_read_once_and_in_place(store, target):
    def read(key_format, value_format):
        layer = Layer(heads=2, dim=64, k=key_format, v=value_format)
        rig = long_rig(store, layer, target)
        logits, steps = rig.read(range(DEPTH + 1))
        rig.expected(range(DEPTH + 1), start=DEPTH - 1).check(logits[-2:])
        assert steps[-1]["phase"] == "decode"
        return steps

    plain, mixed = read("f16", "f16"), read("q8_0", "q5_1")
    live_bytes = (DEPTH + 1) * 64 // 32 * (34 + 24)
    loaded, plain_loaded = cache_bytes_loaded(mixed[-1:]), cache_bytes_loaded(plain[-1:])
    print(f"loads {loaded / plain_loaded:.1%} of f16, and {loaded / live_bytes:.3f} of the cache")
    assert loaded <= 0.55 * plain_loaded
    assert live_bytes <= loaded <= 1.1 * live_bytes


def test_a_mixed_quantized_cache_takes_no_more_launches(store):
    # This needs a whole model: values are rotated back inside the linear layer that follows.
    def launch_counts(*flags):
        artifact = store.compile(store.gguf(TINY_LLAMA, "Q8_0"), *flags)
        steps = artifact.stats(range(40), 2)["steps"]
        assert [entry["phase"] for entry in steps] == ["prefill", "decode"]
        return np.array([len(entry["launches"]) for entry in steps])

    assert (launch_counts("-ctk", "q8_0", "-ctv", "q5_1") <= launch_counts()).all()


def pages_needed(visible, steps):
    """For each step, the pages that it writes or that it or a later step reads."""
    counts, end = [], 0
    for entry in steps:
        begin, end = end, end + entry["tokens"]
        keys = np.union1d(np.flatnonzero(visible[begin:, :end].any(axis=0)), range(begin, end))
        counts.append(len(np.unique(keys // PAGE)))
    return np.array(counts)


@pytest.mark.parametrize(
    ("mask", "spare_pages"),
    [
        (WINDOW, 0),
        ("and(causal, or(window(33), first(4)))", 0),
        # Chunks are kept as a window of their size.
        ("and(causal, chunked(64))", 2),
    ],
)
def test_pages_that_no_later_query_sees_are_freed(store, mask, spare_pages):
    rig = long_rig(store, Layer(mask, heads=1), "gfx1100")
    for length, step_tokens in [(DEPTH, 100), (300, 1)]:
        steps = rig.check(range(length), step_tokens)
        in_use = np.array([entry["pages_in_use"][0] for entry in steps])
        needed = pages_needed(Grid(np.arange(length), length).visible(mask), steps)
        assert (needed <= in_use).all() and (in_use <= needed + spare_pages).all()
        assert in_use.max() <= (128 + step_tokens) // PAGE + 2


def test_a_windowed_layer_stops_growing_beside_a_global_one(store):
    rig = Decoder(Layer(WINDOW), Layer(), context=512).compile(store)
    pages = [entry["pages_in_use"] for entry in rig.check(range(512), 64)]
    assert pages == [[min(count, 6), count] for count in range(2, 17, 2)]
