"""What bounds speed on Llama 3.1 8B's shapes stays within the limits of docs/performance.md."""

import itertools
import json

import figures
import llama_8b
import pytest
from figures import BATCH, CACHE_FORMATS, DEPTH, PAIRED_CACHES
from llama_8b import TARGETS, Llama8B

from harness import ingot
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.models import Config

QUICK = [*itertools.product(TARGETS, ["F16", "Q4_0"]), ("gfx1201", "Q8_0"), ("gfx1100", "Q4_K")]
MISSED = ("gfx942", "Q4_0", "decode attention issue / memory time")
MISSED_BY_CODEBOOKS = {
    ("gfx942", "IQ3_S"): ["mat-vec issue / memory time"],
    ("gfx942", "IQ3_XXS"): ["weight bytes / file's, 16 sequences", "mat-vec issue / memory time"],
}


def assert_hold(*found):
    print(*found, sep="\n")
    assert [figure for figure in found if not figure.holds] == []


@pytest.mark.parametrize(
    ("target", "weights"), cases(itertools.product(TARGETS, PAIRED_CACHES), QUICK)
)
def test_a_model_is_within_every_limit(store, target, weights):
    model = figures.paired(store, target, weights)
    assert all(model.decode(count, DEPTH)["graph"] for count in (1, BATCH))
    assert_no_scratch(model.artifact())
    assert_hold(*[each for each in figures.all_of(model) if (target, weights, each.name) != MISSED])


@pytest.mark.parametrize(
    ("target", "weights"),
    cases(itertools.product(TARGETS, figures.CODEBOOKS), [("gfx1100", "IQ3_S")]),
)
def test_a_codebook_is_within_the_limits_of_products(store, target, weights):
    # A sample's indices are all 0, so it says nothing of the lookups' LDS conflicts.
    model = Llama8B(store, target, weights)
    assert_no_scratch(model.artifact())
    found = [*figures.decode_figures(model), figures.matmul_figure(model)]
    print(*found, sep="\n")
    missed = [figure.name for figure in found if not figure.holds]
    assert missed == MISSED_BY_CODEBOOKS.get((target, weights), [])
    assert max(map(figures.issue_share, figures.products(model.decode(1, DEPTH)))) < 1


@pytest.mark.xfail(strict=True, reason="decoding both K and V from iq4_nl takes 1.09 of the time")
def test_the_limit_that_is_still_missed(store):
    target, weights, _ = MISSED
    assert_hold(figures.decode_attention_figure(figures.paired(store, target, weights)))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("target", "cache"),
    itertools.product(TARGETS, sorted(set(CACHE_FORMATS) - set(PAIRED_CACHES.values()))),
)
def test_decode_attention_is_bound_by_memory(store, target, cache):
    model = Llama8B(store, target, "Q8_0", ("-ctk", cache, "-ctv", cache))
    assert_no_scratch(model.artifact())
    conflicts = figures.conflict_figure(model.decode(1, DEPTH), model.prefill())
    assert_hold(figures.decode_attention_figure(model), conflicts)


@pytest.mark.parametrize("target", cases(TARGETS, ["gfx942"]))
def test_attention_keeps_its_limit_on_real_scores(store, target):
    # A sample has no data, so its softmax never has to raise a maximum. This runs one KV head.
    config = Config(layers=1, heads=4, kv_heads=1, head_size=128, context=512)
    artifact = store.compile(store.gguf(config, "Q8_0"), target=target)
    printed = ingot("bench", artifact.path, "--device", "sim", "-n", 0, "--exact", "--json").stdout
    [test] = json.loads(printed)["tests"]
    cycles = figures.attention_kernel(test)["cycles"]["issue"] * llama_8b.CONFIG.kv_heads
    assert_hold(figures.prefill_attention_figure(target, cycles))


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
