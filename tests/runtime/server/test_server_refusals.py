"""Bad requests get OpenAI's errors, and the server goes on."""

import http.client
import json
import re

import openai
import pytest

from harness import ingot_error
from harness.models import TINY_LLAMA
from harness.scripted_model import cue, cue_text
from harness.server_support import CHAT, COMPLETIONS, QUESTION, Server


@pytest.fixture
def server(scripted):
    yield scripted
    assert scripted.complete([cue("json")]).choices[0].text == '{"sky": "clear"}'


BAD_BODIES = [
    (b"", "is not valid JSON"),
    (b'{"prompt": "a"', "is not valid JSON"),
    (b'{"prompt": "a"} x', "is not valid JSON"),
    (b'{"prompt": "a"}\0x', "is not valid JSON"),
    (b'{"prompt": "\xe6\xad"}', "UTF-8"),
    (b'{"prompt": "\\ud83e"}', "surrogate"),
    (b'{"prompt": "a", "temperature": NaN}', "is not valid JSON"),
    (b'{"prompt": "a", "temperature": 1e999}', "overflow"),
    ('{"prompt": "a"}'.encode("utf-16"), "UTF-16"),
    (b"[]", "should be a JSON object"),
    (b"[" * 100_000, "limit of 64"),
    (b"[" + b"1," * 2**20 + b"1]", "more values than the limit"),
    (json.dumps({f"key{index}": 0 for index in range(200_000)}).encode(), "is required"),
]


def test_bad_json(server):
    for body, message in BAD_BODIES:
        assert message in server.refusal(COMPLETIONS, body)["message"], body[:50]


def test_a_byte_order_mark_is_passed_over(server):
    assert server.ask("/tokenize", b'\xef\xbb\xbf{"content": "<|im_end|>"}') == {"tokens": [1]}


def says(content, **more):
    return {"messages": [{"role": "user", "content": content, **more}]}


# Each with the parameter that the error must name.
BAD_CHATS = [
    ({"messages": None}, "messages"),
    ({"messages": "Hi"}, "messages"),
    ({"messages": [1]}, "messages[0]"),
    (says(1), "messages[0].content"),
    (says(None), "messages[0].content"),
    (says("Hi", role="narrator"), "messages[0].role"),
    (says([{"type": "image_url", "image_url": {"url": "data:,"}}]), "messages[0].content[0].type"),
    (says([{"type": "text"}]), "messages[0].content[0].text"),
    ({"temperature": "hot"}, "temperature"),
    ({"temperature": -1}, "temperature"),
    ({"top_p": 1.5}, "top_p"),
    ({"n": 0}, "n"),
    ({"n": True}, "n"),
    ({"max_tokens": 1.5}, "max_tokens"),
    ({"max_tokens": 2**64 - 1}, "max_tokens"),
    ({"stream": "yes"}, "stream"),
    ({"stop": [1]}, "stop"),
    ({"stop": ["a"] * 65}, "stop"),
    ({"logit_bias": {"cat": 1}}, "logit_bias.cat"),
    ({"logit_bias": {"999999": 1}}, "logit_bias.999999"),
    ({"logit_bias": {"5": 101}}, "logit_bias.5"),
    ({"top_logprobs": 2}, "top_logprobs"),
    ({"response_format": {"type": "xml"}}, "response_format.type"),
    ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
    ({"tools": [{"type": "custom"}]}, "tools[0].type"),
    ({"tool_choice": "required"}, "tool_choice"),
    ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice.function.name"),
    (
        {"tool_choice": {"type": "allowed_tools", "mode": "required"}},
        "tool_choice.allowed_tools.mode",
    ),
    ({"stream_options": {"include_obfuscation": True}}, "stream_options.include_obfuscation"),
    ({"prompt_cache_options": {"mode": "explicit"}}, "prompt_cache_options.mode"),
    (
        says("", role="assistant", tool_calls=[{"function": {"name": "f"}}]),
        "messages[0].tool_calls",
    ),
    ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs.messages"),
    *[
        ({name: value}, name)
        for name, value in {
            "audio": {},
            "echo": True,
            "functions": [{"name": "f"}],
            "grammar": "root ::= 'a'",
            "mirostat": 2,
            "modalities": ["audio"],
            "reasoning_effort": "huge",
            "verbosity": "low",
            "web_search_options": {},
        }.items()
    ],
]
BAD_COMPLETIONS = [
    *[
        ({"prompt": prompt}, "prompt")
        for prompt in [None, "", [], [[]], 5, [-1], [10**6], [1, "a"]]
    ],
    ({"best_of": 2}, "best_of"),
    ({"suffix": "end"}, "suffix"),
    ({"logprobs": True}, "logprobs"),
]


def test_a_wrong_or_unsupported_parameter_is_named(server):
    for change, name in BAD_CHATS:
        assert server.refusal(CHAT, {"messages": QUESTION} | change)["param"] == name
    for change, name in BAD_COMPLETIONS:
        assert server.refusal(COMPLETIONS, {"prompt": "a"} | change)["param"] == name
    assert server.refusal("/detokenize", {"tokens": [10**6]})["param"] == "tokens"
    assert server.refusal("/tokenize", {"content": 1})["param"] == "content"


def test_any_value_of_any_type_gets_an_answer(server):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    body = {
        "messages": [
            {"role": "assistant", "content": [{"type": "text", "text": "a"}], "tool_calls": [call]}
        ],
        "tools": [tool],
        "tool_choice": {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "auto", "tools": [tool]},
        },
        "stream_options": {"include_usage": True},
    }

    def variants(value):
        yield from [None, True, -1, "", [], [[]], {}, {"type": {}}]
        if isinstance(value, dict):
            yield from (value | {key: new} for key in value for new in variants(value[key]))
        elif isinstance(value, list):
            yield from ([new] for new in variants(value[0]))

    bodies = [json.dumps(variant).encode() for variant in variants(body)]
    assert {server.fetch("/apply-template", data)[0] for data in bodies} == {200, 400}


def test_parameters_that_change_nothing_are_accepted(server):
    neutral = {"user": "me", "store": False, "metadata": {}, "modalities": ["text"], "audio": None}
    assert server.chat("hello", **neutral).choices[0].message.content == "Hello, world!"


@pytest.mark.parametrize("excess", [0, 1])
def test_a_prompt_past_the_context(random_server, excess):
    with pytest.raises(openai.BadRequestError) as caught:
        random_server.complete([5] * (TINY_LLAMA.context + excess), stream=True)
    assert caught.value.code == "context_length_exceeded"
    assert str(TINY_LLAMA.context) in caught.value.message


def test_a_prompt_far_past_the_context_is_not_read_to_its_end(random_server):
    text = "the rain " * 2**17
    for path, body in [(COMPLETIONS, {"prompt": text}), (CHAT, says(text))]:
        error = random_server.refusal(path, body)
        assert error["code"] == "context_length_exceeded"
        assert int(re.search(r"in its first (\d+) bytes", error["message"])[1]) < 10_000


def test_a_long_text_of_few_tokens_is_read_whole(server):
    body = {"prompt": cue_text("wrong_arguments") * 14000 + "a" * 19000}
    assert "has 33000 tokens, but" in server.refusal(COMPLETIONS, body)["message"]


def test_the_copies_for_many_choices_are_limited(server):
    body = {"prompt": [[5] * 16385] * 2, "n": 128, "repetition_penalty": 1.1}
    assert server.refusal(COMPLETIONS, body)["param"] == "n"
    text = cue_text("wrong_arguments") * 24000
    for prompt in [text, [cue("wrong_arguments")] * 24000]:
        body = {"prompt": prompt, "n": 128, "echo": True}
        assert server.refusal(COMPLETIONS, body)["param"] == "echo"


def test_the_arguments_of_calls_count_as_json_values(server):
    call = {"function": {"name": "f", "arguments": json.dumps({"a": [0] * 2**19})}}
    error = server.refusal(CHAT, says("", role="assistant", tool_calls=[call] * 3))
    assert error["param"] == "messages[0].tool_calls[1].function.arguments"
    assert "more values than the limit" in error["message"]


def test_a_message_says_that_it_is_no_refusal(server):
    reply = server.ask(CHAT, {"messages": QUESTION, "max_tokens": 1})
    assert reply["choices"][0]["message"]["refusal"] is None


def test_a_huge_body(server):
    assert "16 MiB" in server.refusal(COMPLETIONS, b" " * (17 << 20), status=413)["message"]
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", CHAT, iter([b" " * 2**20] * 65))
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01 not HTTP\r\n\r\n", 400),
        (b"GET /\xff HTTP/1.1\r\n\r\n", 404),
        (b"GET /v1/completions HTTP/1.1\r\n\r\n", 405),
        (b"POST /tokenize HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413),
        (b"GET / HTTP/1.1\r\nCookie: " + b"a" * 40_000 + b"\r\n\r\n", 431),
    ],
    ids=["garbage", "path", "method", "announced length", "header"],
)
def test_bad_http(server, data, status):
    with server.connect() as connection:
        connection.sendall(data)
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert response.status == status
        assert json.loads(response.read())["error"]["message"]


def test_expect_continue_and_pipelining(server):
    body = b'{"tokens": [1]}'
    head = b"POST /detokenize HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
    with server.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(head % len(body))
        assert reader.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(body + b"HEAD /health HTTP/1.1\r\n\r\nGET /health HTTP/1.0\r\n\r\n")
        text = reader.read()
    assert (text.count(b"200 OK"), text.count(b"<|im_end|>"), text.count(b'"ok"')) == (3, 1, 1)


def test_a_decoder_gives_no_embeddings(server):
    assert "encoder" in server.refusal("/v1/embeddings", {"input": "a"})["message"]


def test_api_key(scripted_artifact):
    with Server(scripted_artifact, "--api-key", "sesame", "--kv-tokens", 64) as server:
        for key in ["sesam", "sesame2", "Sesame"]:
            with pytest.raises(openai.AuthenticationError):
                server.client.with_options(api_key=key).completions.create(model="", prompt="a")
        for path in ["/metrics", "/v1/models", "/tokenize", "/apply-template", CHAT]:
            assert server.refusal(path, status=401, headers={})["code"] == "invalid_api_key"
        assert server.fetch("/health", headers={})[0] == 200
        assert server.chat("hello").choices[0].message.content == "Hello, world!"


def test_bad_flags(scripted, scripted_artifact, store, tmp_path):
    def error(*flags, artifact=scripted_artifact, status=1):
        return ingot_error(
            "serve", artifact.path, "--device", "sim", *flags, status=status, timeout=60
        )

    assert f"--port {scripted.port}" in error("--port", scripted.port)
    assert "--api-key" in error("--port", 0, "--api-key", "", status=2)
    (tmp_path / "broken.jinja").write_text("\n{% if %}")
    assert "line 2" in error("--port", 0, "--chat-template", tmp_path / "broken.jinja")
    assert "absent" in error("--port", 0, "--chat-template", tmp_path / "absent")
    assert "no tokenizer" in error("--port", 0, artifact=store.compile(store.gguf(TINY_LLAMA)))
