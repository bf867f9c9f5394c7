"""A request's logits among others, after a prefix-cache hit and after preemption."""

import re
from dataclasses import replace

import numpy as np
import pytest

from harness import built_test_program, run
from harness.accuracy import BOUNDS, assert_accurate
from harness.artifact import MAIN_TARGETS
from harness.cases import cases
from harness.models import TINY_GEMMA3, TINY_LLAMA, random_tokens
from harness.reference import read_model, reference_logits
from harness.scripted import serve

PAGE = 32
PROMPT = 2 * PAGE + 23
REPLY = 14
# The second crosses a page boundary, and lies beyond a hit of two pages.
SPANS = [[3, 9], [PAGE - 4, PAGE + 5], [2 * PAGE + 2, 2 * PAGE + 11]]


def others(config, count, tokens=4):
    return [
        {"prompt": random_tokens(config, 1 + 3 * seed % 7, seed), "max_tokens": tokens}
        for seed in range(1, count + 1)
    ]


def replies_in_each_case(artifact, folder, config, spans, deterministic):
    """The replies to one seeded request, by the case in which it ran."""
    request = {
        "prompt": random_tokens(config, PROMPT),
        "spans": spans,
        "max_tokens": REPLY,
        "temperature": 1,
        "logits": True,
    }

    def run_waves(waves, **options):
        return serve(artifact, folder, waves, deterministic=deterministic, **options)

    alone, hit = (result["replies"][0] for result in run_waves([[request], [request]]))
    assert (alone["cached"], hit["cached"]) == (0, 2 * PAGE)

    crowd = others(config, 15, tokens=8)
    [among] = run_waves([[*crowd[:7], request, *crowd[7:]]], step_tokens=29)

    # The request has three pages and an older one has the fourth. When that one needs another, the
    # request has generated a few tokens. It loses its pages, and its last one is overwritten.
    older = {"prompt": random_tokens(config, PAGE - 6, 1), "max_tokens": 8}
    [squeezed] = run_waves([[older, request]], pool_tokens=4 * PAGE)
    assert squeezed["preemptions"] > 0
    return {
        "alone": alone,
        "after a hit": hit,
        "among 15 others": among["replies"][7],
        "after preemption": squeezed["replies"][1],
    }


def assert_bit_identical(replies):
    expected = replies["alone"]
    assert np.isfinite(expected["logits"]).all() and len(expected["logits"]) == REPLY
    for case, reply in replies.items():
        assert reply["tokens"] == expected["tokens"], case
        assert reply["logits"].tobytes() == expected["logits"].tobytes(), case


MODELS = {"llama": (TINY_LLAMA, []), "gemma3": (TINY_GEMMA3, SPANS)}
CASES = [
    (model, activations, target)
    for model in MODELS
    for activations in ["int8", "f16"]
    for target in MAIN_TARGETS
    if activations == "int8" or target in ["gfx1100", "gfx942"]
]


def compiled(store, config, activations, target):
    path = store.gguf(config, "Q8_0")
    flags = [] if activations == "int8" else ["--activations", activations]
    return path, store.compile(path, *flags, target=target)


@pytest.mark.parametrize(
    ("model", "activations", "target"),
    cases(CASES, [("llama", "int8", "gfx942"), ("gemma3", "int8", "gfx1100")]),
)
def test_deterministic_logits_are_bit_identical(store, tmp_path, model, activations, target):
    config, spans = MODELS[model]
    _, artifact = compiled(store, config, activations, target)
    assert_bit_identical(replies_in_each_case(artifact, tmp_path, config, spans, True))


@pytest.mark.parametrize(
    ("model", "activations", "target"),
    cases(CASES, [("llama", "int8", "gfx1100"), ("gemma3", "f16", "gfx1100")]),
)
def test_default_logits_meet_the_table(store, tmp_path, model, activations, target):
    config, spans = MODELS[model]
    path, artifact = compiled(store, config, activations, target)
    for reply in replies_in_each_case(artifact, tmp_path, config, spans, False).values():
        text = random_tokens(config, PROMPT) + reply["tokens"][:-1]
        reference = reference_logits(read_model(path), text, spans)[PROMPT - 1 :]
        assert_accurate(reply["logits"], reference, BOUNDS[activations])


def test_tokens_do_not_depend_on_the_batch(store, tmp_path):
    artifact = store.compile(store.gguf(TINY_LLAMA, "Q8_0"))
    greedy = {"prompt": random_tokens(TINY_LLAMA, 5), "max_tokens": 4}
    seeded = {**greedy, "temperature": 2, "top_k": 40, "seed": 7}
    waves = [[greedy], [seeded]]
    waves += [[*others(TINY_LLAMA, count, 3), greedy, seeded] for count in [1, 6, 31]]
    results = serve(artifact, tmp_path, waves, deterministic=True, sequences=33)
    expected = [result["replies"][0]["tokens"] for result in results[:2]]
    assert expected[0] != expected[1]
    for result in results[2:]:
        assert [reply["tokens"] for reply in result["replies"][-2:]] == expected


def test_graphs_are_recorded_while_pages_are_evicted(store, tmp_path):
    """Each new batch size first appears as a request arrives and takes a cached page."""
    artifact = store.compile(store.gguf(TINY_LLAMA, "Q8_0"))
    filling = {"prompt": random_tokens(TINY_LLAMA, 3 * PAGE + 1), "max_tokens": 1}
    waves = [[filling], *(others(TINY_LLAMA, count) for count in [2, 3, 4]), [filling]]
    with_graphs, without = (
        serve(artifact, tmp_path, waves, pool_tokens=4 * PAGE, graph=graph, deterministic=True)
        for graph in [True, False]
    )
    assert with_graphs[-1]["replies"][0]["cached"] == 0
    assert with_graphs == without


def test_the_hosts_work_in_a_decode_step(store, tmp_path):
    config = replace(TINY_GEMMA3, layers=32, context=8192, window=128, window_pattern=6)
    artifact = store.compile(store.gguf(config, "Q8_0"))
    benchmark = [built_test_program("ingot-host-time"), artifact.path]
    measured_steps = 512

    def instructions(sequences):
        callgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no"]
        report = run(*callgrind, *benchmark, sequences, cwd=tmp_path).stderr
        return int(re.search(r"Collected : (\d+)", report)[1]) / measured_steps

    few, many = instructions(64), instructions(640)
    print(f"{few:.0f} instructions a step at 64 sequences, {many:.0f} at 640")
    assert few < 150_000 and few < many <= 10 * few
