"""Whole steps of published models stay within the limits of docs/performance.md."""

import published
import pytest
from published import ROUND_DEPTHS, ROUNDS, STEPS, Published

from harness.cases import cases

MODELS = sorted({(step.model, step.target) for step in STEPS})
QUICK = [("llama-3.1-8b", "gfx942"), ("qwen3-30b-a3b", "gfx1100"), ("qwen3.6-35b-a3b", "gfx1100")]


@pytest.mark.parametrize(("model", "target"), cases(MODELS, QUICK))
def test_steps_keep_their_limits(store, model, target):
    missed = []
    for step in STEPS:
        if (step.model, step.target) == (model, target):
            test = step.counts(store)
            milliseconds = 1e3 * published.yardstick(test, target)
            kernel, stall = published.worst_stall(test)
            if milliseconds > step.most_milliseconds or stall > step.most_stall:
                missed.append((step, milliseconds, kernel, stall))
    assert missed == []


@pytest.mark.parametrize(("model", "target"), cases(ROUNDS, [("qwen3.8-27b", "gfx1100")]))
def test_a_round_of_three_drafts_keeps_its_limit(store, model, target):
    drafted = Published(store, model, target, has_draft_layer=True)
    for depth in ROUND_DEPTHS:
        step, round_ = drafted.decode(1, depth), drafted.round(depth)
        seconds = [published.yardstick(test, target) for test in (step, round_)]
        assert round_["drafts"] == 3 and 1 < seconds[1] / seconds[0] <= ROUNDS[model, target]
        # The length of a draft is chosen by this.
        assert round_["expected_steps_per_round"] == pytest.approx(seconds[1] / seconds[0], rel=0.1)
        # The yardstick takes a second load of a byte to be free, so these are counted apart.
        for part in ["weights", "cache"] if "a3b" not in model else []:
            loaded = [test["bytes_loaded"][part] for test in (step, round_)]
            # The commit reads the 48 layers' states once more.
            assert loaded[1] <= 1.25 * loaded[0] + (part == "cache") * 48 * 48 * 128 * 128 * 4


def test_expert_tiles_waste_at_most_a_quarter(store):
    step = Published(store, "qwen3-30b-a3b", "gfx1100").prefill()
    matmuls = [kernel for kernel in step["kernels"] if "experts_matmul" in kernel["name"]]
    assert len(matmuls) == 3
    for kernel in matmuls:
        products = sum(count for name, count in kernel["instructions"].items() if "wmma" in name)
        assert 0.75 <= kernel["multiply_adds"] / (products * 16**3) <= 1
