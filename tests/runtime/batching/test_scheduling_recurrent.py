"""A recurrent state survives chunks, batches, a prefix-cache hit and preemption."""

import pytest
from test_scheduling import PROMPT, assert_bit_identical, replies_in_each_case

from harness import families
from harness.accuracy import BOUNDS, assert_accurate
from harness.cases import cases
from harness.families import Sizes
from harness.gguf_file import write_gguf
from harness.models import random_tokens
from harness.once import make_once

SIZES = Sizes(layers=3)


def compiled(store, target):
    blueprint = families.qwen35(SIZES, families.DeltaNet())
    path = make_once(store.root / "served-qwen35.gguf", lambda new: write_gguf(new, blueprint))
    return store.compile(path, target=target)


@pytest.mark.parametrize("target", cases(["gfx1100", "gfx942"], ["gfx1100"]))
def test_deterministic_logits_are_bit_identical(store, tmp_path, target):
    assert_bit_identical(replies_in_each_case(compiled(store, target), tmp_path, SIZES, [], True))


def test_default_logits_are_those_of_one_step(store, tmp_path):
    artifact = compiled(store, "gfx1100")
    expected = {}
    for reply in replies_in_each_case(artifact, tmp_path, SIZES, [], False).values():
        text = (*random_tokens(SIZES, PROMPT), *reply["tokens"][:-1])
        if text not in expected:
            expected[text] = artifact.logits(text)[PROMPT - 1 :]
        assert_accurate(reply["logits"], expected[text], BOUNDS["f16"])
