"""Filling in the middle: /infill, and a completion's `suffix`."""

import json

from harness.agent_model import CONTEXT, INFILL, read_events
from harness.agent_requests import LLAMA_VIM
from harness.server_support import COMPLETIONS

PAGE_TOKENS = 32
GAP = {"input_prefix": "a", "input_suffix": "b"}


def assert_prompt(server, path, body_for, pieces_for):
    """Pads a prompt to whole pages, all of which the expected tokens must then find in the cache.

    The pieces are markers and plain texts by turns.
    """

    def tokens_for(padding):
        bodies = [
            {"content": piece, "parse_special": index % 2 == 0}
            for index, piece in enumerate(pieces_for(padding))
        ]
        return [token for body in bodies for token in server.ask("/tokenize", body)["tokens"]]

    padding = "#" * (-len(tokens_for("")) % PAGE_TOKENS)
    reply = server.ask(path, body_for(padding))
    tokens = tokens_for(padding)
    usage = server.complete([*tokens, 5], max_tokens=1).usage
    assert usage.prompt_tokens_details.cached_tokens == len(tokens)
    return reply


def test_the_prompt_has_the_layout_of_a_repository(agent):
    files = [{"filename": "a.py", "text": "one <|im_end|>"}, {"text": "two"}]
    reply = assert_prompt(
        agent,
        INFILL,
        lambda padding: GAP | {"input_extra": files, "prompt": padding},
        lambda padding: [
            *["<|repo_name|>", "myproject\n", "<|file_sep|>", "a.py\none <|im_end|>"],
            *["<|file_sep|>", "tmp\ntwo", "<|file_sep|>", "filename\n"],
            *["<|fim_prefix|>", "a" + padding, "<|fim_suffix|>", "b", "<|fim_middle|>"],
        ],
    )
    # The model ends with a marker, which the vocabulary does not count as an end.
    assert (reply["content"], reply["stop_type"], reply["truncated"]) == ("x = 1", "eos", False)


def test_a_completion_takes_a_suffix(agent):
    reply = assert_prompt(
        agent,
        COMPLETIONS,
        lambda padding: {"prompt": "", "suffix": "<|fim_middle|>" + padding},
        lambda padding: [
            *["<|fim_prefix|>", "", "<|fim_suffix|>", "<|fim_middle|>" + padding],
            "<|fim_middle|>",
        ],
    )
    assert (reply["choices"][0]["text"], reply["choices"][0]["finish_reason"]) == ("x = 1", "stop")


def test_an_editor_gets_the_fields_that_it_asks_for(agent):
    reply = agent.ask(INFILL, LLAMA_VIM)
    assert set(reply) == set(LLAMA_VIM["response_fields"]) - {"other"}
    assert (reply["content"], reply["timings/predicted_n"]) == ("x = 1", 3)
    # It has its other files read ahead of time.
    assert agent.ask(INFILL, LLAMA_VIM | {"n_predict": 0})["content"] == ""


def test_a_stream_ends_with_its_reason(agent):
    connection = agent.send(INFILL, GAP | {"stream": True, "stop": ["1"]})
    *pieces, last = read_events(connection.getresponse())
    connection.close()
    assert [(piece["content"], piece["stop"]) for piece in pieces] == [("x =", False), (" ", False)]
    assert (last["stop"], last["stop_type"], last["stopping_word"]) == (True, "word", "1")


def test_other_files_give_way_and_the_gap_does_not(agent):
    short = {"text": "c"}
    alone = agent.ask(INFILL, GAP | {"input_extra": [short]})
    reply = agent.ask(INFILL, GAP | {"input_extra": [{"text": "#" * CONTEXT}, short]})
    assert reply["truncated"] and reply["tokens_evaluated"] == alone["tokens_evaluated"]
    status, text = agent.fetch(INFILL, GAP | {"input_prefix": "#" * CONTEXT})
    error = json.loads(text)["error"]
    assert (status, error["type"], error["n_ctx"]) == (400, "exceed_context_size_error", CONTEXT)


def test_a_model_without_the_markers_says_so(scripted):
    for path, body in [(INFILL, GAP), (COMPLETIONS, {"prompt": "a", "suffix": "b"})]:
        status, text = scripted.fetch(path, body)
        assert status == 400 and "filling in the middle" in text
