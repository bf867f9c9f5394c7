"""What every API gets: keys, limits, errors in its shape, keep-alives, timings and the log."""

import contextlib
import itertools
import json
import re

import pytest

from harness.agent_model import (
    COUNT_TOKENS,
    INFILL,
    MESSAGES,
    PLACE,
    RESPONSES,
    read_events,
    serve_agent,
)
from harness.agent_requests import CLAUDE_CODE, CODEX
from harness.server_support import CHAT, COMPLETIONS, wait_until

PING = ["--sse-ping-interval", 0.01]
GENERATING = [CHAT, COMPLETIONS, RESPONSES, MESSAGES, INFILL]


def body_for(path, script="answer", **more):
    messages = {"messages": [{"role": "user", "content": script}]}
    return {
        CHAT: messages,
        COMPLETIONS: {"prompt": f"<|cue_{script}|>"},
        RESPONSES: {"input": script},
        MESSAGES: messages | {"max_tokens": 100_000},
        COUNT_TOKENS: messages,
        INFILL: {"input_prefix": script, "input_suffix": ""},
    }[path] | more


@contextlib.contextmanager
def exchange(server, path, body, headers=None):
    with contextlib.closing(server.send(path, body, headers)) as connection:
        yield connection.getresponse()


def type_of(path, body, status):
    """An error's type, after checking that it has the shape of its API."""
    error = body["error"]
    if path.startswith(MESSAGES):
        assert body["type"] == "error" and set(error) == {"type", "message"}
    elif path == INFILL:
        assert error["code"] == status
    else:
        assert set(error) == {"message", "type", "param", "code"}
    assert error["message"]
    return error["type"]


def refused(server, path, body, status, headers=None):
    found, text = server.fetch(path, body, headers)
    assert found == status, text
    return type_of(path, json.loads(text), status)


@pytest.fixture(scope="module")
def narrow(agent_artifact):
    flags = ["-np", 1, "--max-queue", 1, "--request-memory", 4, "--api-key", "key", *PING]
    with serve_agent(agent_artifact, *flags, "--strict") as server:
        yield server


@pytest.fixture
def server(narrow):
    """Checks that each test's requests give back all that they held."""
    yield narrow
    narrow.wait_until_idle()
    narrow.wait_for(request_memory_bytes=0)


@contextlib.contextmanager
def occupied(server):
    with contextlib.closing(server.send(CHAT, body_for(CHAT, "endless"))):
        server.wait_for(requests_running=1)
        yield


def test_the_chat_client_completes_a_streamed_tool_loop(agent):
    functions = [{"name": "weather", "parameters": PLACE}, {"name": "clock__now"}]
    tools = [{"type": "function", "function": function} for function in functions]
    messages = [{"role": "user", "content": "call"}]

    def turn():
        with agent.client.chat.completions.stream(model="any", messages=messages, tools=tools) as s:
            return s.get_final_completion().choices[0].message

    messages.append(first := turn())
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in first.tool_calls]
    assert calls == [("weather", {"place": "Zürich"}), ("clock__now", {})]
    for call in first.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Fine"})
    assert turn().content == "It is sunny there."


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES, COUNT_TOKENS, INFILL])
def test_keys_and_limits(server, path):
    body = body_for(path)
    for headers in [{"x-api-key": "key"}, {"Authorization": "Bearer key", "x-api-key": "other"}]:
        assert server.fetch(path, body, headers)[0] == 200
    for headers in [{}, {"x-api-key": "kez"}, {"x-api-key": "Bearer key"}]:
        assert refused(server, path, body, 401, headers) == "authentication_error"
    refused(server, path, None, 405)
    refused(server, path, b"{", 400)
    refused(server, path, b'{"a": ' + b"[" * 65 + b"]" * 65 + b"}", 400)
    refused(server, path, body | {"unheard_of": 1}, 400)
    refused(server, path, body_for(path, "a" * (1 << 20)), 429)
    refused(server, path, b"", 413, {"x-api-key": "key", "Content-Length": str(65 << 20)})


@pytest.mark.parametrize("path", GENERATING)
def test_a_stream_is_not_silent_in_the_queue(server, path):
    with contextlib.ExitStack() as stack:
        with occupied(server):
            response = stack.enter_context(exchange(server, path, body_for(path, stream=True)))
            events = read_events(response)
            waiting = list(itertools.islice(events, 5))
            assert server.metrics()["requests_waiting"] == 1
            refused(server, path, body_for(path, stream=True), 429)
        assert not re.search("sunny|x =", json.dumps(waiting))
        assert re.search("sunny|x =", json.dumps(list(events)))


@pytest.mark.parametrize(
    ("path", "is_empty"),
    [
        (CHAT, lambda event: event["choices"][0]["delta"] == {}),
        (RESPONSES, lambda event: event.get("delta") == ""),
        (MESSAGES, lambda event: event.get("delta") == {"type": "text_delta", "text": ""}),
    ],
)
def test_a_stream_is_not_silent_while_text_is_held_back(server, path, is_empty):
    # All that follows the first word may yet become the stop string.
    body = body_for(path, "endless", stream=True, stop=["la" * 500 + "!"])
    with exchange(server, path, body) as response:
        events = itertools.dropwhile(lambda e: '"Go"' not in json.dumps(e), read_events(response))
        assert any(map(is_empty, itertools.islice(events, 3)))


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES, INFILL])
def test_a_fault_ends_a_stream_with_an_error(agent_artifact, path):
    with serve_agent(agent_artifact, env={"INGOT_SIM_FAIL_LAUNCH": "3"}, status=1) as server:
        with exchange(server, path, body_for(path, stream=True)) as response:
            *_, last = read_events(response)
        assert type_of(path, last.get("response", last), 500) in {"server_error", "api_error"}
        server.wait_for_log(rf"POST {path} 200 .*; error 500\n")
        refused(server, path, body_for(path), 503)


@pytest.mark.parametrize("path", GENERATING)
def test_timings(agent, path):
    body = body_for(path, cache_prompt=False)
    with exchange(agent, path, body | {"stream": True}) as response:
        holders = [event.get("response", event) for event in read_events(response)]
    (streamed,) = [holder["timings"] for holder in holders if "timings" in holder]
    for timings in [streamed, agent.ask(path, body)["timings"]]:
        assert (timings["cache_n"], timings["predicted_n"]) == (0, 3 if path == INFILL else 4)
        # The first token comes from reading the prompt.
        for phase, free in [("prompt", 0), ("predicted", 1)]:
            each = timings[f"{phase}_ms"] / (timings[f"{phase}_n"] - free)
            assert timings[f"{phase}_per_token_ms"] == pytest.approx(each)
            assert timings[f"{phase}_per_second"] == pytest.approx(1000 / each)


def test_progress_through_a_prompt(agent):
    body = {"prompt": [7] * 600, "max_tokens": 1, "stream": True, "return_progress": True}
    with exchange(agent, COMPLETIONS, body | {"cache_prompt": False}) as response:
        steps = [e["prompt_progress"] for e in read_events(response) if "prompt_progress" in e]
    assert [(step["processed"], step["total"]) for step in steps] == [(512, 600), (600, 600)]


def test_what_is_ignored_is_named_and_logged_once(agent):
    def ignored(path, body):
        with exchange(agent, path, body) as response:
            assert response.status == 200, response.read()
            return set(response.headers.get("X-Ingot-Ignored", "").split(", "))

    for stream in [False, True]:
        assert ignored(CHAT, body_for(CHAT, stream=stream) | {"odd\r\none": 1}) == {"odd%0D%0Aone"}
    assert agent.log().count("ignoring 'odd%0D%0Aone'") == 1
    assert ignored(CHAT, body_for(CHAT)) == {""}
    assert {"tools[].web_search", "tools[].format", "text.verbosity"} <= ignored(RESPONSES, CODEX)
    assert "context_management" in ignored(MESSAGES, CLAUDE_CODE)


@pytest.mark.parametrize(
    ("path", "body", "places"),
    [
        (RESPONSES, CODEX, ["input[1]", "input[1].content[0]", "input[8]", "tools[1].tools[0]"]),
        (MESSAGES, CLAUDE_CODE, ["system[1]", "messages[0]", "messages[1].content[3]", "tools[0]"]),
        (MESSAGES, CLAUDE_CODE, ["messages[2].content[0]", "messages[2].content[3]"]),
    ],
)
def test_an_unknown_member_is_named_at_any_depth(agent, path, body, places):
    def ignored(body):
        with exchange(agent, path, body) as response:
            assert response.status == 200, response.read()
            return set(response.headers["X-Ingot-Ignored"].split(", "))

    usual = ignored(body)
    left_out = ("web_search", "web_search_call", "web_search_20250305", "image", "format")
    assert [name for name in usual if "[]" in name and not name.endswith(left_out)] == []
    for place in places:
        holder = changed = json.loads(json.dumps(body))
        for step in re.findall(r"\w+", place):
            holder = holder[int(step) if step.isdigit() else step]
        holder["mood"] = 1
        assert ignored(changed) - usual == {re.sub(r"\d", "", place) + ".mood"}


def test_each_request_gets_a_line_without_its_text(server):
    def line_for(send):
        marker = f"/mark{len(server.log())}"
        server.fetch(marker)
        server.wait_for_log(f"GET {marker} 404")
        send()
        after = rf"GET {marker} .*\n(?:.*GET /metrics.*\n)*(?!.*GET /metrics)(.*)\n"
        return wait_until(lambda: re.search(after, server.log()))[1]

    def leave():
        with occupied(server):
            pass

    rate = r"[\d.]+/s"
    assert re.fullmatch(
        rf"127\.0\.0\.1 POST {MESSAGES} 200 [\d.]+ s: prompt \d+ tokens, \d+ cached, {rate}; "
        rf"reply 4 tokens, {rate}; stop",
        line_for(lambda: server.ask(f"{MESSAGES}?secret", body_for(MESSAGES, "secret"))),
    )
    wrong = {"input": [{"role": "secret", "content": "secret"}]}
    assert line_for(lambda: server.fetch(RESPONSES, wrong)).endswith("error 400 in input[0].role")
    assert " 400 " in line_for(lambda: server.fetch(CHAT, b'{"messages": secret'))
    assert line_for(leave).endswith("the client left")
    assert not re.search("secret|sunny", server.log())
