"""A budget ends the reasoning of a model that would never end it."""

import json

import pytest

from harness import need_shared
from harness.server_support import CHAT, QUESTION, Server

SERVER_BUDGET = 5
ENDING = "\n</think>"


@pytest.fixture(scope="module")
def server(random_artifact):
    template = need_shared("testdata/templates/Qwen3.5-4B.jinja")
    flags = ["--reasoning-budget", SERVER_BUDGET, "--kv-tokens", 1024]
    with Server(random_artifact, "--chat-template", template, *flags) as server:
        yield server


def tokens(server, text):
    return server.ask("/tokenize", {"content": text})["tokens"]


def sevens(server, messages=QUESTION, **more):
    """The message of a model that writes only sevens, and the tokens that the host drew."""
    (seven,) = tokens(server, "7")
    body = {"messages": messages, "logit_bias": {seven: 100}, "max_tokens": 20, **more}
    before = server.wait_until_idle()["host_sampled_tokens_total"]
    message = server.ask(CHAT, body)["choices"][0]["message"]
    return message, server.wait_until_idle()["host_sampled_tokens_total"] - before


@pytest.mark.parametrize(
    ("request_says", "expected"),
    [
        ({}, SERVER_BUDGET),
        ({"reasoning_budget": 0}, 0),
        ({"reasoning_budget": 1000}, SERVER_BUDGET),
        ({"thinking_budget_tokens": 2.0}, 2),
    ],
)
def test_the_budget_forces_the_ending_with_no_draw_on_the_host(server, request_says, expected):
    message, on_host = sevens(server, **request_says)
    forced = len(tokens(server, ENDING))
    assert message.get("reasoning_content", "") == "7" * expected
    assert (message["content"], on_host) == ("7" * (20 - expected - forced), 0)


def test_a_reply_without_reasoning_is_left_alone(server):
    message, on_host = sevens(server, reasoning_effort="none")
    assert (message["content"], on_host) == ("7" * 20, 0)


def test_drafts_keep_to_the_budget_and_are_accepted_without_reasoning(random_artifact):
    template = need_shared("testdata/templates/Qwen3.5-4B.jinja")
    flags = ["--spec-type", "ngram-simple", "--kv-tokens", 1024]
    with Server(random_artifact, "--chat-template", template, *flags) as server:
        assert sevens(server, reasoning_effort="none")[0]["content"] == "7" * 20
        assert server.metrics()["accepted_draft_tokens_total"] > 12
        assert sevens(server, reasoning_budget=9)[0]["reasoning_content"] == "7" * 9


def test_continued_reasoning_has_the_budget(server):
    start = {"role": "assistant", "content": None, "reasoning": "Say "}
    message, _ = sevens(server, [*QUESTION, start])
    assert message["reasoning_content"] == "7" * SERVER_BUDGET and message["content"]


def test_a_grammar_takes_over_after_the_budget(server):
    schema = {"name": "answer", "schema": {"enum": [78]}}
    (eight,) = tokens(server, "8")
    bias = {tokens(server, "7")[0]: 100, eight: 50, 1: 25}
    format = {"type": "json_schema", "json_schema": schema}
    message, _ = sevens(server, response_format=format, logit_bias=bias)
    assert (message["reasoning_content"], json.loads(message["content"])) == ("77777", 78)
