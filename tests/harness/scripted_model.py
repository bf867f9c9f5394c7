"""A model whose replies are written in advance: each token alone decides the next one."""

from dataclasses import replace

import numpy as np
from gguf.vocab import bytes_to_unicode

from .models import TINY_LLAMA, random_model
from .vocabulary import small_vocabulary

END = "<|im_end|>"
CONTROLS = ["<|eot_id|>", "<|endoftext|>", "<|python_tag|>", "<|stop|>", "</think>"]
# The tokens of each reply. Only the last of a script may be in another too.
SCRIPTS = {
    "hello": ["Hello", ",", " wor", "ld", "!", END],
    "second_end": ["Done", "<|eot_id|>"],
    "third_end": ["done", "<|endoftext|>"],
    "control": ["left", "<|stop|>", "right", END],
    "bytes": ["a", b"\xf0", b"\x9f", b"\xa6", b"\x99", b"\x80", "z", END],
    "stop": ["one ST", "O", "P two", " three", END],
    "think": ["<thi", "nk>\nHm", ".\n", "</think>", "\n\nYes", ".", END],
    "markup": ['<img src="x" onerror="document.title=1">', "<b>bold</b> &amp;", END],
    "hermes": [
        *["Wait.\n<tool", '_call>\n{"name": "weather", "argu', 'ments": {"place": "Zürich"}}\n'],
        *["</tool_call>", '\n<tool_call>{"name": "time", "arguments": {}}</tool_call>', END],
    ],
    "wrong_arguments": ["So <tool_call>", '{"name": "weather", "arguments": {"place": 7}}', END],
    "llama": ["<|python_tag|>", '{"name": "weather", ', '"parameters": {"place": "Bern"}}', END],
    "json": ['{"sky":', ' "clear"}', END],
    "endless": ["la"],
    # This one follows a prompt that ends in a line end, and so has no cue.
    "opened": ["Well.</th", "ink>", " No.", END],
}
BASE_TOKENS = 260
WIDTH = 64


def cue(name):
    """The id of the token that starts a script."""
    return BASE_TOKENS + len(CONTROLS) + list(SCRIPTS).index(name)


def cue_text(name):
    return f"<|cue_{name}|>"


def scripted_model(scripts=SCRIPTS, controls=CONTROLS):
    """A script follows its cue, or else the control token that it is named after."""
    vocabulary = small_vocabulary(BASE_TOKENS)
    # Templates cannot end a prompt with a cue by themselves.
    vocabulary.settings["chat_template"] += "{{ '<|cue_' + cue + '|>' if cue }}"
    added = vocabulary.tokenizer["added_tokens"]
    for index, text in enumerate([*controls, *map(cue_text, scripts)], BASE_TOKENS):
        added.append({"id": index, "content": text})
    ids = vocabulary.ids()
    alphabet = bytes_to_unicode()

    following = {}
    for name, pieces in scripts.items():
        last = ids[name if name in controls else cue_text(name)]
        if name == "opened":
            last = ids[alphabet[ord("\n")]]
        for piece in pieces:
            data = piece if isinstance(piece, bytes) else piece.encode()
            spelling = "".join(alphabet[byte] for byte in data)
            token = ids.setdefault(spelling, len(ids))
            assert last not in following, f"the token before {piece!r} is in two scripts"
            following[last], last = token, token
        if name == "endless":
            following[last] = last
    vocabulary.tokenizer["model"]["vocab"] = ids

    config = replace(
        TINY_LLAMA,
        layers=1,
        width=WIDTH,
        heads=1,
        kv_heads=1,
        hidden=32,
        vocabulary=len(ids),
        context=32768,
    )
    model = random_model(config)
    # An embedding is one channel, which stands for the next token. The layer adds nothing to it.
    successors = [following.get(token, ids[END]) for token in range(len(ids))]
    distinct, channels = np.unique(successors, return_inverse=True)
    one_hot = np.eye(WIDTH, dtype=np.float32)
    model.weights["token_embd.weight"] = one_hot[channels]
    model.weights["output.weight"][:] = 0
    model.weights["output.weight"][distinct] = 4 * one_hot[: len(distinct)]
    model.weights["output_norm.weight"][:] = 1
    model.weights["blk.0.attn_output.weight"][:] = 0
    model.weights["blk.0.ffn_down.weight"][:] = 0
    model.vocabulary = vocabulary
    return model
