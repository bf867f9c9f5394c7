"""Many clients, clients that leave or stall, a full queue, a drain and a device's fault."""

import contextlib
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness.models import TINY_LLAMA, random_tokens
from harness.scripted_model import cue
from harness.server_support import COMPLETIONS, Server, endless, wait_until


def solo_texts(artifact, prompts, length):
    with Server(artifact, "-np", 1, "--deterministic", "--kv-tokens", 256) as server:
        return [choice.text for choice in greedy(server, prompts, length).choices]


def greedy(server, prompt, length, **options):
    return server.complete(
        prompt, max_tokens=length, temperature=0, extra_body={"ignore_eos": True}, **options
    )


def test_64_clients_on_a_pool_for_8_while_a_third_leave(random_artifact):
    # Each grows from one page to two, and the pool has 16. So pages are evicted and requests arrive
    # while the graphs of new batch sizes are captured, and /metrics is read meanwhile.
    length = 8
    prompts = [random_tokens(TINY_LLAMA, 26 + seed % 3, seed) for seed in range(6)]
    expected = solo_texts(random_artifact, prompts, length)
    assert len(set(expected)) == len(prompts)

    def client(index):
        prompt = prompts[index // 3 % len(prompts)]
        if index % 3 == 0:
            body = {
                "prompt": prompt,
                "max_tokens": 200,
                "ignore_eos": True,
                "stream": index % 2 == 0,
            }
            with contextlib.closing(server.send(COMPLETIONS, body)) as connection:
                # Some leave while they wait, and some after their first token.
                if body["stream"]:
                    connection.getresponse().readline()
                else:
                    wait_until(lambda: server.metrics()["generated_tokens_total"] > index)
            return
        response = greedy(server, prompt, length, stream=index % 2 == 0)
        chunks = response if index % 2 == 0 else [response]
        text = "".join(chunk.choices[0].text for chunk in chunks)
        assert text == expected[prompts.index(prompt)]

    with Server(random_artifact, "--kv-tokens", 8 * 64, "--deterministic") as server:
        with ThreadPoolExecutor(64) as pool:
            # Paused, so that the requests meet however slowly their threads start.
            server.process.send_signal(signal.SIGSTOP)
            results = pool.map(client, range(64))
            time.sleep(2)
            server.process.send_signal(signal.SIGCONT)
            list(results)
        server.wait_for(requests_finished_total=64)
        metrics = server.wait_until_idle()
    assert (metrics["requests_cancelled_total"], metrics["requests_failed_total"]) == (22, 0)
    assert metrics["preemptions_total"] > 0


def test_requests_that_each_grow_to_half_the_pool(random_artifact):
    prompts = [random_tokens(TINY_LLAMA, 30, seed) for seed in range(8)]
    with Server(random_artifact, "--kv-tokens", 128, "--deterministic") as server:
        texts = [choice.text for choice in greedy(server, prompts, 6).choices]
        assert server.wait_until_idle()["preemptions_total"] > 0
    assert texts == solo_texts(random_artifact, prompts, 6)


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"seed": 9}], ids=["greedy", "seeded"])
def test_a_reply_does_not_depend_on_the_others(random_server, sampling):
    def first_choice(others):
        prompts = [[7, 8, 9]] + [[10 + index] for index in range(others)]
        return random_server.complete(prompts, max_tokens=3, logprobs=3, **sampling).choices[0]

    assert first_choice(0) == first_choice(2) == first_choice(7) == first_choice(32)


@pytest.fixture(scope="module")
def narrow(scripted_artifact):
    """Runs one request at a time, and lets one more wait."""
    flags = ["-np", 1, "-ub", 4, "--max-queue", 1, "--kv-tokens", 32768]
    with Server(scripted_artifact, *flags) as server:
        yield server


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_work_ends_when_the_client_leaves(narrow, phase, stream):
    before = narrow.wait_until_idle()
    prompt = [5 + stream] * (30_000 if phase == "prefill" else 1) + [cue("endless")]
    connection = narrow.send(COMPLETIONS, endless(prompt=prompt, stream=stream))
    wait_until(lambda: narrow.metrics()["steps_total"] > before["steps_total"] + 2)
    connection.close()
    at_close = narrow.metrics()
    after = narrow.wait_until_idle()
    assert after["requests_cancelled_total"] == before["requests_cancelled_total"] + 1
    assert (after["generated_tokens_total"] > before["generated_tokens_total"]) == (
        phase == "decode"
    )
    # It is the step under way, unless a busy machine keeps the connection's thread waiting.
    assert after["steps_total"] - at_close["steps_total"] <= 10


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_and_a_client_that_leaves_it(narrow, stream):
    before = narrow.wait_until_idle()
    with contextlib.closing(narrow.send(COMPLETIONS, endless())):
        narrow.wait_for(requests_running=1)
        with contextlib.closing(narrow.send(COMPLETIONS, endless(stream=stream))):
            narrow.wait_for(requests_waiting=1)
            assert narrow.refusal(COMPLETIONS, endless(), status=429)["code"] == "queue_full"
            with pytest.raises(openai.RateLimitError):
                narrow.chat("hello", stream=stream)
        narrow.wait_for(requests_running=1, requests_waiting=0)
    assert narrow.wait_until_idle()["prompt_tokens_total"] == before["prompt_tokens_total"] + 1
    assert "--max-queue" in narrow.refusal(COMPLETIONS, endless(n=3))["message"]
    assert narrow.complete([cue("hello")]).choices[0].text == "Hello, world!"


def test_idle_and_slow_clients_hold_up_nobody(scripted):
    with contextlib.ExitStack() as stack:
        for index in range(100):
            start = [b"", b"POST /v1/comp", b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
            stack.enter_context(scripted.connect()).sendall(start[index % 3])
        # This one never reads a response that is larger than the sockets' buffers.
        stack.callback(scripted.send("/detokenize", {"tokens": [cue("markup")] * 500_000}).close)
        assert scripted.chat("hello").choices[0].message.content == "Hello, world!"


def test_sigterm_lets_requests_finish(scripted_artifact):
    with (
        Server(scripted_artifact, "-np", 1, "--kv-tokens", 32768) as server,
        server.connect() as idle,
    ):
        # The second request cannot start before the first one's client has left.
        with contextlib.closing(server.send(COMPLETIONS, endless())):
            server.wait_for(requests_running=1)
            waiting = server.send(COMPLETIONS, {"prompt": [cue("hello")]})
            server.wait_for(requests_waiting=1)
            server.process.send_signal(signal.SIGTERM)
            server.wait_for_log("finishing the requests")
            assert idle.recv(1) == b""
            with pytest.raises(ConnectionRefusedError):
                server.connect()
        assert json.load(waiting.getresponse())["choices"][0]["text"] == "Hello, world!"
        server.process.wait(60)


def test_a_second_signal_drops_them(scripted_artifact):
    with Server(scripted_artifact, "--kv-tokens", 32768) as server:
        connection = server.send(COMPLETIONS, endless())
        server.wait_for(requests_running=1)
        for _ in range(2):
            server.process.send_signal(signal.SIGINT)
            server.wait_for_log("finishing the requests")
        with pytest.raises(ConnectionError):
            connection.getresponse()
        server.process.wait(60)


@pytest.mark.parametrize("stream", [False, True])
def test_a_device_fault_fails_requests_and_health(scripted_artifact, stream):
    env = {"INGOT_SIM_FAIL_LAUNCH": "3"}
    with Server(scripted_artifact, "--kv-tokens", 256, env=env, status=1) as server:
        assert server.fetch("/health")[0] == 200
        with pytest.raises(openai.APIError, match="719") as caught:
            for chunk in server.chat("hello", stream=stream):
                assert not chunk.choices[0].delta.content
        assert stream or caught.value.status_code == 500
        assert "719" in server.refusal("/health", status=503)["message"]
        server.refusal(COMPLETIONS, {"prompt": "a"}, status=503)
