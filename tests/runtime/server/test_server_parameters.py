"""A known parameter is honoured or refused. An unknown one is ignored, and named."""

import contextlib
import json

from harness.scripted_model import cue
from harness.server_support import CHAT, COMPLETIONS, QUESTION, Server

HELLO = {"messages": QUESTION, "chat_template_kwargs": {"cue": "hello"}}
NEUTRAL = {
    "min_tokens": 0,
    "typical_p": 1.0,
    "mirostat": 0,
    "mirostat_tau": 5,
    "repeat_last_n": 64,
    "logit_bias": [],
    "samplers": ["penalties", "dry", "top_k", "top_p", "min_p", "xtc", "temperature"],
    "id_slot": -1,
    "store": False,
    "top_k": 40.0,
    "max_tokens": 1e1,
}
UNKNOWN = [
    ({"keep_alive": "5m"}, "keep_alive"),
    ({"stream_options": {"pace": 1}}, "stream_options.pace"),
    ({"response_format": {"type": "text", "tone": 1}}, "response_format.tone"),
    ({"messages": [{"role": "user", "content": "Hi", "mood": 1}]}, "messages[0].mood"),
    (
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi", "font": 1}]}]},
        "messages[0].content[0].font",
    ),
]


def ignored_in(server, body):
    with contextlib.closing(server.send(CHAT, HELLO | body)) as connection:
        response = connection.getresponse()
        reply = json.loads(response.read())
        assert reply["choices"][0]["message"]["content"] == "Hello, world!"
        return response.getheader("X-Ingot-Ignored")


def test_an_unknown_parameter_is_named_at_any_depth(scripted):
    assert ignored_in(scripted, NEUTRAL) is None
    for change, name in UNKNOWN:
        assert ignored_in(scripted, change) == name.replace("[0]", "[]")


def test_the_names_stay_few_short_and_text(scripted):
    body = {"a\r\nSet-Cookie: é, b": 1} | {f"{index}{'x' * 999}": 1 for index in range(999)}
    names = ignored_in(scripted, body).split(", ")
    assert names[0] == "a%0D%0ASet-Cookie:%20%C3%A9%2C%20b"
    assert (len(names), names[-1]) == (33, "...") and max(map(len, names)) <= 96


def test_a_strict_server_refuses_only_unknown_parameters(scripted_artifact):
    with Server(scripted_artifact, "--strict", "--kv-tokens", 256) as server:
        assert ignored_in(server, NEUTRAL) is None
        for change, name in UNKNOWN:
            error = server.refusal(CHAT, HELLO | change)
            assert error["param"] == name and "--strict" in error["message"]


def test_a_known_parameter_that_would_change_the_reply_is_refused(scripted):
    for change in [
        {"min_tokens": 1},
        {"moderation": {"model": "any"}},
        {"typical_p": 0.9},
        {"dry_multiplier": 0.8},
        {"guided_regex": "a+"},
        {"samplers": ["temperature", "top_k"]},
    ]:
        assert scripted.refusal(CHAT, HELLO | change)["param"] == next(iter(change))


def test_other_servers_names_are_honoured(scripted):
    def texts(**more):
        choices = scripted.ask(COMPLETIONS, {"prompt": [float(cue("hello"))], **more})["choices"]
        return [choice["text"] for choice in choices]

    assert texts(n_predict=2, n_cmpl=2.0) == ["Hello,"] * 2
    assert json.loads(texts(json_schema={"const": 7}, seed=1, max_tokens=64)[0]) == 7
    assert texts(stop_token_ids=scripted.ask("/tokenize", {"content": ","})["tokens"]) == ["Hello"]
