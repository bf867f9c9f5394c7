"""Calls and reasoning whose markers are control tokens, through the official client."""

import pytest

from harness import need_shared
from harness.gguf_file import write_gguf
from harness.once import make_once
from harness.scripted_model import END, scripted_model
from harness.server_support import QUESTION, Server, calls_of

CONTROLS = ["[THINK]", "[/THINK]", "[TOOL_CALLS]", "[ARGS]", "<|tool_call>", "<tool_call|>"]
CONTROLS += ["<|channel>", "<channel|>", "<tool_call>", "</tool_call>", "<s>", "<pad>"]
SCRIPTS = {
    "spelled": ["<pad>", "<function=save><parameter=text>a", "<s>", "b</parameter>", END],
    "mistral": [
        *["[THINK]", "Hm.", "[/THINK]", "[TOOL_CALLS]", "save", "[ARGS]"],
        *['{"text": "1\\n', "2", ' 3"}', END],
    ],
    "gemma": [
        *["<|channel>", "thought\nHm.\n", "<channel|>", "<|tool_call>", 'call:save{text:<|"|>1\n'],
        *["2 ", '3<|"|>}', "<tool_call|>", END],
    ],
    "qwen": [
        *["<think>\nHm.\n</think>\n\n", "<tool_call>", "\n<function=save>\n<parameter=text>\n1"],
        *["\n2", " 3\n", "</parameter>\n</function>\n", "</tool_call>", END],
    ],
}
# Each family's template, and a number of tokens that ends inside its call.
FAMILIES = {
    "mistral": ("mistralai-Ministral-3-14B-Reasoning-2512", 8),
    "gemma": ("google-gemma-4-31B-it", 6),
    "qwen": ("Qwen3.5-4B", 4),
}
PARAMETERS = {
    "type": "object",
    "properties": {"text": {"$ref": "#/$defs/text"}},
    "$defs": {"text": {"type": "string", "minLength": 1}},
}
TOOLS = [{"type": "function", "function": {"name": "save", "parameters": PARAMETERS}}]


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def server(family, store, tmp_path_factory):
    model = make_once(
        store.root / "families.gguf",
        lambda path: write_gguf(path, scripted_model(SCRIPTS, CONTROLS)),
    )
    source = need_shared(f"testdata/templates/{FAMILIES[family][0]}.jinja").read_text()
    # A cue alone spares the simulator the long prompt.
    path = tmp_path_factory.mktemp(family) / "template.jinja"
    path.write_text(f"{{% if cue %}}<|cue_{{{{ cue }}}}|>{{% else %}}{source}{{% endif %}}")
    with Server(store.compile(model), "--chat-template", path, "--kv-tokens", 256) as server:
        yield server


def test_a_call_is_read_and_goes_back_into_the_conversation(family, server):
    choice = server.chat_both_ways(family, tools=TOOLS)
    message = choice.message
    assert (message.reasoning_content, message.content) == ("Hm.", None)
    assert calls_of(message.tool_calls) == [("save", {"text": "1\n2 3"})]
    assert choice.finish_reason == "tool_calls"
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Saved."}
    body = {"messages": [*QUESTION, message.model_dump(), result], "tools": TOOLS}
    prompt = server.ask("/apply-template", body)["prompt"]
    assert "2 3" in prompt and "Saved." in prompt


def test_arguments_come_in_pieces(family, server):
    deltas = [chunk.choices[0].delta for chunk in server.chat(family, tools=TOOLS, stream=True)]
    assert sum(bool(delta.tool_calls) for delta in deltas) >= 3


@pytest.mark.parametrize("family", ["qwen"], indirect=True)
def test_a_control_token_in_an_argument_is_its_text(server):
    message = server.chat_both_ways("spelled", tools=TOOLS).message
    assert (message.content, calls_of(message.tool_calls)) == (None, [("save", {"text": "a<s>b"})])


def test_a_call_that_is_cut_off_is_unfinished(family, server):
    choice = server.chat_both_ways(family, tools=TOOLS, max_tokens=FAMILIES[family][1])
    assert (choice.finish_reason, choice.message.content) == ("length", None)
    assert choice.message.tool_calls[0].function.arguments.rstrip() == '{"text":"1\\n2'
    assert server.chat_both_ways(family, tools=TOOLS, stop="3").finish_reason == "stop"


def test_a_forced_call_is_in_the_models_own_syntax(family, server):
    choice = server.chat(family, tools=TOOLS, tool_choice="required").choices[0]
    assert calls_of(choice.message.tool_calls) == [("save", {"text": "1\n2 3"})]
