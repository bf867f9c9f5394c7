"""Tokens marked with --span see each other, however the prompt is cut."""

import pytest

from harness import ingot_error
from harness.accuracy import BOUNDS, assert_accurate, measure
from harness.artifact import token_list
from harness.models import TINY_GEMMA3, TINY_LLAMA, random_tokens
from harness.reference import read_model, reference_logits

# Gemma 3 has spans of its own; another model must ask for them.
MODELS = {"gemma3": (TINY_GEMMA3, []), "prefix-lm": (TINY_LLAMA, ["--prefix-lm"])}

PROMPT_TOKENS = 45
SPANS = {
    "longer-than-the-window": [(5, 37)],
    "touching": [(0, 6), (6, 17), (40, PROMPT_TOKENS)],
}


def span_flags(spans):
    return [word for begin, end in spans for word in ("--span", f"{begin}:{end}")]


@pytest.mark.parametrize("ubatch", [1, 7, 512])
@pytest.mark.parametrize("spans", SPANS.values(), ids=SPANS)
@pytest.mark.parametrize("name", MODELS)
def test_logits_match_a_reference_with_those_spans(store, name, spans, ubatch):
    config, flags = MODELS[name]
    path = store.gguf(config)
    model = read_model(path)
    tokens = random_tokens(config, PROMPT_TOKENS)
    logits = store.compile(path, *flags).logits(tokens, "-ub", ubatch, *span_flags(spans))
    assert_accurate(logits, reference_logits(model, tokens, spans), BOUNDS["f16"])
    assert measure(logits, reference_logits(model, tokens)).worst_row > 0.2


def test_without_a_span_a_prefix_lm_is_causal(store):
    path = store.gguf(TINY_LLAMA)
    tokens = random_tokens(TINY_LLAMA, PROMPT_TOKENS)
    logits = store.compile(path, "--prefix-lm").logits(tokens)
    assert_accurate(logits, reference_logits(read_model(path), tokens), BOUNDS["f16"])


def test_a_mask_without_spans_refuses_one(store):
    artifact = store.compile(store.gguf(TINY_LLAMA))
    prompt = ["--tokens", token_list(range(10)), "--span", "2:6"]
    message = ingot_error("run", artifact.path, "--device", "sim", *prompt)
    assert "span" in message
    assert "--prefix-lm" in message
