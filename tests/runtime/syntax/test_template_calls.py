"""Each family's parser and grammar, against calls that Jinja2 renders with its templates."""

import json
import os
import random
import re

import jsonschema
import pytest

from harness import built_test_program, need_shared, run
from harness.jinja_reference import render

FAMILIES = {
    "CohereForAI-c4ai-command-r-plus-tool_use": "Command R",
    "Mistral-Small-3.2-24B-Instruct-2506": "Mistral",
    "Qwen-Qwen2.5-7B-Instruct": "Hermes",
    "Qwen-Qwen3-0.6B": "Hermes",
    "Qwen3-Coder": "Qwen XML",
    "Qwen3.5-4B": "Qwen XML",
    "google-gemma-4-31B-it": "Gemma 4",
    "meta-llama-Llama-3.1-8B-Instruct": "Llama 3",
    "meta-llama-Llama-3.2-3B-Instruct": "Llama 3",
    "mistralai-Ministral-3-14B-Reasoning-2512": "Mistral",
    "mistralai-Mistral-Nemo-Instruct-2407": "Mistral Nemo",
    "qwen3_6": "Qwen XML",
    "unsloth-mistral-Devstral-Small-2507": "Mistral",
}
ONE_OF_EACH = list({family: name for name, family in FAMILIES.items()}.values())
END_OF_REPLY = r"</s>|<\|im_end\|>|<\|eot_id\|>|<\|tool_response>|<\|START_OF_TURN_TOKEN\|>"
NAMES = ["path", "Path_2", "-n", "old text", "größe", "name", "arguments", "id", "a.b", "z"]
FRAGMENTS = [
    *[
        "word",
        " ",
        "\n",
        "\n\n",
        "\t",
        "\r\n",
        "\x01",
        '"',
        "'",
        "\\",
        "\\n",
        "é",
        "🦙",
        "12",
        "0.5",
    ],
    *["true", "None", "{", "}", "[", "]", ",", ":", '{"a": 1}', "<", "<|", "```", "Action:"],
    *["x</parameter>", "x</function>", "</tool_call>", "<tool_call>", "x<parameter=z>", "</think>"],
    *["<tool_call|>", "[TOOL_CALLS]", "[ARGS]"],
]


def source_of(name):
    return need_shared(f"testdata/templates/{name}.jinja").read_text()


def ask(source, questions):
    body = json.dumps({"template": source, "questions": questions})
    return json.loads(run(built_test_program("syntax_probe"), stdin=body).stdout)


def random_text(rng, least=0):
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(least, 6)))


def random_object(rng, definitions, depth):
    """A schema, and a function that draws a value of it."""
    members = {
        name: random_schema(rng, definitions, depth + 1)
        for name in rng.sample(NAMES, rng.randint(0, 3 if depth else 8))
    }
    required = [name for name in members if rng.random() < 0.6]
    properties = {name: schema | {"description": "d"} for name, (schema, _) in members.items()}

    def draw():
        names = [name for name in members if name in required or rng.random() < 0.5]
        if depth == 0 and len(members) <= 6:
            rng.shuffle(names)
        return {name: members[name][1]() for name in names}

    schema = {"type": "object", "properties": properties, "required": required}
    return schema | {"additionalProperties": False}, draw


def random_schema(rng, definitions, depth):
    kind = rng.randrange(13 if depth < 3 else 9)
    if kind < 9:
        return [
            ({"type": "string"}, lambda: random_text(rng)),
            ({"type": "string", "minLength": 1, "maxLength": 200}, lambda: random_text(rng, 1)),
            ({"type": "string", "pattern": '^[0-9"\\n]+$'}, lambda: rng.choice(["1", '"\n2'])),
            ({"type": "string", "enum": ["1", "null", 'a"b']}, lambda: rng.choice(["1", 'a"b'])),
            ({"type": "integer"}, lambda: rng.randint(-(2**40), 2**40)),
            ({"type": "number"}, lambda: rng.choice([0.25, -3.0, 1e-7, 2e20, 7])),
            ({"type": "boolean"}, lambda: rng.random() < 0.5),
            (
                {"anyOf": [{"type": "string"}, {"type": "null"}]},
                lambda: rng.choice([None, "12", "true", random_text(rng) + "."]),
            ),
            (
                {"type": "object", "additionalProperties": {"type": "integer"}},
                lambda: dict.fromkeys(rng.sample(NAMES, rng.randint(0, 2)), 1),
            ),
        ][kind]
    if kind == 9:
        return random_object(rng, definitions, depth)
    schema, draw = random_schema(rng, definitions, depth + 1)
    if kind == 10:
        return {"type": "array", "items": schema}, lambda: [
            draw() for _ in range(rng.randint(0, 3))
        ]
    name = f"d{len(definitions)}"
    definitions[name] = schema
    reference = {"$ref": f"#/$defs/{name}"}
    return reference if kind == 11 else {"allOf": [reference]}, draw


def random_tools(rng):
    tools, draws = [], {}
    for name in rng.sample(["get", "get_all", "mcp__files__read-2", "a.b"], 3):
        definitions = {}
        schema, draws[name] = random_object(rng, definitions, 0)
        schema["$defs"] = definitions
        tools.append({"name": name, "description": "d", "parameters": schema})
    return tools, draws


def prompt_and_reply(source, tools, message):
    def text(messages, **more):
        variables = {"bos_token": "<s>", "eos_token": "</s>", "enable_thinking": True}
        variables["tools"] = [{"type": "function", "function": tool} for tool in tools]
        result = render(source, variables | {"messages": messages} | more)
        assert isinstance(result, str), result
        return result

    question = {"role": "user", "content": "Go."}
    prompt, whole = text([question], add_generation_prompt=True), text([question, message])
    # Command R's prompt has an instruction at its end, which is not in the history.
    reply = whole[len(os.path.commonprefix([prompt, whole])) :].removeprefix("CHATBOT_TOKEN|>")
    return prompt, re.split(END_OF_REPLY, reply)[0]


def random_message(rng, source, calls, content):
    message = {"role": "assistant", "content": content, "tool_calls": []}
    for name, arguments in calls:
        function = {"name": name, "arguments": arguments}
        message["tool_calls"].append({"id": "a1B2c3D4e", "type": "function", "function": function})
    if rng.random() < 0.5:
        message["reasoning_content"] = "Hm, {so}."
        if "[THINK]" in source:
            thought = {"type": "thinking", "thinking": message["reasoning_content"]}
            message["content"] = [thought, {"type": "text", "text": content}]
    return message


def cut(rng, text):
    places = [place for place in range(len(text)) if rng.random() < rng.choice([0.05, 0.5])]
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def message_of(events):
    texts, calls = {"reasoning": "", "content": ""}, []
    for kind, text, *_ in events:
        if kind == "start":
            name, arguments = text, ""
        elif kind == "arguments":
            arguments += text
        elif kind == "end":
            calls.append((name, json.loads(arguments)))
        else:
            texts[kind] += text
    assert len(calls) == sum(event[0] == "start" for event in events)
    return texts["reasoning"], texts["content"], calls


def check_round_trips(name, seeds):
    source = source_of(name)
    questions, expected = [], []
    for seed in seeds:
        rng = random.Random(f"{name} {seed}")
        tools, draws = random_tools(rng)
        count = 1 if FAMILIES[name] == "Llama 3" else rng.randint(1, 3)
        calls = [(tool, draws[tool]()) for tool in rng.choices(list(draws), k=count)]
        content = rng.choice(["", "I <will> look."])
        message = random_message(rng, source, calls, content)
        prompt, reply = prompt_and_reply(source, tools, message)
        # Some templates leave the text or the reasoning out.
        content, reasoning = (text if text in reply else "" for text in (content, "Hm, {so}."))
        for demand, pieces in [
            (None, [reply]),
            (None, list(reply)),
            (None, cut(rng, reply)),
            ("strict" if content or seed % 2 else "required", cut(rng, reply)),
        ]:
            questions.append({"tools": tools, "prompt": prompt, "demand": demand, "pieces": pieces})
            expected.append((reasoning, content, calls))

    output = ask(source, questions)
    assert output["family"] == FAMILIES[name]
    for question, answer, wanted in zip(questions, output["answers"], expected, strict=True):
        reply = "".join(question["pieces"])
        # As text, so that true is not taken for 1.
        found = message_of(answer["events"])
        assert json.dumps(found, sort_keys=True) == json.dumps(wanted, sort_keys=True), reply
        assert not question["demand"] or answer["accepted"], reply
        ids = [event[2] for event in answer["events"] if event[0] == "start"]
        pattern = "[A-Za-z0-9]{9}" if "Mistral" in FAMILIES[name] else "call_[A-Za-z0-9]{24}"
        assert len(set(ids)) == len(ids) and all(re.fullmatch(pattern, id) for id in ids)


@pytest.mark.parametrize("name", FAMILIES)
def test_rendered_calls_come_back_and_are_in_the_grammar(name):
    check_round_trips(name, range(12))


@pytest.mark.sweep
@pytest.mark.parametrize("name", FAMILIES)
def test_many_rendered_calls(name):
    check_round_trips(name, range(12, 200))


def test_no_template_with_tools_is_left_out():
    for path in need_shared("testdata/templates").glob("*.jinja"):
        if path.stem not in FAMILIES:
            source = path.read_text()
            assert "tool_calls" not in source and ask(source, [])["family"] is None, path.name


@pytest.mark.parametrize(
    "call",
    [
        "<tool_call>f<arg_key>a</arg_key><arg_value>1</arg_value></tool_call>",
        '<tool_call><invoke name="f"></invoke></tool_call>',
        'Action: <|START_ACTION|>[{"tool_name": "f"}]<|END_ACTION|>',
    ],
)
def test_another_family_is_not_taken_for_one_that_shares_its_marker(call):
    assert ask("{{ tools }}" + call, [])["family"] is None


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_whatever_the_grammar_allows_is_read_as_valid_calls(name):
    source = source_of(name)
    # Markers come up inside values too, where they must end the value or be refused.
    words = [*FRAGMENTS, '<|"|>', '<|"|>', "\n</parameter>", "\n</parameter>", "<parameter=", "}"]
    no_reasoning = next((end for end in ["<channel|>", "[/THINK]"] if end in source), "</think>")
    questions = [
        {"tools": random_tools(random.Random(seed))[0], "prompt": no_reasoning}
        | {"demand": "required", "pieces": [], "samples": 6, "words": words}
        for seed in range(4)
    ]
    for question, answer in zip(questions, ask(source, questions)["answers"], strict=True):
        schemas = {tool["name"]: tool["parameters"] for tool in question["tools"]}
        for events in answer["samples"]:
            _, content, calls = message_of(events)
            assert calls and not content
            for tool, arguments in calls:
                jsonschema.validate(arguments, schemas[tool])


@pytest.mark.parametrize("demand", ["strict", "required"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_grammar_refuses_calls_that_break_the_schema(name, demand):
    properties = {"s": {"type": "string", "maxLength": 40}, "n": {"type": "integer", "minimum": 1}}
    properties = {key: schema | {"description": "d"} for key, schema in properties.items()}
    parameters = {"type": "object", "properties": properties, "required": ["s"]}
    tools = [{"name": "f", "description": "d", "parameters": parameters}]
    calls = [("f", {"s": "a", "n": 1}), ("f", {"s": "a", "n": 0}), ("f", {"s": "a" * 41})]
    calls += [("f", {"n": 1}), ("f", {"s": "a", "x": 1}), ("g", {"s": "a"})]
    source, questions = source_of(name), []
    for call in calls:
        message = random_message(random.Random(0), source, [call], "")
        prompt, reply = prompt_and_reply(source, tools, message)
        questions.append({"tools": tools, "prompt": prompt, "demand": demand, "pieces": [reply]})
    accepted = [answer["accepted"] for answer in ask(source, questions)["answers"]]
    assert accepted == [True] + [False] * (len(calls) - 1)


def test_a_strict_call_that_slips_is_still_held_to_its_schema():
    parameters = {"properties": {"n": {"type": "integer"}}}
    questions = [
        {"tools": [{"name": "f", "parameters": parameters}], "prompt": prompt, "demand": "strict"}
        | {"pieces": [f"So.\n{opening}<function=f>\n<parameter=n>\n{value}\n</parameter>\n"]}
        for prompt, opening in [("</think>", ""), ("<think>", "<tool_call>\n"), ("<think>", "")]
        for value in ["1", "one"]
    ]
    for question in questions:
        question["pieces"].append("</function>\n</tool_call>")
    answers = ask(source_of("Qwen3.5-4B"), questions)["answers"]
    assert [answer["accepted"] for answer in answers] == [True, False] * 3
    assert all(message_of(answer["events"])[2] == [("f", {"n": 1})] for answer in answers[::2])
