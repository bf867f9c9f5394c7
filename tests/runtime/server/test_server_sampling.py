"""Sampling parameters and logprobs, against the logits of the NumPy reference."""

import numpy as np
import pytest

from harness.gguf_file import read_gguf, write_gguf
from harness.models import TINY_LLAMA, random_model, random_tokens
from harness.reference import reference_logits
from harness.server_support import Server

PROMPT = random_tokens(TINY_LLAMA, 6)
# f16 activations move a logit by about a thousandth of the row's size.
TOLERANCE = 0.02


@pytest.fixture(scope="module")
def logprobs_after(random_gguf):
    model = read_gguf(random_gguf)

    def compute(tokens):
        logits = reference_logits(model, tokens)
        return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))

    return compute


def text_of(server, tokens):
    """Tokens 0 and 1 are the control tokens, which add no text."""
    return server.ask("/detokenize", {"tokens": [int(t) for t in tokens if t > 1]})["content"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("presence_penalty", 0),
        ("presence_penalty", 2),
        ("frequency_penalty", 1.5),
        ("repetition_penalty", 1.8),
    ],
)
def test_greedy_text_with_a_bias_and_penalties(random_server, random_gguf, name, value):
    model = read_gguf(random_gguf)
    # Three tokens stand far above the rest, so they recur, and each penalty changes their order.
    favoured = [40, 41, 42]
    bias = dict.fromkeys(map(str, favoured), 30)
    reply = []
    for _ in range(8):
        logits = reference_logits(model, PROMPT + reply)[-1]
        logits[favoured] += 30
        counts = np.bincount(np.array(reply, int), minlength=len(logits))
        if name == "repetition_penalty":
            seen = list(set(PROMPT + reply))
            logits[seen] = np.where(logits[seen] > 0, logits[seen] / value, logits[seen] * value)
        else:
            logits -= value * (counts if name == "frequency_penalty" else counts > 0)
        second, best = np.sort(logits)[-2:]
        assert best - second > TOLERANCE, "the case has a near tie"
        reply.append(logits.argmax())
    response = random_server.complete(
        PROMPT, max_tokens=8, temperature=0, logit_bias=bias, extra_body={name: value}
    )
    assert response.choices[0].text == text_of(random_server, reply)


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ({"top_k": 2}, 2),
        ({"top_p": 0.7}, 2),
        ({"min_p": 0.2}, 3),
        ({"temperature": 0.02}, 1),
        ({}, 4),
    ],
)
def test_which_tokens_can_be_drawn(random_server, logprobs_after, setting, kept):
    # Biases give four tokens these probabilities.
    tokens, shares = [40, 41, 42, 43], [0.5, 0.25, 0.17, 0.08]
    biases = 40 + np.log(shares) - logprobs_after(PROMPT[:1])[-1, tokens]
    bias = dict(zip(map(str, tokens), biases, strict=True))
    response = random_server.complete(
        PROMPT[:1], n=48, max_tokens=1, seed=1, logit_bias=bias, extra_body=setting
    )
    assert {choice.text for choice in response.choices} == set(
        text_of(random_server, tokens[:kept])
    )


def test_a_seed_repeats_and_choices_differ(random_server):
    def texts(**options):
        response = random_server.chat(n=2, max_tokens=6, **options)
        return [choice.message.content for choice in response.choices]

    first = texts(seed=5)
    assert texts(seed=5) == first
    assert len({*first, *texts(seed=6), *texts(), *texts()}) == 8
    streamed = ["", ""]
    for chunk in random_server.chat(n=2, max_tokens=6, seed=5, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == first


def test_chat_logprobs(random_server, logprobs_after):
    prompt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    expected = logprobs_after(random_server.ask("/tokenize", {"content": prompt})["tokens"])[-1]
    options = {"max_tokens": 3, "temperature": 0, "logprobs": True, "top_logprobs": 4}
    entries = random_server.chat(**options).choices[0].logprobs.content
    top = [entry.logprob for entry in entries[0].top_logprobs]
    assert top == pytest.approx(np.sort(expected)[:-5:-1], abs=TOLERANCE)
    assert len(entries) == 3 and entries[0].logprob == top[0]
    assert bytes(entries[0].bytes).decode(errors="replace") == text_of(
        random_server, [expected.argmax()]
    )
    chunks = random_server.chat(stream=True, **options)
    assert [entry for chunk in chunks for entry in chunk.choices[0].logprobs.content] == entries


@pytest.mark.parametrize("new_tokens", [0, 1])
def test_echo_scores_the_prompt(random_server, logprobs_after, new_tokens):
    prompt = "the cat sat"
    tokens = random_server.ask("/tokenize", {"content": prompt})["tokens"]
    rows = logprobs_after(tokens)
    expected = [*rows[np.arange(len(tokens) - 1), tokens[1:]], *[rows[-1].max()] * new_tokens]
    options = {"echo": True, "logprobs": 2, "max_tokens": new_tokens, "temperature": 0}
    choice = random_server.complete(prompt, **options).choices[0]
    scores = choice.logprobs
    assert scores.token_logprobs[0] is None and scores.top_logprobs[0] is None
    assert scores.token_logprobs[1:] == pytest.approx(expected, abs=TOLERANCE)
    assert max(scores.top_logprobs[1].values()) == pytest.approx(rows[0].max(), abs=TOLERANCE)
    assert choice.text.startswith(prompt) and "".join(scores.tokens[: len(tokens)]) == prompt
    assert scores.text_offset == [len("".join(scores.tokens[:i])) for i in range(len(expected) + 1)]


def test_usage_counts_cached_tokens(random_server):
    prompt = random_tokens(TINY_LLAMA, 70, seed=41)
    first, again = (random_server.complete(prompt, max_tokens=2, temperature=0) for _ in range(2))
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    # Whole pages of 32 tokens are shared.
    assert again.usage.prompt_tokens_details.cached_tokens == 64
    assert again.choices == first.choices


def test_there_is_one_bos(store, tmp_path):
    model = random_model(tokenizer=True)
    model.vocabulary.settings["add_bos_token"] = True
    template = tmp_path / "template.jinja"
    # As Notepad saves it.
    template.write_bytes(b"\xef\xbb\xbf{{ bos_token }}{{ messages[0].content }}\r\n")
    artifact = store.compile(write_gguf(tmp_path / "bos.gguf", model))
    with Server(artifact, "--chat-template", template, "--kv-tokens", 64) as server:
        assert server.chat(max_tokens=1).usage.prompt_tokens == len(["BOS", "H", "i"])
        for prompt in ["Hi", "<|im_start|>Hi"]:
            choice = server.complete(prompt, max_tokens=0, echo=True, logprobs=0).choices[0]
            assert (choice.text, choice.logprobs.tokens) == (prompt, ["<|im_start|>", "H", "i"])
            assert choice.logprobs.text_offset[-1] == len(prompt) - 1
