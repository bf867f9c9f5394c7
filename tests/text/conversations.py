"""Requests that reach the different parts of a chat template."""


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def tool(name, properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": "Asks <é> & 'waits'.\nSlow.", "parameters": parameters}
    return {"type": "function", "function": function}


def call(identifier, name, arguments):
    return {
        "id": identifier,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }


TOOLS = [
    tool(
        "weather",
        {
            "place": {"type": "string", "description": 'A "city"'},
            "Unit": {"type": "string", "description": "Scale", "enum": ["°C", "°F"]},
            "days": {"type": "array", "description": "When", "items": {"type": "integer"}},
            "near": {
                "type": "object",
                "description": "Area",
                "properties": {"radius": {"type": "number", "default": 1e-5, "nullable": True}},
                "additionalProperties": {"type": "number"},
            },
        },
    ),
    tool("time", {}),
]
ARGUMENTS = {"place": "Zürich", "days": [1, 2], "near": {"radius": 2.0, "x": None}, "exact": True}

SYSTEM = message("system", " Be brief. ")
QUESTION = message("user", "Is {{ 1 + 1 }} {% text %}?\r\n🦙\u3000")
ANSWER = message("assistant", "\nYes.\n")
WEATHER_CALL = call("abcdefgh1", "weather", ARGUMENTS)
WEATHER_RESULT = message("tool", '{"sky": "clear"}', tool_call_id="abcdefgh1", name="weather")


def agent_session(rounds):
    """In each round a question leads to a call, its result and an answer."""
    thinking = message("assistant", "", tool_calls=[WEATHER_CALL], reasoning_content="Hm. " * 20)
    result = WEATHER_RESULT | {"content": "cloud " * 50}
    return [SYSTEM, *[QUESTION, thinking, result, ANSWER] * rounds, QUESTION]


CONVERSATIONS = [
    [QUESTION],
    [SYSTEM, QUESTION],
    [SYSTEM, QUESTION, ANSWER, QUESTION],
    [QUESTION, ANSWER],
    [QUESTION, QUESTION],
    [message("system", "/no_think Be brief."), QUESTION],
    [QUESTION, message("assistant", "<think>\nHm.\n</think>\n\nYes."), QUESTION],
    [QUESTION, message("assistant", "Yes.", reasoning_content="Hm.")],
    [message("user", [{"type": "text", "text": "Look: "}, {"type": "image"}])],
    [message("user", [{"type": "text", "text": "One part."}])],
    [QUESTION, message("assistant", "", tool_calls=[WEATHER_CALL]), WEATHER_RESULT],
    [QUESTION, message("assistant", None, tool_calls=[WEATHER_CALL]), WEATHER_RESULT, ANSWER],
    [
        SYSTEM,
        QUESTION,
        message("assistant", "Wait.", tool_calls=[WEATHER_CALL, call("abcdefgh2", "time", {})]),
        WEATHER_RESULT,
        message("tool", "noon", tool_call_id="abcdefgh2", name="time"),
        ANSWER,
        QUESTION,
    ],
    [QUESTION, message("assistant", "", tool_calls=[call("abcdefgh1", "time", '{"zone": 1}')])],
    [message("narrator", "Once.")],
    [],
]
OPTIONS = [
    {"add_generation_prompt": True},
    {"add_generation_prompt": False, "enable_thinking": True},
    {"add_generation_prompt": True, "tools": TOOLS, "enable_thinking": False},
    {"add_generation_prompt": False, "tools": TOOLS},
    {"add_generation_prompt": True, "tools": []},
]
REQUESTS = [
    {"messages": messages, "bos_token": "<s>", "eos_token": "</s>", **options}
    for messages in CONVERSATIONS
    for options in OPTIONS
]
