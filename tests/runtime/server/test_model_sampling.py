"""Suppressed tokens and recommended sampling, from a model's files to `run` and `serve`."""

import json
import shutil

import numpy as np
import pytest

from harness import ingot, ingot_error
from harness.gguf_file import write_gguf
from harness.hf_folder import read_folder
from harness.models import TINY_LLAMA, random_model, random_tokens
from harness.reference import reference_logits
from harness.server_support import CHAT, QUESTION, Server

PROMPT = random_tokens(TINY_LLAMA, 7)
FLAGS = ["--activations", "f16"]


def folder_with(store, tmp_path, settings, tokenizer=True, name="generation_config.json"):
    folder = shutil.copytree(store.folder(TINY_LLAMA, "F16", tokenizer), tmp_path / "model")
    before = json.loads((folder / name).read_text()) if (folder / name).exists() else {}
    (folder / name).write_text("\ufeff" + json.dumps(before | settings))
    return folder


def gguf_with(tmp_path, keys):
    return write_gguf(tmp_path / "model.gguf", random_model(tokenizer=True), keys=keys)


def recommending(**settings):
    return {f"general.sampling.{name}": value for name, value in settings.items()}


def greedy_reply(model, count, never=(), not_first=(), repetition=1):
    reply = []
    for _ in range(count):
        logits = reference_logits(model, PROMPT + reply)[-1]
        seen = list(set(PROMPT + reply))
        logits[seen] *= np.where(logits[seen] > 0, 1 / repetition, repetition)
        logits[[*never, *(() if reply else not_first)]] = -np.inf
        second, best = np.sort(logits)[-2:]
        assert best - second > 0.01, "the case has a near tie"
        reply.append(int(logits.argmax()))
    return reply


def ids_of(result):
    return [int(token) for token in result.stdout.split(",")]


def text_of(server, tokens):
    """Tokens 0 and 1 are the control tokens, which add no text."""
    return server.ask("/detokenize", {"tokens": [t for t in tokens if t > 1]})["content"]


@pytest.mark.parametrize("tokenizer", [True, False])
def test_run_never_picks_a_suppressed_token(store, tmp_path, tokenizer):
    model = read_folder(store.folder(TINY_LLAMA, "F16", tokenizer))
    never = greedy_reply(model, 1)
    first = greedy_reply(model, 1, never)
    expected = greedy_reply(model, 4, never, first)
    # The reply's later tokens may be those that it may not start with.
    first += [token for token in expected if token != expected[0]]
    assert set(expected) & set(first)
    settings = {"suppress_tokens": [*never, *never, -1, 10**6], "begin_suppress_tokens": first}
    artifact = store.compile(folder_with(store, tmp_path, settings, tokenizer), *FLAGS)
    assert artifact.greedy_tokens(PROMPT, 4) == expected
    # With --logits, the host picks the first token.
    assert artifact.greedy_tokens(PROMPT, 4, "--logits", tmp_path / "logits.npy") == expected
    described = artifact.inspect()
    assert (described["suppressed"], described["has_tokenizer"]) == (never, tokenizer)


def test_no_request_gets_a_suppressed_token(store, tmp_path):
    ids = random_model(tokenizer=True).vocabulary.ids()
    allowed = [ids["a"], ids["b"], ids['"']]
    never = [token for token in ids.values() if token not in allowed]
    artifact = store.compile(gguf_with(tmp_path, {"tokenizer.ggml.suppress_tokens": never}), *FLAGS)
    bias = {str(ids["z"]): 100} | dict.fromkeys(map(str, allowed), -100)
    with Server(artifact, "--kv-tokens", 1024) as server:

        def letters(**options):
            reply = server.complete(PROMPT, max_tokens=24, seed=1, logit_bias=bias, **options)
            assert len(reply.choices[0].text) == 24
            return set(reply.choices[0].text)

        assert letters(temperature=0) <= set('ab"')
        for more in [{}, {"top_k": 40}, {"top_p": 0.9, "repeat_penalty": 100}]:
            assert letters(temperature=50, extra_body=more) == set('ab"')
        assert server.metrics()["host_sampled_tokens_total"] == 0
        assert letters(temperature=50, logprobs=1) == set('ab"')

        def constrained(value):
            schema = {"name": "answer", "schema": {"const": value}}
            wanted = {"type": "json_schema", "json_schema": schema}
            return {"messages": QUESTION, "response_format": wanted, "max_tokens": 4}

        assert server.ask(CHAT, constrained("ab"))["choices"][0]["message"]["content"] == '"ab"'
        assert "no token" in server.refusal(CHAT, constrained("z"), status=500)["message"]


def test_a_model_must_leave_a_token_to_pick(tmp_path):
    model = gguf_with(tmp_path, {"tokenizer.ggml.suppress_tokens": [*range(TINY_LLAMA.vocabulary)]})
    command = ["compile", model, "--target", "gfx1100", *FLAGS, "-o", tmp_path / "out"]
    assert "suppress_tokens leaves none" in ingot_error(*command)


def test_the_user_comes_before_the_model_and_the_model_before_the_defaults(store, tmp_path):
    folder = folder_with(store, tmp_path, {"top_k": 1, "repetition_penalty": 0.5})
    model, artifact = read_folder(folder), store.compile(folder, *FLAGS)
    penalized, plain = greedy_reply(model, 6, repetition=0.5), greedy_reply(model, 6)
    assert penalized != plain

    def run(*flags):
        return ids_of(artifact.run(PROMPT, "-n", 6, "--seed", 1, "--temp", 9, *flags))

    assert run() == penalized
    assert run("--repeat-penalty", 1) == plain
    assert run("--top-k", 0) != penalized

    def complete(server, **more):
        return server.complete(PROMPT, max_tokens=6, seed=1, extra_body=more).choices[0].text

    with Server(artifact, "--kv-tokens", 1024) as server:
        assert complete(server, temperature=9) == text_of(server, penalized)
        assert complete(server, repeat_penalty=1) == text_of(server, plain)
    flags = ["--temp", 9, "--top-k", 0, "--repeat-penalty", 1]
    with Server(artifact, "--kv-tokens", 1024, *flags) as server:
        sampled = complete(server)
        assert sampled == text_of(server, run(*flags[2:], "--top-p", 1, "--min-p", 0))
        assert sampled != complete(server, temperature=0) == text_of(server, plain)


@pytest.mark.parametrize("flag", [("--temp", 0), ("--top-p", 0), ("--min-p", 1)])
def test_each_flag_of_serve_can_make_it_greedy(store, flag):
    folder = store.folder(TINY_LLAMA, "F16", True)
    with Server(store.compile(folder, *FLAGS), "--kv-tokens", 1024, "--temp", 9, *flag) as server:
        reply = server.complete(PROMPT, max_tokens=4).choices[0].text
        assert reply == text_of(server, greedy_reply(read_folder(folder), 4))


def test_what_a_gguf_recommends(store, tmp_path):
    keys = recommending(temp=0.6, top_k=20, top_p=0.95, min_p=0.25, penalty_repeat=1.05)
    keys |= recommending(mirostat=0, mirostat_tau=5.0, xtc_probability=0.0, penalty_last_n=-1)
    keys |= recommending(sequence="penalties;dry;top_k;typ_p;top-p;xtc;temperature")
    artifact = store.compile(gguf_with(tmp_path, keys), *FLAGS)
    expected = {"temperature": 0.6, "top_k": 20, "top_p": 0.95, "repetition_penalty": 1.05}
    assert artifact.inspect()["sampling"] == expected | {"min_p": 0}
    assert "temperature 0.6, top_k 20, top_p 0.95" in ingot("inspect", artifact.path).stdout


# What older versions of transformers wrote for a model that chose nothing.
DEFAULTS = {"do_sample": False, "temperature": 1.0, "top_k": 50, "top_p": 1.0, "typical_p": 1.0}
DEFAULTS |= {"num_beams": 1, "min_length": 0, "max_length": 20, "no_repeat_ngram_size": 0}
DEFAULTS |= {"repetition_penalty": 1.0, "bad_words_ids": None, "suppress_tokens": None}


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("generation_config.json", {"do_sample": False, "temperature": 0.7}, {"temperature": 0}),
        ("generation_config.json", {"do_sample": True, "top_k": -1}, {"top_k": 0}),
        ("generation_config.json", {"max_new_tokens": 9, "bad_words_ids": []}, None),
        ("config.json", DEFAULTS, None),
        ("config.json", {"do_sample": True, "min_p": 0.1}, {"min_p": 0.1}),
    ],
)
def test_what_a_folder_recommends(store, tmp_path, name, settings, expected):
    folder = folder_with(store, tmp_path, settings, tokenizer=False, name=name)
    artifact = store.compile(folder, *FLAGS, "--depfile", tmp_path / "rule")
    assert artifact.inspect().get("sampling") == expected
    assert (tmp_path / "rule").read_text().count(f"/{name}") == 1


@pytest.mark.parametrize(
    "keys",
    [
        recommending(mirostat=2),
        recommending(xtc_probability=0.5),
        recommending(sequence="temperature;top_p"),
        recommending(penalty_last_n=64, penalty_repeat=1.1),
        recommending(dry_multiplier=0.8),
        recommending(top_p=1.5),
        {"num_beams": 4},
        {"no_repeat_ngram_size": 3},
        {"typical_p": 0.9},
        {"bad_words_ids": [[3, 4]]},
        {"sequence_bias": [[[3], -1.0]]},
        {"forced_bos_token_id": 0},
        {"min_length": 30},
        {"stop_strings": "END"},
        {"watermarking_config": {"bias": 2.0}},
        {"temperature": "warm"},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_what_cannot_be_followed_is_refused_by_name(store, tmp_path, keys):
    name = next(iter(keys))
    model = gguf_with(tmp_path, keys) if "." in name else folder_with(store, tmp_path, keys)
    command = ["compile", model, "--emit", "llm", "-o", "-"]
    message = ingot_error(*command)
    assert name in message and "--no-model-sampling" in message
    assert "llm.attention" in ingot(*command, "--no-model-sampling").stdout
