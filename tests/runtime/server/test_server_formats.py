"""`response_format` and tool calls, through the official client."""

import json
from typing import Literal

import jsonschema
import openai
import pydantic
import pytest

from harness import need_shared
from harness.server_support import CHAT, QUESTION, Server, calls_of

PLACE = {
    "type": "object",
    "properties": {"place": {"type": "string", "maxLength": 6}},
    "required": ["place"],
    "additionalProperties": False,
}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": PLACE}}
TIME = {"type": "function", "function": {"name": "time"}}
TOOLS = [WEATHER, TIME]


def serve_with_template(artifact, name, folder):
    """The template renders only a cue on request, which spares the simulator its long prompt."""
    source = need_shared(f"testdata/templates/{name}.jinja").read_text()
    path = folder / "template.jinja"
    path.write_text(f"{{% if cue %}}<|cue_{{{{ cue }}}}|>{{% else %}}{source}{{% endif %}}")
    return Server(artifact, "--chat-template", path, "--kv-tokens", 2048)


@pytest.fixture(scope="module")
def hermes(scripted_artifact, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hermes")
    with serve_with_template(scripted_artifact, "Qwen-Qwen3-0.6B", folder) as server:
        yield server


@pytest.fixture(scope="module")
def llama(scripted_artifact, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    name = "meta-llama-Llama-3.1-8B-Instruct"
    with serve_with_template(scripted_artifact, name, folder) as server:
        yield server


class Report(pydantic.BaseModel):
    sky: Literal["clear", "grey"]
    degrees: int = pydantic.Field(ge=-40, le=50)
    note: str | None = pydantic.Field(max_length=4)


def test_a_random_model_fills_in_a_pydantic_class(random_server):
    response = random_server.client.chat.completions.parse(
        model="any", messages=QUESTION, response_format=Report, n=3, seed=0
    )
    assert [type(choice.message.parsed) for choice in response.choices] == [Report] * 3
    assert len({choice.message.content for choice in response.choices}) == 3


@pytest.mark.parametrize(
    "format", [{"type": "json_object"}, {"type": "json_schema", "json_schema": {"name": "any"}}]
)
def test_json_object(scripted, format):
    options = {"response_format": format, "seed": 1}
    assert scripted.chat_both_ways("json", **options).message.content == '{"sky": "clear"}'
    # This model wants to say hello, and then to stop. The bias keeps its object short.
    (brace,) = scripted.ask("/tokenize", {"content": "}"})["tokens"]
    choice = scripted.chat_both_ways("hello", logit_bias={brace: 20}, **options)
    assert (json.loads(choice.message.content), choice.finish_reason) == ({}, "stop")


def test_reasoning_may_precede_json(hermes):
    schema = {"name": "answer", "schema": {"enum": [1, 2]}}
    format = {"type": "json_schema", "json_schema": schema}
    message = hermes.chat_both_ways("think", response_format=format, seed=1).message
    assert message.reasoning_content == "Hm." and json.loads(message.content) in [1, 2]


def test_what_no_grammar_enforces_is_refused_only_if_strict(scripted):
    schema = {"type": "array", "items": {"const": 1}, "uniqueItems": True}
    format = {"type": "json_schema", "json_schema": {"name": "set", "schema": schema}}
    response = scripted.strict_client.chat.completions.with_raw_response.create(
        model="any", messages=QUESTION, response_format=format, max_tokens=2
    )
    assert response.headers["X-Ingot-Ignored"] == "schema.uniqueItems"
    format["json_schema"]["strict"] = True
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        scripted.chat("hello", response_format=format)


def test_hermes_calls(hermes):
    choice = hermes.chat_both_ways("hermes", tools=TOOLS)
    assert (choice.message.content, choice.finish_reason) == ("Wait.", "tool_calls")
    assert calls_of(choice.message.tool_calls) == [("weather", {"place": "Zürich"}), ("time", {})]
    assert len({call.id for call in choice.message.tool_calls}) == 2

    single = hermes.chat_both_ways("hermes", tools=TOOLS, parallel_tool_calls=False)
    assert calls_of(single.message.tool_calls) == [("weather", {"place": "Zürich"})]


def test_the_clients_stream_helper_assembles_calls(hermes):
    extra = {"chat_template_kwargs": {"cue": "hermes"}}
    with hermes.client.chat.completions.stream(
        model="any", messages=QUESTION, tools=TOOLS, extra_body=extra
    ) as stream:
        message = stream.get_final_completion().choices[0].message
    assert [name for name, _ in calls_of(message.tool_calls)] == ["weather", "time"]


def test_llama_calls(llama):
    choice = llama.chat_both_ways("llama", tools=TOOLS)
    assert (choice.message.content, choice.finish_reason) == (None, "tool_calls")
    assert calls_of(choice.message.tool_calls) == [("weather", {"place": "Bern"})]
    assert llama.chat_both_ways("json", tools=TOOLS).message.content == '{"sky": "clear"}'


def test_tools_that_may_not_be_called_are_not(hermes):
    choice = hermes.chat_both_ways("hermes", tools=TOOLS, tool_choice="none")
    assert (choice.message.tool_calls, choice.finish_reason) == (None, "stop")
    only_time = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [TIME]}}
    choice = hermes.chat_both_ways("hermes", tools=TOOLS, tool_choice=only_time)
    assert calls_of(choice.message.tool_calls) == [("time", {})]


@pytest.mark.parametrize("style", ["hermes", "llama"])
def test_forced_calls(request, style):
    server = request.getfixturevalue(style)
    named = {"type": "function", "function": {"name": "weather"}}
    choice = server.chat("hello", tools=TOOLS, tool_choice=named, seed=2).choices[0]
    ((name, arguments),) = calls_of(choice.message.tool_calls)
    assert (name, choice.message.content, choice.finish_reason) == ("weather", None, "tool_calls")
    jsonschema.validate(arguments, PLACE)
    choice = server.chat("hello", tools=[TIME], tool_choice="required", seed=2).choices[0]
    assert calls_of(choice.message.tool_calls) == [("time", {})]


def test_a_strict_tool_is_held_to_its_schema_but_need_not_be_called(hermes, llama):
    loose = hermes.chat("wrong_arguments", tools=TOOLS).choices[0].message
    assert calls_of(loose.tool_calls) == [("weather", {"place": 7})]
    tools = [{"type": "function", "function": WEATHER["function"] | {"strict": True}}]
    strict = (
        hermes.chat("wrong_arguments", tools=tools, seed=3, parallel_tool_calls=False)
        .choices[0]
        .message
    )
    assert strict.content == "So"
    jsonschema.validate(calls_of(strict.tool_calls)[0][1], PLACE)
    for server in [hermes, llama]:
        assert server.chat("hello", tools=tools).choices[0].message.content == "Hello, world!"


def test_a_call_goes_back_into_the_conversation(hermes, llama):
    message = llama.chat("llama", tools=TOOLS).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    body = {"messages": [*QUESTION, message.model_dump(), result], "tools": TOOLS}
    prompt = hermes.ask("/apply-template", body)["prompt"]
    assert json.dumps(WEATHER) in prompt and "<tool_response>\nRain\n" in prompt
    assert '<tool_call>\n{"name": "weather", "arguments": {"place": "Bern"}}\n' in prompt
    prompt = llama.ask("/apply-template", body)["prompt"]
    assert '{"name": "weather", "parameters": {"place": "Bern"}}' in prompt


def test_tools_need_a_template_that_knows_them(scripted):
    error = scripted.refusal(CHAT, {"messages": QUESTION, "tools": TOOLS})
    assert error["param"] == "tools" and "--chat-template" in error["message"]
