"""A recurrent model computes an agent's turn only from where its prompt is new."""

import os
from dataclasses import replace

import numpy as np
import pytest

from harness import families, need_shared
from harness.gguf_file import write_gguf
from harness.once import make_once
from harness.server_support import CHAT, Server
from harness.vocabulary import small_vocabulary

INTERVAL = 64
SIZES = families.Sizes(layers=2, width=32, heads=1, kv_heads=1, hidden=32, context=4096)
# The user speaks in these turns. In the others, a tool answers the last reply's call.
USER_TURNS = {0, 9, 10, 17}


@pytest.fixture(scope="module")
def hybrid(store):
    net = families.DeltaNet(key_heads=1, value_heads=1, interval=2)
    blueprint = replace(families.qwen35(SIZES, net), vocabulary=small_vocabulary(SIZES.vocabulary))
    path = make_once(store.root / "agent-qwen35.gguf", lambda new: write_gguf(new, blueprint))
    return store.compile(path, "--activations", "f16")


class Agent:
    """The model reasons in digits, which are read back as the tokens that it wrote."""

    def __init__(self, server, name, returns_reasoning=True, **variables):
        self.server, self.name, self.returns_reasoning = server, name, returns_reasoning
        self.messages = [{"role": "system", "content": f"You are agent {name}. " * 6}]
        self.settings = {
            "temperature": 0,
            "logit_bias": dict.fromkeys(map(str, self.tokens("0123456789")), 100),
            "chat_template_kwargs": variables,
        }
        self.prompt, self.reply = [], []

    def tokens(self, text):
        return self.server.ask("/tokenize", {"content": text})["tokens"]

    def ask(self, reasoning_tokens, **more):
        length = reasoning_tokens + len(self.tokens("\n</think>"))
        limits = {"reasoning_budget": reasoning_tokens, "max_tokens": length}
        return self.server.ask(CHAT, self.settings | {"messages": self.messages} | limits | more)

    def take_turn(self, turn, reasoning_tokens, compares=False):
        """The tokens that were computed again: of the last prompt, and of that with its reply."""
        if turn in USER_TURNS:
            self.messages.append({"role": "user", "content": f"Task {turn} of {self.name}."})
        else:
            call = {"id": "1", "function": {"name": "ls", "arguments": "{}"}}
            self.messages[-1] |= {"content": None, "tool_calls": [call]}
            self.messages.append({"role": "tool", "tool_call_id": "1", "content": "a" * turn})
        shown = self.server.ask("/apply-template", self.settings | {"messages": self.messages})
        prompt = self.tokens(shown["prompt"])
        response = self.ask(reasoning_tokens, logprobs=compares)
        if compares:
            self.assert_same_without_cache(response, reasoning_tokens)
        assert response["usage"]["prompt_tokens"] == len(prompt)
        cached = response["usage"]["prompt_tokens_details"]["cached_tokens"]
        common = [
            len(os.path.commonprefix([prompt, earlier]))
            for earlier in (self.prompt, self.prompt + self.reply)
        ]

        reasoning = response["choices"][0]["message"]["reasoning_content"]
        self.prompt, self.reply = prompt, self.tokens(reasoning + "\n</think>")
        self.messages.append({"role": "assistant", "content": "Done."})
        if self.returns_reasoning:
            self.messages[-1]["reasoning_content"] = reasoning
        return [count - cached for count in common]

    def assert_same_without_cache(self, response, reasoning_tokens):
        fresh = self.ask(reasoning_tokens, logprobs=True, cache_prompt=False)
        assert response["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
        assert fresh["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
        choices = [each["choices"][0] for each in (response, fresh)]
        assert choices[0]["message"] == choices[1]["message"]
        scores = [[entry["logprob"] for entry in each["logprobs"]["content"]] for each in choices]
        np.testing.assert_allclose(*scores, atol=0.02)


def serve(artifact, template, *flags):
    path = need_shared(f"testdata/templates/{template}.jinja")
    return Server(artifact, "--chat-template", path, "--kv-tokens", 8192, *flags)


@pytest.mark.parametrize(
    ("template", "variables"),
    [
        ("Qwen3.5-4B", {}),
        pytest.param("qwen3_6", {"preserve_thinking": True}, marks=pytest.mark.sweep),
    ],
)
def test_twenty_turns_with_four_snapshots(hybrid, template, variables):
    with serve(hybrid, template, "-np", 1) as server:
        agent = Agent(server, "Ann", **variables)
        lost = [
            agent.take_turn(turn, 150 if turn == 1 else 3, compares=turn in (2, 9))[1]
            for turn in range(20)
        ]
    assert max(lost) <= INTERVAL, lost


@pytest.mark.parametrize("flags", [(), pytest.param(["--deterministic"], marks=pytest.mark.sweep)])
def test_two_conversations_take_turns_with_four_snapshots(hybrid, flags):
    with serve(hybrid, "Qwen3.5-4B", "-np", 1, *flags) as server:
        agents = [Agent(server, "Ann"), Agent(server, "Bob", returns_reasoning=False)]
        lost = [
            agent.take_turn(turn, 70 if turn % 6 == 1 else 3)[0]
            for turn in range(20)
            for agent in agents
        ]
    assert max(lost) <= INTERVAL, lost
