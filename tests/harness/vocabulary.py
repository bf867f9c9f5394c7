"""Byte-level BPE vocabularies for the models that the tests write."""

import json
from dataclasses import dataclass

from gguf.vocab import bytes_to_unicode

CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


@dataclass
class Vocabulary:
    """The contents of tokenizer.json and tokenizer_config.json, and GGUF's name for the
    pre-tokenizer."""

    tokenizer: dict
    settings: dict
    pre_tokenizer: str

    def ids(self):
        added = {token["content"]: token["id"] for token in self.tokenizer["added_tokens"]}
        return self.tokenizer["model"]["vocab"] | added


def small_vocabulary(size):
    """Every byte, merges of letter pairs up to `size` tokens, and a chat template."""
    special = ["<|im_start|>", "<|im_end|>"]
    alphabet = sorted(bytes_to_unicode().values())
    letters = "etaoinshrdlucmfwypvbgkqjxz"
    pairs = [[first, second] for first in "Ġ" + letters for second in letters]
    merge_count = size - len(special) - len(alphabet)
    assert 0 < merge_count <= len(pairs), f"no small vocabulary has {size} tokens"
    merges = pairs[:merge_count]
    tokens = special + alphabet + ["".join(pair) for pair in merges]

    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": text, "special": True, **flags}
            for index, text in enumerate(special)
        ],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {text: index for index, text in enumerate(tokens)},
            "merges": [" ".join(pair) for pair in merges],
        },
    }
    settings = {"bos_token": special[0], "eos_token": special[1], "chat_template": CHAT_TEMPLATE}
    return Vocabulary(tokenizer, settings, "gpt-2")


def read_vocabulary(folder, pre_tokenizer):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    return Vocabulary(tokenizer, settings, pre_tokenizer)
