"""Requests with the members that coding agents and editors send, and short texts."""

from .agent_model import PLACE


def says(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    parts = [{"type": kind, "text": text} for text in texts]
    return {"type": "message", "id": "msg_1", "role": role, "content": parts}


CODEX = {
    "model": "any",
    "instructions": "Be brief.",
    "input": [
        says("developer", "Ask first.", "Stay here."),
        says("user", "Hi"),
        {"type": "web_search_call", "status": "completed"},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        says("assistant", "Wait."),
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": '{"place": "B"}'},
        {"type": "function_call", "call_id": "b", "namespace": "clock", "name": "now"}
        | {"arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "+x"},
        {"type": "function_call_output", "call_id": "a", "output": "Sunny"},
        {"type": "function_call_output", "call_id": "b"}
        | {"output": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Done"},
    ],
    "tools": [
        {"type": "function", "name": "weather", "strict": False, "parameters": PLACE},
        {"type": "namespace", "name": "clock", "description": "Times."}
        | {"tools": [{"type": "function", "name": "now", "description": "Now."}]},
        {"type": "custom", "name": "patch"}
        | {"format": {"type": "grammar", "syntax": "lark", "definition": 'start: "+x"'}},
        {"type": "web_search", "external_web_access": False},
    ],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "reasoning": {"effort": "high", "summary": "auto"},
    "store": False,
    "include": ["reasoning.encrypted_content"],
    "prompt_cache_key": "1",
    "text": {"verbosity": "low"},
    "client_metadata": {"turn_id": "1"},
}

CACHED = {"cache_control": {"type": "ephemeral"}}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CLAUDE_CODE = {
    "model": "any",
    "max_tokens": 32000,
    "system": [
        {"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1.e51; cch=a5145;"},
        {"type": "text", "text": "Be brief."} | CACHED,
        {"type": "text", "text": "Ask first."} | CACHED,
    ],
    "messages": [
        {"role": "user", "content": "Hi"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "any"},
                {"type": "redacted_thinking", "data": "any"},
                {"type": "text", "text": "Wait."},
                {"type": "tool_use", "id": "a", "name": "weather", "input": {"place": "B"}},
                {"type": "tool_use", "id": "b", "name": "weather", "input": {"place": "C"}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "Sunny", "is_error": False},
                {"type": "tool_result", "tool_use_id": "b", "content": [PICTURE]},
                {"type": "document", "source": {"type": "text", "data": "Notes"}},
                {"type": "text", "text": "And?"} | CACHED,
            ],
        },
    ],
    "tools": [
        {"name": "weather", "description": "Looks.", "input_schema": PLACE},
        {"type": "web_search_20250305", "name": "web_search"},
    ],
    "metadata": {"user_id": "1"},
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "high"},
    "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
}

LLAMA_VIM = {
    "input_prefix": "def f():\n",
    "input_suffix": "\n    return x\n",
    "input_extra": [{"filename": "a.py", "text": "import b\n"}],
    "prompt": "    ",
    "n_predict": 128,
    "stop": [],
    "n_indent": 4,
    "top_k": 40,
    "top_p": 0.9,
    "samplers": ["top_k", "top_p", "infill"],
    "stream": False,
    "cache_prompt": True,
    "t_max_prompt_ms": 500,
    "t_max_predict_ms": 1000,
    "response_fields": ["content", "timings/predicted_n", "truncated", "tokens_cached", "other"],
}

ROLES = {"s": "system", "d": "developer", "u": "user", "a": "assistant", "t": "tool"}


def conversation(shape):
    """A letter for each message, by `ROLES`. `c` is a call, `C` two, and `b` a call with text."""
    messages, awaited = [], []
    for index, letter in enumerate(shape):
        text = f"Text{index}x"
        if letter in "cCb":
            ids = [f"toolu_{index}_{count}" for count in range(2 if letter == "C" else 1)]
            awaited += ids
            calls = [
                {"id": id, "function": {"name": "f", "arguments": f'{{"a": "Text{index}{tag}"}}'}}
                for id, tag in zip(ids, "yz", strict=False)
            ]
            content = text if letter == "b" else None
            messages.append({"role": "assistant", "content": content, "tool_calls": calls})
            continue
        content = [{"type": "text", "text": text}] if index % 2 else text
        messages.append({"role": ROLES[letter], "content": content})
        if letter == "t":
            messages[-1]["tool_call_id"] = awaited.pop(0) if awaited else "lost"
    return messages
