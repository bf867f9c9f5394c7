"""The ids that `ingot tokenize` prints."""

import json

import pytest
import tokenizers

from harness import ingot, ingot_error, need_shared
from harness.text_support import recorded_cases, seeded_texts, write_vocabulary_gguf


def tokenize(model, data, folder, *flags):
    (folder / "text").write_bytes(data)
    return json.loads(ingot("tokenize", model, "-f", folder / "text", *flags).stdout)


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "gpt-2", "starcoder"])
def test_recorded_ids(name, tmp_path):
    model = need_shared(f"testdata/vocab/{name}.gguf")
    cases = recorded_cases(name)
    # The empty text, white space alone, and the longest, which mixes every kind of character.
    for text, ids in [cases[2], cases[7], max(cases, key=lambda case: len(case[0]))]:
        assert tokenize(model, text.encode(), tmp_path, "--no-bos", "--no-parse-special") == ids


def test_demo_model(demo_folder, tmp_path):
    text = "<|im_end|>".join(seeded_texts(10, 100))
    reference = tokenizers.Tokenizer.from_file(str(demo_folder / "tokenizer.json")).compile()
    assert tokenize(demo_folder, text.encode(), tmp_path) == list(reference.encode(text).ids)


def test_bos_and_control_tokens(tmp_path):
    model = need_shared("testdata/vocab/llama-spm.gguf")
    assert tokenize(model, b"Hello</s>", tmp_path) == [1, 15043, 2]
    assert tokenize(model, b"Hello</s>", tmp_path, "--no-bos") == [15043, 2]
    assert 2 not in tokenize(model, b"Hello</s>", tmp_path, "--no-parse-special")


def test_an_unsupported_tokenizer_is_named(tmp_path):
    model = write_vocabulary_gguf(tmp_path / "model.gguf", {"model": "rwkv", "tokens": ["a"]})
    assert "'rwkv'" in ingot_error("tokenize", model)
