"""Speculation at least halves the real model's steps, and leaves its text as it was."""

import pytest

from harness.demo import demo_gguf, demo_tokens
from harness.scripted import serve

PASSAGE = "The lighthouse keeper climbed the stairs every evening at dusk and lit the great lamp."


def chat(question):
    return demo_tokens(f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n")


def assert_halves_the_steps(artifact, folder, request, spec_type):
    drafted, plain = (
        serve(artifact, folder, [[request]], deterministic=True, spec_type=kind, sequences=1)[0][
            "replies"
        ][0]
        for kind in [spec_type, "none"]
    )
    assert drafted["tokens"] == plain["tokens"]
    steps = len(plain["tokens"]) - drafted["accepted"]
    print(f"{len(plain['tokens'])} tokens in {steps} steps")
    assert steps <= len(plain["tokens"]) / 2


@pytest.mark.sweep
@pytest.mark.parametrize("temperature", [0, 0.8])
def test_its_q4_0_copy(store, tmp_path, temperature):
    artifact = store.compile(demo_gguf(), "-md", demo_gguf("Q4_0"))
    request = {"prompt": chat("Why is the sky blue?"), "max_tokens": 40, "temperature": temperature}
    assert_halves_the_steps(artifact, tmp_path, request, "auto")


def test_lookup_in_a_passage_that_it_repeats(store, tmp_path):
    request = {"prompt": chat(f"Repeat this sentence exactly: {PASSAGE}"), "max_tokens": 18}
    artifact = store.compile(demo_gguf(), "--activations", "int8")
    assert_halves_the_steps(artifact, tmp_path, request, "ngram-simple")
