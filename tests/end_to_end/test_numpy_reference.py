"""The yardsticks themselves: the NumPy reference agrees with others, and the checks can fail."""

from dataclasses import replace

import numpy as np
import pytest

from harness import llama_cpp
from harness.accuracy import BOUNDS, Error, assert_accurate, decided_rows, measure
from harness.gguf_file import WEIGHT_TYPES
from harness.models import (
    TINY_GEMMA3,
    TINY_LLAMA,
    Llama3Rope,
    Model,
    random_model,
    random_tokens,
)
from harness.reference import read_model, reference_logits

VARIANTS = {
    "llama": TINY_LLAMA,
    "llama-tied-linear-rope": replace(TINY_LLAMA, tied=True, rope_factor=4.0),
    "llama3-rope": replace(TINY_LLAMA, rope_llama3=Llama3Rope(8.0, 1.0, 4.0, 64)),
    "gemma3": TINY_GEMMA3,
    "gemma3-six-layers": replace(TINY_GEMMA3, layers=6, window_pattern=6),
    "gemma3-capped": replace(TINY_GEMMA3, logit_cap=3.0, local_rope_base=500.0),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_reference_agrees_with_llama_cpp(store, variant):
    path = store.gguf(VARIANTS[variant], "F32")
    tokens = random_tokens(VARIANTS[variant], 40)
    expected = reference_logits(read_model(path), tokens)
    peer = llama_cpp.logits(path, tokens, ctk="f32", ctv="f32")
    # llama.cpp takes GELU from an f16 table, and is otherwise in f32 here.
    bound = Error(2e-3, 1e-6) if VARIANTS[variant].is_gemma else Error(1e-4, 1e-8)
    assert_accurate(peer, expected, bound)


@pytest.mark.parametrize("matrices", WEIGHT_TYPES)
def test_reference_reads_each_weight_type_as_llama_cpp_does(store, matrices):
    path = store.gguf(TINY_LLAMA, matrices, tokenizer=True)
    tokens = random_tokens(TINY_LLAMA, 40)
    expected = reference_logits(read_model(path), tokens)
    # llama.cpp rounds the activations to suit the weights.
    activations = {"F32": "f16", "F16": "f16", "BF16": "bf16"}.get(matrices, "int8")
    assert_accurate(llama_cpp.logits(path, tokens), expected, BOUNDS[activations])


@pytest.mark.parametrize("variant", VARIANTS)
def test_both_file_formats_hold_the_same_model(store, variant):
    config = VARIANTS[variant]
    tokens = random_tokens(config, 20)
    from_gguf = reference_logits(read_model(store.gguf(config, "F32")), tokens)
    from_folder = reference_logits(read_model(store.folder(config, "F32")), tokens)
    assert_accurate(from_folder, from_gguf, Error(1e-5, 1e-9))


@pytest.mark.heavy
@pytest.mark.sweep
@pytest.mark.parametrize("variant", [*VARIANTS, "gemma3-27b-scores"])
def test_reference_agrees_with_transformers(store, variant):
    import torch
    import transformers

    config = VARIANTS.get(variant, replace(TINY_GEMMA3, score_scalar=48))
    folder = store.folder(config)
    tokens = random_tokens(config, 40)
    peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        logits = peer(torch.tensor([tokens])).logits[0].numpy()
    assert_accurate(logits, reference_logits(read_model(folder), tokens), Error(1e-4, 1e-8))


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        (TINY_LLAMA, {"rope_base": 100000.0}),
        (TINY_LLAMA, {"rope_factor": 1.1}),
        (TINY_LLAMA, {"score_scalar": 48}),
        (TINY_LLAMA, {"window": 38}),
        (TINY_GEMMA3, {"window": 7}),
        (TINY_GEMMA3, {"window": 9}),
        (TINY_GEMMA3, {"window_pattern": 6}),
        (TINY_GEMMA3, {"rope_factor": 1.0}),
        (TINY_GEMMA3, {"rope_base": 1e4}),
        (TINY_GEMMA3, {"local_rope_base": 1e6}),
    ],
    ids=lambda value: getattr(value, "architecture", str(value)),
)
def test_a_fault_in_attention_or_rope_exceeds_the_loosest_bound(config, fault):
    model = random_model(config)
    tokens = random_tokens(config, 40)
    faulty = reference_logits(Model(replace(config, **fault), model.weights), tokens)
    assert measure(faulty, reference_logits(model, tokens)).worst_row > BOUNDS["int8"].worst_row


def test_a_span_lets_exactly_its_own_rows_see_ahead():
    config = replace(TINY_LLAMA, layers=1)
    model = random_model(config)
    tokens = random_tokens(config, 20)
    difference = reference_logits(model, tokens, [(5, 12)]) - reference_logits(model, tokens)
    # The last row of the span has nothing ahead of it.
    assert np.flatnonzero(np.abs(difference).max(axis=-1) > 1e-9).tolist() == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("value", [np.nan, np.inf, 50.0])
def test_one_bad_logit_fails_the_check(value):
    reference = np.random.default_rng(0).standard_normal((40, 320))
    logits = reference.copy()
    logits[17, 3] = value
    with pytest.raises(AssertionError):
        assert_accurate(logits, reference, BOUNDS["int8"])


def test_rows_are_decided_up_to_the_first_near_tie():
    assert decided_rows(np.array([[0, 1, 3], [2, 0, 2.2]])) == 2
    assert decided_rows(np.array([[0, 1, 3], [2, 0, 2.05], [5, 0, 0]])) == 1
