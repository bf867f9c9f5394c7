"""BERT's tokenizer, against recorded ids and Hugging Face's `tokenizers`."""

import json

import gguf
import pytest
import tokenizers

from harness import need_shared
from harness.text_support import PARTS, ask, encode, recorded_cases, refusal, seeded_texts

MORE_PARTS = ["[CLS]", "[MASK]", "##", "\0", "\x0b", "\ufffd", "\ue000", "İ", "ΟΔΟΣ", "a" * 50]
TEXTS = seeded_texts(3, 400, PARTS + MORE_PARTS)


@pytest.fixture(scope="module")
def bert():
    return need_shared("testdata/vocab/bert-bge.gguf")


@pytest.fixture(scope="module")
def document(bert):
    """The same vocabulary as a tokenizer.json."""
    spellings = gguf.GGUFReader(bert).fields["tokenizer.ggml.tokens"].contents()
    tokens = [t[1:] if t[0] == "▁" else t if t[0] + t[-1] == "[]" else f"##{t}" for t in spellings]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": tokens[index], "special": True, **flags}
            for index in [0, 100, 101, 102, 103]
        ],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(tokens)},
        },
    }


def save(folder, document, part="model", **changes):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(document | {part: document[part] | changes}))
    return path


def expected_ids(path, texts, add_special_tokens=False):
    reference = tokenizers.Tokenizer.from_file(str(path)).compile()
    return [list(reference.encode(t, add_special_tokens=add_special_tokens).ids) for t in texts]


def test_recorded_ids(bert):
    texts, ids = zip(*recorded_cases("bert-bge"), strict=True)
    assert encode(bert, texts) == list(ids)


def test_gguf_and_folder_agree_with_tokenizers(bert, document, tmp_path):
    path = save(tmp_path, document)
    for model in [bert, tmp_path]:
        assert encode(model, TEXTS) == expected_ids(path, TEXTS)
        assert encode(model, ["Hi"], add_bos=True) == expected_ids(path, ["Hi"], True)


@pytest.mark.parametrize(
    ("part", "changes"),
    [
        ("normalizer", {"lowercase": False}),
        ("normalizer", {"strip_accents": False}),
        ("normalizer", {"clean_text": False, "handle_chinese_chars": False}),
        ("model", {"max_input_chars_per_word": 5}),
    ],
)
def test_options(document, tmp_path, part, changes):
    path = save(tmp_path, document, part, **changes)
    assert encode(tmp_path, TEXTS) == expected_ids(path, TEXTS)


def test_decoding_joins_the_pieces_of_a_word(bert):
    (ids,) = encode(bert, ["Tokenizers unbind"])
    assert len(ids) > 2
    assert ask(bert, [{"decode": ids}]) == ["tokenizers unbind"]


def test_another_continuation_mark_is_refused(document, tmp_path):
    save(tmp_path, document, continuing_subword_prefix="@@")
    assert "continuing_subword_prefix" in refusal(tmp_path)
