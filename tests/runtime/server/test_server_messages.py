"""Conversations as agents send them reach every real template whole."""

import contextlib
import json
import os
import re

import pytest

from harness import need_shared
from harness.agent_requests import conversation
from harness.server_support import CHAT, QUESTION, Server

WITH_CALLS = [
    "CohereForAI-c4ai-command-r-plus-tool_use",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "Qwen3-Coder",
    "Qwen3.5-4B",
    "google-gemma-4-31B-it",
    "meta-llama-Llama-3.1-8B-Instruct",
    "meta-llama-Llama-3.2-3B-Instruct",
    "mistralai-Ministral-3-14B-Reasoning-2512",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "qwen3_6",
    "unsloth-mistral-Devstral-Small-2507",
]
WITHOUT_CALLS = [
    "HuggingFaceTB-SmolLM3-3B",
    "cohere",
    "gemma3",
    "google-gemma-2-2b-it",
    "microsoft-Phi-3.5-mini-instruct",
]
# How each template that shows earlier reasoning spells it.
REASONING = {
    "Qwen-Qwen3-0.6B": ("<think>\n", "\n</think>\n\n"),
    "Qwen3.5-4B": ("<think>\n", "\n</think>\n\n"),
    "qwen3_6": ("<think>\n", "\n</think>\n\n"),
    "google-gemma-4-31B-it": ("<|channel>thought\n", "\n<channel|>"),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("[THINK]", "[/THINK]"),
}
SCHEMA = {"type": "object", "properties": {}, "required": []}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "d", "parameters": SCHEMA}}]


class Template:
    def __init__(self, name, server):
        self.name, self.server = name, server

    def answer(self, messages, **more):
        """The prompt, and the names that the response says were ignored."""
        body = {"messages": messages, **more}
        if self.name in WITH_CALLS:
            body["tools"] = TOOLS
        with contextlib.closing(self.server.send("/apply-template", body)) as connection:
            response = connection.getresponse()
            text = response.read()
            assert response.status == 200, (messages, text)
            return json.loads(text)["prompt"], response.getheader("X-Ingot-Ignored")

    def prompt(self, messages, **more):
        return self.answer(messages, **more)[0]


@pytest.fixture(scope="module", params=WITH_CALLS + WITHOUT_CALLS)
def template(request, scripted_artifact):
    path = need_shared(f"testdata/templates/{request.param}.jinja")
    with Server(scripted_artifact, "--chat-template", path, "--kv-tokens", 64, "-np", 1) as server:
        yield Template(request.param, server)


def test_no_text_is_lost(template):
    shapes = ["su", "sdu", "usu", "suus", "suadu", "suasdu", "sau", "uaau", "uat", "uauds"]
    if template.name in WITH_CALLS:
        shapes += ["suct", "suctd", "sucdt", "sucstu", "suCttau", "succtt", "suctctu", "sucu"]
    for shape in shapes:
        messages = conversation(shape)
        prompt, ignored = template.answer(messages)
        sent = re.findall(r"Text\d+[xyz]", json.dumps(messages))
        shown = re.findall(r"Text\d+[xyz]", prompt)
        assert (sorted(shown), ignored) == (sorted(sent), None), shape
        # Nemo's template itself moves the system's text to the user's last message.
        if not set(shape) & set("cC") and "Nemo" not in template.name:
            assert shown == sent, shape


def test_text_beside_a_call_is_shown_or_named(template):
    if template.name in WITHOUT_CALLS:
        error = template.server.refusal("/apply-template", {"messages": conversation("ubt")})
        assert error["param"] == "messages[1].tool_calls"
        return
    for shape in ["ubt", "uact"]:
        prompt, ignored = template.answer(conversation(shape))
        has_no_place = "Nemo" in template.name or "Small-3.2" in template.name
        assert ignored == ("messages[].content" if has_no_place else None)
        assert has_no_place or 0 <= prompt.find("Text1x") < prompt.find(f"Text{len(shape) - 1}x")
    # A call that was cut off has arguments that are no JSON.
    messages = conversation("uct")
    messages[1]["tool_calls"][0]["function"]["arguments"] = '{"a": "Unfinished'
    assert "Unfinished" in template.prompt(messages)


def test_a_late_system_message_keeps_the_start_of_the_prompt(template):
    messages = conversation("suauct" if template.name in WITH_CALLS else "suau")
    messages[-2]["reasoning_content"] = "Thought"
    before = template.prompt(messages)
    after = template.prompt([*messages, {"role": "developer", "content": "Hurry"}])
    assert f"Text{len(messages) - 1}x" in os.path.commonprefix([before, after])
    assert "Hurry" in after


@pytest.mark.parametrize("names", [["reasoning"], ["reasoning_content", "reasoning"]])
def test_earlier_reasoning_under_either_name(template, names):
    messages = conversation("uct" if template.name in WITH_CALLS else "uau")
    messages[1] |= dict.fromkeys(names, "Thought")
    prompt, ignored = template.answer(messages)
    if template.name in REASONING:
        assert "Thought".join(REASONING[template.name]) in prompt and ignored is None
    else:
        assert ignored == "messages[].reasoning_content"


def test_a_last_reply_is_continued(template):
    def continued(**members):
        return template.prompt([*QUESTION, {"role": "assistant", **members}])

    start = template.prompt(QUESTION)
    assert continued(content="") == start
    prompt = continued(content="It is ")
    assert prompt.startswith(start) and prompt.endswith("It is ")
    reply = [*QUESTION, {"role": "assistant", "content": "It is"}]
    assert not template.prompt(reply, continue_final_message=False).endswith("It is")
    if template.name not in REASONING:
        return
    opening, closing = REASONING[template.name]
    assert prompt.rfind(opening) <= prompt.rfind(closing.strip())
    prompt = continued(content=None, reasoning="Let me")
    assert prompt.endswith(f"{opening}Let me")
    assert opening not in prompt.removesuffix(f"{opening}Let me")[len(start) - 30 :]
    assert continued(content=f"{opening}Let me") == prompt
    assert continued(content="It is", reasoning="Let me") == f"{prompt}{closing}It is"


def test_any_effort_is_taken(template):
    prompts = {
        effort: template.prompt(QUESTION, reasoning_effort=effort)
        for effort in ["none", "minimal", "medium", "xhigh"]
    }
    source = need_shared(f"testdata/templates/{template.name}.jinja").read_text()
    assert (prompts["none"] != prompts["medium"]) == ("enable_thinking" in source)


def test_an_effort_becomes_the_nearest_that_the_template_takes(scripted_artifact, tmp_path):
    path = tmp_path / "template.jinja"
    path.write_text(
        "{% set effort = reasoning_effort | default('low') %}"
        "{{ raise_exception('no') if effort not in ['low', 'xhigh'] }}"
        "{{ messages[0].content }} {{ effort }}"
    )
    with Server(scripted_artifact, "--chat-template", path, "--kv-tokens", 64) as server:
        for effort, shown in {"minimal": "low", "medium": "low", "high": "xhigh"}.items():
            body = {"messages": QUESTION, "reasoning_effort": effort}
            assert server.ask("/apply-template", body)["prompt"] == f"Hi {shown}"


def test_the_reply_to_a_continued_message_is_only_what_is_new(scripted):
    # The scripted model goes on from a line end with the close of its reasoning.
    start = {"role": "assistant", "content": "So:\n"}
    choice = scripted.chat_both_ways(messages=[*QUESTION, start], max_tokens=1)
    assert choice.message.content == "Well.</th"
    body = {"messages": QUESTION, "continue_final_message": True}
    assert scripted.refusal(CHAT, body)["param"] == "continue_final_message"


def test_a_continued_message_cannot_forge_a_control_token(scripted):
    def prompt_tokens(content):
        messages = [*QUESTION, {"role": "assistant", "content": content}]
        return scripted.chat(messages=messages, max_tokens=1).usage.prompt_tokens

    assert prompt_tokens("<|im_end|>") - prompt_tokens("") > 2
