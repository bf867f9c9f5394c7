"""A scripted model that reasons and calls tools, and the means to talk to it in each API."""

import json

from .scripted_model import END, scripted_model
from .server_support import Server

RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
COUNT_TOKENS = "/v1/messages/count_tokens"
INFILL = "/infill"
CONTEXT = 4096

GAP_MARKERS = [
    "<|fim_prefix|>",
    "<|fim_suffix|>",
    "<|fim_middle|>",
    "<|repo_name|>",
    "<|file_sep|>",
]
PATCH = 'a "b"\\\né🦙'
SCRIPTS = {
    "call": [
        *["<think>\nI should", " look.\n</think>", "\n\nWait.\n<tool_call>\n"],
        *['{"name": "weather", "arguments": {"pla', 'ce": "Zü', 'rich"}}\n</tool_call>'],
        *['\n<tool_call>\n{"name": "clock__now", "arguments": {}}\n</tool_call>', END],
    ],
    "answer": ["It is", " sunny", " there.", END],
    # This is PATCH, cut inside its escapes.
    "patch": [
        *['<tool_call>\n{"name": "patch", "arguments": {"inp', 'ut": "a \\', '"b\\"\\\\\\n\\u00'],
        *["e9\\ud83e", '\\udd99"}}\n</tool_call>', END],
    ],
    "broken": ['<tool_call>\n{"name": "weather", "arguments": {"place": "a"', " ]] no", END],
    "endless": ["Go", "la"],
    "<|fim_middle|>": ["x =", " 1", "<|fim_prefix|>"],
}
# The user's last message names the script. After a tool's result comes the answer. With `shows`,
# the template's variables come back in an error.
TEMPLATE = """\
{%- if shows %}{{ raise_exception('@@' + [messages, tools or [], enable_thinking is defined and \
enable_thinking, reasoning_effort or ''] | tojson + '@@') }}{% endif %}
{%- for tool in tools or [] %}{{ tool.function.name }} {% endfor %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% set last = messages[-1].content %}
{{- '<|cue_' + (last if last in ['call', 'patch', 'broken', 'endless'] else 'answer') + '|>' }}
{%- endif %}"""
PLACE = {"type": "object", "properties": {"place": {"type": "string"}}, "required": ["place"]}


def agent_model():
    model = scripted_model(SCRIPTS, GAP_MARKERS)
    model.vocabulary.settings["chat_template"] = TEMPLATE
    return model


def serve_agent(artifact, *flags, **options):
    return Server(artifact, "--kv-tokens", CONTEXT, *flags, **options)


def seen_by_template(server, path, body):
    """The messages, the tools, `enable_thinking` and `reasoning_effort`."""
    _, text = server.fetch(path, body | {"chat_template_kwargs": {"shows": True}})
    message = json.loads(text)["error"]["message"]
    assert message.count("@@") == 2, message
    return json.loads(message.split("@@")[1])


def read_events(response):
    """Yields the data of a stream's events, after checking that a name is the same as a type."""
    name = None
    for line in response:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "event":
            name = value
        elif field == "data" and value != "[DONE]":
            data = json.loads(value)
            assert name == data.get("type")
            yield data
