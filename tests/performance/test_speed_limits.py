"""What bounds speed on Llama 3.1 8B's shapes stays within the limits of docs/performance.md."""

import itertools
import json
from dataclasses import replace

import figures
import llama_8b
import pytest
from figures import BATCH, CACHE_FORMATS, DEPTH, MISSED, PAIRED_CACHES
from llama_8b import TARGETS, Llama8B

from harness import ingot
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.models import Config

QUICK = [*itertools.product(TARGETS, ["F16", "Q4_0"]), ("gfx1201", "Q8_0"), ("gfx1100", "Q4_K")]


def assert_hold(*found):
    print(*found, sep="\n")
    assert [figure for figure in found if not figure.holds] == []


def with_misses_bounded(model, found):
    """Gives each figure that is known to miss its limit the bound that it must still keep."""
    for figure in found:
        if bound := MISSED.get((model.target, model.weights, figure.name)):
            assert not figure.holds, f"{figure} now holds: take it out of MISSED"
            figure = replace(figure, at_most=bound)
        yield figure


@pytest.mark.parametrize(
    ("target", "weights"), cases(itertools.product(TARGETS, PAIRED_CACHES), QUICK)
)
def test_a_model_is_within_every_limit(store, target, weights):
    model = figures.paired(store, target, weights)
    assert all(model.decode(count, DEPTH)["graph"] for count in (1, BATCH))
    assert_no_scratch(model.artifact())
    assert_hold(*with_misses_bounded(model, figures.all_of(model)))


@pytest.mark.parametrize(
    ("target", "weights"),
    cases(itertools.product(TARGETS, figures.CODEBOOKS), [("gfx1100", "IQ3_S")]),
)
def test_a_codebook_is_within_the_limits_of_products(store, target, weights):
    model = Llama8B(store, target, weights)
    assert_no_scratch(model.artifact())
    assert_hold(*with_misses_bounded(model, figures.of_codebook(model)))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("target", "cache"),
    list(itertools.product(TARGETS, sorted(set(CACHE_FORMATS) - set(PAIRED_CACHES.values())))),
)
def test_decode_attention_is_bound_by_memory(store, target, cache):
    model = Llama8B(store, target, "Q8_0", ("-ctk", cache, "-ctv", cache))
    assert_no_scratch(model.artifact())
    conflicts = figures.conflict_figure(model.decode(1, DEPTH), model.prefill())
    assert_hold(figures.decode_attention_figure(model), conflicts)


@pytest.mark.parametrize("target", cases(TARGETS, ["gfx1100", "gfx942"]))
def test_paged_and_plain_attention_keep_their_limits_on_real_scores(store, target):
    assert_hold(*figures.of_causal_attention(store, target))


def test_a_sample_counts_what_a_whole_run_does(store):
    config = Config(layers=3, width=512, hidden=1024, vocabulary=16000)
    artifact = store.compile(store.gguf(config, "Q8_0"))

    def linear_kernels(*flags):
        flags += ("-p", 250, "-n", 1, "-np", "1,3", "--json")
        tests = json.loads(ingot("bench", artifact.path, "--device", "sim", *flags).stdout)["tests"]
        fields = ["name", "launches", "instructions", "cycles", "bytes_by_width"]
        found = [kernel for test in tests for kernel in llama_8b.kernels(test, "linear")]
        return [{field: kernel[field] for field in fields} for kernel in found]

    assert linear_kernels() == linear_kernels("--exact")
