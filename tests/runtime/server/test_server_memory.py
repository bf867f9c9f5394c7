"""What the server takes of the device's memory, and what requests may take of the host's."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from harness.models import TINY_LLAMA
from harness.scripted_model import cue
from harness.server_support import CHAT, COMPLETIONS, QUESTION, Server, endless, wait_until

HELLO = [cue("hello")]
measures_memory = pytest.mark.skipif(
    "INGOT_SERVER" in os.environ, reason="a sanitizer has an allocator of its own"
)


def mebibytes(server, figure):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{figure}:\s*(\d+) kB", status)[1]) / 1024


def test_the_default_pool_follows_the_work_and_is_printed(random_artifact):
    with Server(random_artifact, "-np", 4) as server:
        tokens = 5 * TINY_LLAMA.context
        assert server.metrics()['kv_pages{pool="0"}'] * 32 == tokens
        line = rf"took [\d.]+ MiB of device 0's 2.00 GiB: weights .* for {tokens} tokens"
        assert re.search(line, server.log())


@pytest.fixture(scope="module")
def small(scripted_artifact):
    with Server(scripted_artifact, "--request-memory", 1, "--kv-tokens", 32768) as server:
        yield server


@pytest.fixture
def server(small):
    """Checks that each test's requests give back all that they held."""
    yield small
    small.wait_until_idle()
    small.wait_for(request_memory_bytes=0)


def test_bodies_share_the_budget(server):
    size = 150 << 10
    head = b"POST /tokenize HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (size + 1)
    with contextlib.ExitStack() as stack:
        # A length that is only announced holds nothing.
        for start in [head] * 4 + [head + bytes(size)] * 3:
            stack.enter_context(server.connect()).sendall(start)
        server.wait_for(request_memory_bytes=3 * size)
        # A fourth would fit, but could then not be parsed.
        with contextlib.closing(server.send("/tokenize", bytes(size))) as connection:
            response = connection.getresponse()
            assert (response.status, response.headers["Retry-After"]) == (429, "1")
            assert json.load(response)["error"]["code"] == "memory_full"
        assert server.complete(HELLO).choices[0].text == "Hello, world!"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/tokenize", bytes(1 << 20)),
        ("/tokenize", {"content": [[]] * 10_000}),
        ("/tokenize", {"content": "a" * 20_000}),
        (COMPLETIONS, {"prompt": [5] * 2000, "n": 128}),
        (COMPLETIONS, {"prompt": [5] * 3000, "echo": True, "logprobs": 20}),
    ],
    ids=["body", "values", "tokenizer", "choices", "scores"],
)
def test_what_can_never_fit_is_refused_before_it_runs(server, path, body):
    before = server.metrics()["steps_total"]
    with contextlib.closing(server.send(path, body)) as connection:
        response = connection.getresponse()
        assert (response.status, response.headers["X-Should-Retry"]) == (429, "false")
        error = json.load(response)["error"]
    assert error["code"] == "request_too_large" and "--request-memory" in error["message"]
    assert server.metrics()["steps_total"] == before


def test_a_reply_that_outgrows_the_budget_ends(server):
    error = server.refusal(COMPLETIONS, endless(n=16, logprobs=20), status=429)
    assert "not yet sent" in error["message"]


def test_a_stream_holds_only_what_is_not_yet_read(server):
    body = endless(n=16, logprobs=20, max_tokens=200, stream=True)
    status, text = server.fetch(COMPLETIONS, body)
    assert status == 200 and text.endswith("data: [DONE]\n\n")
    assert text.count('"text":"la"') == 16 * 200


def test_a_client_that_leaves_frees_its_reply(server):
    with contextlib.closing(server.send(COMPLETIONS, endless(logprobs=20))):
        wait_until(lambda: server.metrics()["request_memory_bytes"] > 10_000)


@measures_memory
def test_many_scores_are_written_without_being_built_first(scripted_artifact):
    body = {"messages": QUESTION, "chat_template_kwargs": {"cue": "endless"}, "n": 16}
    body |= {"logprobs": True, "top_logprobs": 20}
    with Server(scripted_artifact, "--kv-tokens", 8192) as server:
        server.ask(CHAT, body | {"max_tokens": 2})
        before = mebibytes(server, "VmHWM")
        choices = server.ask(CHAT, body | {"max_tokens": 250})["choices"]
        # As a tree of JSON values, these scores take 40 MiB.
        assert mebibytes(server, "VmHWM") - before < 20
    for choice in choices:
        assert choice["message"]["content"] == "la" * 250
        assert [len(entry["top_logprobs"]) for entry in choice["logprobs"]["content"]] == [20] * 250


@measures_memory
def test_the_memory_of_a_burst_goes_back_to_the_system(scripted_artifact):
    body = json.dumps({"unknown": "a" * (12 << 20)}).encode()
    with Server(scripted_artifact, "--kv-tokens", 64) as server:
        before = mebibytes(server, "VmRSS")
        # Each connection has a thread, for which the allocator would keep what it has freed.
        with contextlib.ExitStack() as stack:
            for _ in range(8):
                connection = stack.enter_context(contextlib.closing(server.send(CHAT, body)))
                assert connection.getresponse().status == 400
            assert mebibytes(server, "VmRSS") - before < 64


def test_a_long_text_is_sent_in_pieces_that_keep_its_characters(scripted):
    text = 'a"é\n€🦙' * 9000
    tokens = scripted.ask("/tokenize", {"content": text})["tokens"]
    assert scripted.ask("/detokenize", {"tokens": tokens})["content"] == text
