"""Anthropic's Messages API, through the official client."""

import json
import re

import anthropic
import pytest

from harness.agent_model import CONTEXT, COUNT_TOKENS, MESSAGES, PLACE, seen_by_template
from harness.agent_requests import CLAUDE_CODE, PICTURE
from harness.server_support import CHAT, PATIENCE_SECONDS, QUESTION

TOOLS = [
    {"name": "weather", "input_schema": PLACE},
    {"name": "clock__now", "input_schema": {"type": "object"}},
]


@pytest.fixture(scope="module")
def client(agent):
    """It checks each response and event against its types."""
    with anthropic.Anthropic(
        base_url=agent.url,
        api_key="none",
        max_retries=0,
        timeout=PATIENCE_SECONDS,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    ) as client:
        yield client


def asks(text, **options):
    messages = [{"role": "user", "content": text}]
    return {"model": "any", "max_tokens": 100, "messages": messages} | options


def streamed(client, request):
    with client.messages.stream(**request) as stream:
        return list(stream), stream.get_final_message()


def blocks_of(message):
    return [block.model_dump(exclude={"id"}, exclude_none=True) for block in message.content]


def both_ways(client, request):
    whole = client.messages.create(**request)
    _, gathered = streamed(client, request)
    assert blocks_of(gathered) == blocks_of(whole)
    assert (gathered.stop_reason, gathered.stop_sequence) == (
        whole.stop_reason,
        whole.stop_sequence,
    )
    return whole


def test_a_streamed_tool_loop(client):
    request = asks("call", tools=TOOLS, thinking={"type": "enabled", "budget_tokens": 1024})
    events, first = streamed(client, request)
    thinking, text, weather, now = first.content
    assert (thinking.thinking, text.text) == ("I should look.", "Wait.") and thinking.signature
    assert (weather.name, weather.input, now.input) == ("weather", {"place": "Zürich"}, {})
    assert (first.stop_reason, first.usage.output_tokens) == ("tool_use", 8)
    assert sum(event.type == "input_json" for event in events) > 2

    results = [{"type": "tool_result", "tool_use_id": call.id} for call in [weather, now]]
    request["messages"] += [first.to_param(), {"role": "user", "content": results}]
    _, second = streamed(client, request)
    assert (second.stop_reason, second.content[0].text) == ("end_turn", "It is sunny there.")
    del request["max_tokens"]
    cached = second.usage.cache_read_input_tokens
    assert cached > 0
    assert (
        client.messages.count_tokens(**request).input_tokens == cached + second.usage.input_tokens
    )


def test_a_stream_and_a_whole_message_agree(client):
    assert len(both_ways(client, asks("call", tools=TOOLS)).content) == 4
    stopped = both_ways(client, asks("Hi", stop_sequences=["there", "nny"]))
    assert (stopped.content[0].text, stopped.stop_reason) == ("It is su", "stop_sequence")
    assert stopped.stop_sequence == "nny"
    assert both_ways(client, asks("Hi", max_tokens=2)).stop_reason == "max_tokens"


def test_a_call_that_is_cut_off_is_not_given(client):
    message = client.messages.create(**asks("call", tools=TOOLS, max_tokens=5))
    assert [block.type for block in message.content] == ["thinking", "text"]
    assert message.stop_reason == "max_tokens"


def test_tool_choice_and_format_are_enforced(client):
    def names(text, choice):
        request = asks(text, tools=TOOLS, tool_choice=choice)
        blocks = client.messages.create(**request).content
        return [block.name for block in blocks if block.type == "tool_use"]

    assert names("call", {"type": "auto", "disable_parallel_tool_use": True}) == ["weather"]
    assert names("call", {"type": "none"}) == []
    wanted = {"format": {"type": "json_schema", "schema": {"const": [1]}}}
    reply = client.messages.create(
        **asks("Hi", output_config=wanted, thinking={"type": "disabled"})
    )
    assert json.loads(reply.content[-1].text) == [1]
    bare = [{"name": "only", "input_schema": {"type": "object", "additionalProperties": False}}]
    for choice in [{"type": "tool", "name": "only"}, {"type": "any"}]:
        reply = client.messages.create(
            **asks("Hi", tools=bare, tool_choice=choice, thinking={"type": "disabled"})
        )
        assert reply.content[-1].name == "only"


def test_the_template_sees_claude_code_as_it_would_a_chat(agent):
    calls = [
        {"id": key, "function": {"name": "weather", "arguments": {"place": place}}}
        for key, place in [("a", "B"), ("b", "C")]
    ]
    unread = "[The tool returned an image, which you cannot read.]"
    weather = {"name": "weather", "description": "Looks.", "parameters": PLACE}
    chat = {
        "messages": [
            {"role": "system", "content": "Be brief.\nAsk first."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "Wait.", "reasoning_content": "Hm"}
            | {"tool_calls": calls},
            {"role": "tool", "tool_call_id": "a", "content": "Sunny"},
            {"role": "tool", "tool_call_id": "b", "content": unread},
            {"role": "user", "content": "Notes\nAnd?"},
        ],
        "tools": [{"type": "function", "function": weather}],
        "reasoning_effort": "high",
    }
    found = seen_by_template(agent, f"{MESSAGES}?beta=true", CLAUDE_CODE)
    assert found == seen_by_template(agent, CHAT, chat)


@pytest.mark.parametrize("line", ["a=1.2; cch=a5145;", "a=1; cch=b; \n", "cch=b\r\n"])
def test_the_billing_line_is_no_part_of_the_prompt(agent, line):
    body = asks("Hi", system=f"x-anthropic-billing-header: {line}Be brief; a=1.")
    assert seen_by_template(agent, MESSAGES, body)[0][0]["content"] == "Be brief; a=1."


def after_call(*blocks):
    """A request whose last message answers a call."""
    call = {"type": "tool_use", "id": "a", "name": "weather", "input": {}}
    turns = [{"role": "assistant", "content": [call]}, {"role": "user", "content": blocks}]
    return asks("", messages=[*QUESTION, *turns])


def test_the_model_is_told_that_a_tool_failed(agent):
    result = {"type": "tool_result", "tool_use_id": "a", "content": "3", "is_error": True}
    seen = seen_by_template(agent, MESSAGES, after_call(result))[0]
    assert seen[-1]["content"] == "[The tool failed.]\n3"


def test_a_file_beside_a_result_does_not_end_the_conversation(agent):
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Read"}
    source = {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}
    body = after_call(result, {"type": "document", "source": source}, PICTURE)
    assert seen_by_template(agent, MESSAGES, body)[0][-1]["content"].count("cannot read") == 2


def test_thinking_reaches_the_template(agent):
    for kind, thinks in [("enabled", True), ("adaptive", True), ("disabled", False)]:
        assert seen_by_template(agent, MESSAGES, asks("Hi", thinking={"type": kind}))[2] == thinks


@pytest.mark.parametrize(
    ("body", "parameter"),
    [
        ({"max_tokens": None}, "max_tokens"),
        ({"messages": [], "system": "a"}, "messages"),
        ({"messages": [{"role": "tool", "content": "a"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": 7}]}, "messages[0].content"),
        (
            {"messages": [{"role": "user", "content": [{"type": "x"}]}]},
            "messages[0].content[0].type",
        ),
        (
            {"system": "a", "messages": [{"role": "user", "content": [PICTURE]}]},
            "messages[0].content[0]",
        ),
        ({"stop_sequences": ["a"] * 65}, "stop_sequences"),
        ({"tools": [{"name": "a"}]}, "tools[0].input_schema"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools"),
        ({"tools": [TOOLS[1] | {"name": f"n{index}"} for index in range(600)]}, "tools"),
        ({"tools": TOOLS, "tool_choice": {"type": "tool", "name": "other"}}, "tool_choice"),
        ({"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
    ],
)
def test_a_refusal_names_the_clients_own_parameter(agent, body, parameter):
    for path in [MESSAGES] if parameter == "max_tokens" else [MESSAGES, COUNT_TOKENS]:
        status, text = agent.fetch(path, asks("Hi") | body)
        assert status == 400 and json.loads(text)["error"]["message"].startswith(f"'{parameter}' ")


def test_a_prompt_past_the_context_is_counted_and_refused_as_claude_code_expects(client):
    request = asks("# " * CONTEXT)
    count = client.messages.count_tokens(model="any", messages=request["messages"]).input_tokens
    with pytest.raises(anthropic.BadRequestError) as caught:
        streamed(client, request)
    found = re.search(r"prompt is too long: (\d+) tokens > (\d+) maximum", caught.value.message)
    assert (int(found[1]), int(found[2])) == (count, CONTEXT)


def test_other_routes_speak_to_this_client_too(client):
    assert [model.max_input_tokens for model in client.models.list()] == [CONTEXT]
    with pytest.raises(anthropic.NotFoundError) as caught:
        client.messages.batches.create(requests=[{"params": {"messages": QUESTION}}])
    assert caught.value.body["error"]["type"] == "not_found_error"
