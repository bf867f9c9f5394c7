"""A reply is the same with any drafter and with none."""

from dataclasses import replace

import numpy as np
import pytest

from harness.accuracy import BOUNDS, assert_accurate
from harness.artifact import BOTH_VENDORS
from harness.blueprint import fixed
from harness.cases import cases
from harness.drafters import DRAFTED, RECURRENT, WINDOWED, Drafted
from harness.families import Sizes
from harness.models import random_tokens
from harness.scripted import serve

PAGE = 32
# Random drafters are seldom right, and random text never repeats, unless few tokens are likely.
FEW = [[token, 30] for token in [11, 200]]
PROMPT = [*random_tokens(Sizes, 41), *np.random.default_rng(0).choice([11, 200], 16).tolist()]
GREEDY = {"prompt": PROMPT, "max_tokens": 20, "top_logprobs": 3, "bias": FEW}
SAMPLED = GREEDY | {"temperature": 3, "seed": 5}
PENALIZED = SAMPLED | {"frequency": 0.4, "repetition": 1.1}
SCORES = ["tokens", "logprobs", "top", "top_logprobs"]


def other(seed):
    return SAMPLED | {"prompt": PROMPT[-4 - 3 * seed :], "max_tokens": 4 + 2 * seed, "seed": seed}


def with_and_without(pair, artifact, folder, waves, **options):
    """Returns the results with drafts, once their replies are found to be those without."""
    drafted, plain = (
        serve(artifact, folder, waves, deterministic=True, spec_type=spec_type, **options)
        for spec_type in [pair.spec_type, "none"]
    )
    for found, expected in zip(drafted, plain, strict=True):
        assert "pool_tokens" in options or found["preemptions"] == 0
        for reply, wanted in zip(found["replies"], expected["replies"], strict=True):
            assert "drafted" not in wanted
            assert [reply[key] for key in SCORES] == [wanted[key] for key in SCORES]
    return drafted


def accepted(result):
    return sum(reply.get("accepted", 0) for reply in result["replies"])


EVERY = [(name, "gfx1100") for name in DRAFTED]
EVERY += [
    (name, target)
    for name in ["layers-int8", "expert-layers", "assistant", "block-windowed"]
    for target in BOTH_VENDORS
    if target != "gfx1100"
]
QUICK = [*EVERY[: len(DRAFTED)], ("expert-layers", "gfx942")]


@pytest.mark.parametrize(("name", "target"), cases(EVERY, QUICK))
def test_deterministic_replies_are_bit_identical(store, tmp_path, name, target):
    pair = DRAFTED[name]
    crowd = [other(1), GREEDY, other(2), SAMPLED, other(3) | {"joins_after": 2}]
    waves = [[GREEDY], [SAMPLED], crowd]
    results = with_and_without(pair, pair.compile(store, target=target), tmp_path, waves)
    assert all(accepted(result) > 0 for result in results)
    for alone, among in zip(results[:2], results[2]["replies"][1::2], strict=True):
        assert alone["replies"][0]["logprobs"] == among["logprobs"]


CACHES = [
    (name, cache, target)
    for name, cache in [("layers-int8", "q4_0"), ("assistant", "q8_0"), ("block-windowed", "fp8")]
    for target in ["gfx1030", "gfx1100", "gfx1201", "gfx942", "sm_90"]
]


@pytest.mark.parametrize(("name", "cache", "target"), cases(CACHES, [CACHES[3], CACHES[6]]))
def test_a_quantized_cache_keeps_its_bits_too(store, tmp_path, name, cache, target):
    artifact = DRAFTED[name].compile(store, "-ctk", cache, "-ctv", cache, target=target)
    [result] = with_and_without(DRAFTED[name], artifact, tmp_path, [[GREEDY, SAMPLED]])
    assert accepted(result) > 0


KINDS = ["layers", "assistant", "block", "small-windowed", "small-recurrent", "lookup-recurrent"]


@pytest.mark.parametrize("name", KINDS)
def test_penalties_filters_and_endings(store, tmp_path, name):
    pair = DRAFTED[name]
    rising = {"prompt": PROMPT, "max_tokens": 16, "rising": 2, "temperature": 5}
    rare = SAMPLED | {"bias": [*FEW, [9, 27]], "end_tokens": [9], "max_tokens": 40}
    waves = [[PENALIZED], [rising], [SAMPLED | {"stop_after": 6}, rare], [rare, PENALIZED, rising]]
    results = with_and_without(pair, pair.compile(store), tmp_path, waves)
    assert accepted(results[0]) > 0
    assert results[2]["replies"][1]["tokens"][-1] == 9


@pytest.mark.parametrize("name", KINDS)
def test_a_preempted_request_and_a_host_sampled_one(store, tmp_path, name):
    pair = DRAFTED[name]
    older = SAMPLED | {"prompt": PROMPT[-30:], "max_tokens": 34}
    waves = [
        [older, SAMPLED | {"max_tokens": 38}],
        [older | {"max_tokens": 9, "logits": True}, older | {"seed": 1}],
    ]
    results = with_and_without(pair, pair.compile(store), tmp_path, waves, pool_tokens=4 * PAGE)
    assert results[0]["preemptions"] > 0 and accepted(results[0]) > 0 and accepted(results[1]) > 0


def test_a_batchs_rounds_in_a_graph(store, tmp_path):
    waves = [[SAMPLED | {"seed": seed, "max_tokens": 30} for seed in range(3)]]
    pair = DRAFTED["layers"]
    [result] = with_and_without(pair, pair.compile(store), tmp_path, waves, most_drafts=1)
    assert accepted(result) > 20


def assert_near(reply, request, artifact):
    """Its log probabilities are those that one step over the whole text gives."""
    logits = artifact.logits(request["prompt"] + reply["tokens"][:-1])[-len(reply["tokens"]) :]
    found = reply["top_logprobs"] + np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    assert_accurate(found, np.take_along_axis(logits, np.array(reply["top"]), -1), BOUNDS["f16"])


@pytest.mark.parametrize("name", KINDS)
def test_default_replies_meet_the_table_and_leave_a_sound_cache(store, tmp_path, name):
    """The second turn reads pages and a state that rounds have made."""
    pair = DRAFTED[name]
    artifact = pair.compile(store)
    first = SAMPLED | {"top_logprobs": 20, "max_tokens": 80}
    [[reply]] = (
        r["replies"] for r in serve(artifact, tmp_path, [[first]], spec_type=pair.spec_type)
    )
    second = first | {"prompt": [*PROMPT, *reply["tokens"], 5], "max_tokens": 8}
    kept = [[first | {"keeps_slot": True}], [second | {"keeps_slot": True}]]
    for waves, least_cached in [([[first], [second]], 4 * PAGE), (kept, len(PROMPT) + 79)]:
        results = serve(artifact, tmp_path, waves, spec_type=pair.spec_type)
        assert accepted(results[0]) > 8 and results[1]["replies"][0]["cached"] >= least_cached
        for [request], result in zip(waves, results, strict=True):
            assert_near(result["replies"][0], request, artifact)


@pytest.mark.parametrize("model", [WINDOWED, RECURRENT], ids=["windowed", "recurrent"])
def test_a_drafter_that_is_always_wrong_is_soon_left_out(store, tmp_path, model):
    negated = fixed(-model.values("output_norm.weight"))
    pair = Drafted(f"wrong-{model.architecture}", model)
    pair = replace(pair, drafter=model.changed(tensors={"output_norm.weight": negated}))
    request = {"prompt": PROMPT[:9], "max_tokens": 200, "top_logprobs": 2}
    [result] = with_and_without(pair, pair.compile(store), tmp_path, [[request]])
    [reply] = result["replies"]
    assert reply["accepted"] == 0 < reply["drafted"] < 40


@pytest.mark.parametrize("setting", ["2", "3:captured:late"])
@pytest.mark.parametrize("name", ["layers", "block"])
def test_a_stale_replay_of_a_round_is_mended(store, tmp_path, monkeypatch, name, setting):
    artifact = DRAFTED[name].compile(store)
    [sound] = serve(artifact, tmp_path, [[SAMPLED]], deterministic=True, most_drafts=2)
    monkeypatch.setenv("INGOT_SIM_STALE_REPLAY", setting)
    [found] = serve(artifact, tmp_path, [[SAMPLED]], deterministic=True, most_drafts=2)
    assert sound["preemptions"] == 0 < found["preemptions"]
    assert found["replies"][0]["logprobs"] == sound["replies"][0]["logprobs"]
