"""OpenAI's Responses API, through the official client."""

import functools
import json

import openai
import pytest

from harness.agent_model import CONTEXT, PATCH, PLACE, RESPONSES, read_events, seen_by_template
from harness.agent_requests import CODEX
from harness.server_support import CHAT

NOW = {"type": "function", "name": "now"}
TOOLS = [
    {"type": "function", "name": "weather", "parameters": PLACE},
    {"type": "namespace", "name": "clock", "description": "Times.", "tools": [NOW]},
    {"type": "custom", "name": "patch"},
]


def without_ids(response):
    return [item.model_dump(exclude={"id", "call_id"}) for item in response.output]


def both_ways(server, text, **options):
    """A response and its events, all of which fit the client's types, and agree."""
    create = server.strict_client.responses.create
    whole = create(model="any", input=text, tools=TOOLS, **options)
    events = list(create(model="any", input=text, tools=TOOLS, stream=True, **options))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].type == f"response.{whole.status}"
    assert without_ids(events[-1].response) == without_ids(whole)
    done = [event.item for event in events if event.type == "response.output_item.done"]
    assert done == events[-1].response.output
    return whole, events


def deltas(events, kind):
    return [event.delta for event in events if event.type == f"response.{kind}.delta"]


def test_a_streamed_tool_loop(agent):
    items = [{"role": "user", "content": "call"}]
    with agent.client.responses.stream(model="any", input=items, tools=TOOLS) as stream:
        first = stream.get_final_response()
    reasoning, message, weather, now = first.output
    assert (reasoning.content[0].text, message.content[0].text) == ("I should look.", "Wait.")
    assert (weather.name, json.loads(weather.arguments)) == ("weather", {"place": "Zürich"})
    assert (now.namespace, now.name, now.arguments) == ("clock", "now", "{}")
    assert first.usage.output_tokens == 8
    assert first.usage.output_tokens_details.reasoning_tokens == 2

    items += first.output
    for call in [weather, now]:
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": "Fine"})
    with agent.client.responses.stream(model="any", input=items, tools=TOOLS) as stream:
        second = stream.get_final_response()
    assert (second.status, second.output_text) == ("completed", "It is sunny there.")
    assert (
        second.usage.input_tokens_details.cached_tokens == first.usage.input_tokens // 32 * 32 > 0
    )


def test_each_item_streams_as_it_is_written(agent):
    _, events = both_ways(agent, "call")
    assert "".join(deltas(events, "reasoning_text")) == "I should look."
    assert "".join(deltas(events, "output_text")) == "Wait."
    *weather, now = deltas(events, "function_call_arguments")
    assert len(weather) > 1 and (json.loads("".join(weather)), now) == ({"place": "Zürich"}, "{}")


def test_a_custom_tool_gets_plain_text(agent):
    whole, events = both_ways(agent, "patch")
    (call,) = whole.output
    assert (call.type, call.name, call.input) == ("custom_tool_call", "patch", PATCH)
    pieces = deltas(events, "custom_tool_call_input")
    assert len(pieces) > 1 and "".join(pieces) == PATCH


def test_a_call_that_is_cut_off_is_incomplete(agent):
    whole, _ = both_ways(agent, "call", max_output_tokens=5)
    assert (whole.status, whole.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [item.status for item in whole.output] == ["completed", "completed", "incomplete"]


def test_a_streamed_call_that_goes_wrong_is_incomplete(agent):
    with agent.client.responses.stream(model="any", input="broken", tools=TOOLS) as stream:
        found = [(item.type, item.status) for item in stream.get_final_response().output]
    assert found == [("function_call", "incomplete"), ("message", "completed")]


def test_a_format_and_a_named_tool_are_enforced(agent):
    wanted = {"type": "json_schema", "name": "n", "schema": {"const": [1]}}
    # Off its script the model draws any token that the grammar allows, and one opens reasoning.
    settings = {"model": "any", "input": "Hi", "reasoning": {"effort": "none"}}
    create = functools.partial(agent.client.responses.create, **settings)
    assert json.loads(create(text={"format": wanted}).output_text) == [1]
    forced = create(tools=[NOW], tool_choice=NOW)
    assert [item.name for item in forced.output if item.type != "reasoning"] == ["now"]


def test_the_template_sees_codex_as_it_would_a_chat(agent):
    def call(name, arguments, call_id):
        return {"id": call_id, "function": {"name": name, "arguments": arguments}}

    calls = [call("weather", {"place": "B"}, "a"), call("clock__now", {}, "b")]
    calls.append(call("patch", {"input": "+x"}, "c"))
    results = {
        "a": "Sunny",
        "b": "[The tool returned an image, which you cannot read.]",
        "c": "Done",
    }
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Ask first.\nStay here."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Wait.", "reasoning_content": "Hm", "tool_calls": calls},
        *({"role": "tool", "tool_call_id": key, "content": text} for key, text in results.items()),
    ]
    expected, _, *settings = seen_by_template(
        agent, CHAT, {"messages": messages, "reasoning_effort": "high"}
    )
    found, tools, *found_settings = seen_by_template(agent, RESPONSES, CODEX)
    assert (found, found_settings) == (expected, settings)
    weather, now, patch = (tool["function"] for tool in tools)
    assert weather["parameters"] == PLACE
    assert (now["name"], now["description"]) == ("clock__now", "Times.\n\nNow.")
    assert patch["parameters"]["required"] == ["input"] and 'start: "+x"' in patch["description"]


@pytest.mark.parametrize(
    ("body", "parameter"),
    [
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [{"role": "king", "content": "a"}]}, "input[0].role"),
        ({"input": [{"type": "item_reference", "id": "a"}]}, "input[0].id"),
        ({"input": [{"type": "compaction"}]}, "input[0].type"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input[0].content[0]"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "a"}]}]},
            "input[0].content[0]",
        ),
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"n": 2}, "n"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_output_tokens": -5}, "max_output_tokens"),
        ({"tools": [{"type": "web_search"}, NOW, NOW]}, "tools[2]"),
        ({"tools": [NOW | {"name": f"n{index}"} for index in range(513)]}, "tools"),
        ({"tools": [NOW], "tool_choice": {"type": "web_search"}}, "tool_choice.type"),
        ({"text": {"format": {"type": "json_schema", "schema": {"type": 1}}}}, "text.format"),
    ],
)
def test_a_refusal_names_the_clients_own_parameter(agent, body, parameter):
    error = agent.refusal(RESPONSES, {"input": "Hi", "instructions": None} | body)
    assert error["param"] == parameter and error["message"].startswith(f"'{parameter}' ")


@pytest.mark.parametrize("words", [CONTEXT, 20 * CONTEXT])
def test_a_stream_that_is_past_the_context_fails_as_codex_expects(agent, words):
    body = {"input": "# " * words * 2}
    error = agent.refusal(RESPONSES, body)
    assert (error["code"], error["param"]) == ("context_length_exceeded", "input")
    connection = agent.send(RESPONSES, body | {"stream": True})
    first, *_, last = read_events(connection.getresponse())
    connection.close()
    assert (first["type"], last["type"]) == ("response.created", "response.failed")
    assert last["response"]["error"] == error
    with pytest.raises(openai.APIError, match=r"maximum context length is \d+ tokens"):
        list(agent.client.responses.create(model="any", stream=True, **body))
