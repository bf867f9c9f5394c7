"""Tokenizers read from GGUF, against recorded ids and llama.cpp."""

import json
import random
import unicodedata

import gguf
import pytest
import tokenizers

from harness import need_peer, need_shared, run
from harness.cases import cases
from harness.text_support import (
    ASCII_PARTS,
    PARTS,
    ask,
    encode,
    recorded_cases,
    refusal,
    seeded_texts,
    train_bpe,
    write_vocabulary_gguf,
)

NORMALIZER = "tokenizer.ggml.normalizer."
SCHEME = "tokenizer.ggml.metaspace.prepend_scheme"
RECORDED = ["llama-spm", "phi-3", "gpt-2", "starcoder", "deepseek-coder", "deepseek-llm"]
# One name for each distinct set of patterns. --sweep tries every name.
PRE_TOKENIZERS = [
    "gpt-2",
    "smollm",
    "command-r",
    "llama-bpe",
    "dbrx",
    "qwen2",
    "qwen35",
    "seed-coder",
    "tekken",
    "pixtral",
    "glm4",
    "gpt-4o",
    "deepseek-llm",
    "deepseek-coder",
    "deepseek-v3",
    "falcon",
    "bloom",
    "viking",
    "default",
]
# Where llama.cpp only approximates a model's patterns, it is asked about the rest. It knows letter
# case for ASCII alone, and misses white space inside a range of characters such as U+0800-U+4E00.
WITHOUT_WIDE_SPACES = [part for part in PARTS if part not in ["\u2028", "\u3000"]]
EXACT_FOR = {
    **dict.fromkeys(["tekken", "pixtral", "gpt-4o", "llama4"], ASCII_PARTS),
    **dict.fromkeys(["deepseek-llm", "deepseek-coder"], WITHOUT_WIDE_SPACES),
}
# llama.cpp has mended these since the version that the tests run, which knows their rules under
# other names.
MENDED = {"pixtral": {"pre": "tekken"}, "glm4": {"pre": "llama-bpe", "add_bos_token": False}}


def shared_vocabulary(name):
    return need_shared(f"testdata/vocab/{name}.gguf")


def llama_cpp_ids(model, text, folder, *flags):
    prompt = folder / "prompt.txt"
    prompt.write_bytes(text.encode())
    tool = need_peer("bin/llama-tokenize")
    result = run(tool, "-m", model, "-f", prompt, "--ids", "--no-escape", "--log-disable", *flags)
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def byte_keys():
    """The GGUF keys of a small byte-level vocabulary."""
    learned, merges = train_bpe(byte_level=True)
    # Only a tokenizer that ignores merges can produce the first of the two last tokens.
    tokens = [*learned, "ĠUnmerged", "<start>"]
    return {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": tokens,
        "token_type": [1] * (len(tokens) - 1) + [int(gguf.TokenType.CONTROL)],
        "merges": [" ".join(pair) for pair in merges],
        "bos_token_id": len(tokens) - 1,
    }


@pytest.mark.parametrize("name", RECORDED)
def test_ids_equal_the_original_tokenizers(name):
    model = shared_vocabulary(name)
    texts, expected = map(list, zip(*recorded_cases(name), strict=True))
    assert len(texts) > 40
    assert encode(model, texts, parse_special=False) == expected
    assert ask(model, [{"decode": ids} for ids in expected]) == texts


def check_pre_tokenizer(name, keys, folder):
    model = write_vocabulary_gguf(folder / "model.gguf", keys | {"pre": name})
    parts = EXACT_FOR.get(name, PARTS)
    text = "<start>".join(seeded_texts(1, 400, [*parts, " Unmerged"]))
    peers = write_vocabulary_gguf(folder / "peer.gguf", keys | MENDED.get(name, {"pre": name}))
    assert encode(model, ["x" + text], add_bos=True) == [llama_cpp_ids(peers, "x" + text, folder)]


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizer_equals_llama_cpp(name, byte_keys, tmp_path):
    check_pre_tokenizer(name, byte_keys, tmp_path)


@pytest.mark.sweep
def test_every_pre_tokenizer_name_equals_llama_cpp(byte_keys, tmp_path):
    unknown = write_vocabulary_gguf(tmp_path / "unknown.gguf", byte_keys | {"pre": "?"})
    names = refusal(unknown).split("these are: ")[1].split(", ")
    assert set(names) > set(PRE_TOKENIZERS)
    for name in names:
        check_pre_tokenizer(name, byte_keys, tmp_path)


@pytest.mark.parametrize(
    ("key", "normalize"),
    [("nfc", lambda text: unicodedata.normalize("NFC", text)), ("lowercase", str.lower)],
    ids=["nfc", "lowercase"],
)
def test_a_normalizer_is_applied(key, normalize, byte_keys, tmp_path):
    keys = byte_keys | {"pre": "qwen2", NORMALIZER + "nfkc": False, "clean_spaces": True}
    plain = write_vocabulary_gguf(tmp_path / "plain.gguf", keys | {NORMALIZER + key: False})
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys | {NORMALIZER + key: True})
    text = "".join(seeded_texts(1, 100))
    expected = [llama_cpp_ids(plain, normalize(text), tmp_path)]
    assert encode(model, [text]) == expected != encode(plain, [text])


@pytest.mark.parametrize(
    ("kind", "scheme"), [("llama", "first"), ("llama", "never"), ("gemma4", "first")]
)
def test_the_prepend_scheme_is_that_of_metaspace(kind, scheme, tmp_path):
    tokens = ["<s>", "▁", "a", "▁a"]
    keys = {"model": kind, "tokens": tokens, "token_type": [3, 1, 1, 1], "merges": ["▁ a"]}
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys | {SCHEME: scheme})
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    document = {
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": "<s>", "special": True, **flags}],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}
        | {"split": False},
        "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": ["▁ a"]},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).compile()
    texts = ["a a", " a", "<s>a", "a<s>a<s> a"]
    assert encode(model, texts) == [list(reference.encode(text).ids) for text in texts]


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "starcoder"])
@pytest.mark.parametrize("parse_special", [True, False])
def test_special_tokens_equal_llama_cpp(name, parse_special, tmp_path):
    model = shared_vocabulary(name)
    # Not `</s>`: Phi-3 declares it an ordinary added token, which llama.cpp overrides.
    specials = ["<s>", "<unk>", "<|end|>", "<|user|>", "<|endoftext|>", "<|", "<0x41>"]
    text = "x" + "".join(seeded_texts(2, 100, ASCII_PARTS + specials + ["é", "中文", "🦙"]))
    flags = [] if parse_special else ["--no-parse-special"]
    expected = llama_cpp_ids(model, text, tmp_path, *flags)
    assert encode(model, [text], add_bos=True, parse_special=parse_special) == [expected]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pre": "novel-bpe"}, "pre-tokenizer 'novel-bpe' is not supported"),
        ({"pre": None}, "tokenizer.ggml.pre is missing"),
        ({"model": "rwkv"}, "tokenizer.ggml.model is 'rwkv'"),
        ({"merges": None}, "tokenizer.ggml.merges"),
        ({"merges": ["Q Q"]}, "merging 'Q' and 'Q' gives no token"),
        ({"merges": ["QQ"]}, "the merge 'QQ'"),
        ({"tokens": [1, 2]}, "tokenizer.ggml.tokens"),
        ({"token_type": [1, 1]}, "token_type has 2 entries"),
        ({"eos_token_id": 999999}, "eos_token_id is 999999"),
        ({"remove_extra_whitespaces": True}, "remove_extra_whitespaces is not supported"),
        ({NORMALIZER + "strip_accents": True}, "strip_accents is supported only for WordPiece"),
        ({NORMALIZER + "nfkc": True}, "normalizer.nfkc is not supported"),
        ({SCHEME: "first"}, "prepend_scheme is 'first'"),
        ({"model": "llama", SCHEME: "last"}, "prepend_scheme is 'last'"),
        ({"model": "llama", "scores": [0.5]}, "1 scores"),
    ],
)
def test_bad_metadata_is_refused_by_name(change, message, byte_keys, tmp_path):
    error = refusal(write_vocabulary_gguf(tmp_path / "bad.gguf", byte_keys | change))
    assert message in error
    assert "bad.gguf" in error


@pytest.mark.parametrize("keys", [{}, {"model": "none"}, {"model": "no_vocab"}])
def test_a_file_may_have_no_tokenizer(keys, tmp_path):
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys)
    assert refusal(model) == "the model has no tokenizer"


def test_every_end_token_ends_generation(tmp_path):
    tokens = ["a", "</s>", "<stop>", "<turn>", "<message>", "<|im_end|>", "<|im_start|>"]
    keys = {
        "model": "llama",
        "tokens": tokens,
        "token_type": [1, 4, 3, 3, 3, 3, 3],
        "eos_token_id": 2,
        "eot_token_id": 3,
        "eom_token_id": 4,
    }
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys)
    assert ask(model, [{"ends": token} for token in range(8)]) == [0, 0, 1, 1, 1, 1, 0, 0]
    assert "".join(ask(model, [{"stream": [0, 2, 3, 4, 5]}])[0]) == "a"


def test_a_list_of_end_tokens_ends_generation(tmp_path):
    keys = {"model": "llama", "tokens": [*"abcd", "<|file_sep|>"], "eos_token_ids": [0, 2]}
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys | {"token_type": [1] * 4 + [3]})
    assert ask(model, [{"ends": token} for token in range(5)]) == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("tokens", "ends"),
    [(["<|call|>", "<|return|>"], 0), (["<|calls|>", "<|flush|>"], 0), (["</s>", "<eos>"], 1)],
)
def test_a_reply_of_several_messages_goes_on_after_the_first(tokens, ends, tmp_path):
    keys = {"model": "llama", "tokens": [*"abc", "<|end|>", *tokens]}
    model = write_vocabulary_gguf(tmp_path / "model.gguf", keys | {"token_type": [1] * 3 + [3] * 3})
    assert ask(model, [{"ends": token} for token in (3, 4, 5)]) == [ends, 1, 1]


def byte_tokens(data):
    """llama-spm has a token for each byte, from id 3 on."""
    return [byte + 3 for byte in data]


def test_a_character_is_streamed_whole():
    llama = "🦙".encode()
    cases = [llama, b"a\x80b", b"a" + llama[:3], llama[:2] + b"a"]
    answers = ask(shared_vocabulary("llama-spm"), [{"stream": byte_tokens(c)} for c in cases])
    assert answers == [
        ["", "", "", "🦙", ""],
        ["a", "\ufffd", "b", ""],
        ["a", "", "", "", "\ufffd"],
        ["", "", "\ufffda", ""],
    ]


def damaged_texts(count):
    generator = random.Random(3)
    edges = b"aZ1\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe6\xed\xef\xf0\xf4\xf5\xff"
    return [b"\xe6\xad"] + [bytes(generator.choices(edges, k=12)) for _ in range(count)]


def test_bad_bytes_are_replaced_as_python_does():
    texts = damaged_texts(2000)
    answers = ask(shared_vocabulary("llama-spm"), [{"stream": byte_tokens(t)} for t in texts])
    assert ["".join(pieces) for pieces in answers] == [t.decode(errors="replace") for t in texts]


def test_bad_bytes_in_a_prompt_are_kept():
    spm = shared_vocabulary("llama-spm")
    assert encode(spm, [b"\xe6\xad"]) == [[29871, *byte_tokens(b"\xe6\xad")]]
    texts = damaged_texts(300)
    for model in [spm, shared_vocabulary("gpt-2")]:
        decoded = ask(model, [{"decode": ids} for ids in encode(model, texts)])
        assert decoded == [text.decode(errors="replace") for text in texts]


def test_only_a_new_text_loses_its_leading_space():
    hello_world = [15043, 3186]
    questions = [{"stream": hello_world, "starts_text": starts} for starts in [True, False]]
    answers = ask(shared_vocabulary("llama-spm"), questions)
    assert answers == [["Hello", " world", ""], [" Hello", " world", ""]]


@pytest.mark.parametrize("name", ["llama-spm", "smollm", "llama-bpe", "tekken", "deepseek-llm"])
def test_long_runs_take_no_quadratic_time(name, byte_keys, tmp_path):
    if name == "llama-spm":
        model = shared_vocabulary(name)
    else:
        model = write_vocabulary_gguf(tmp_path / "model.gguf", byte_keys | {"pre": name})
    # About a second in all; a quadratic step would need many minutes.
    size = 200_000
    texts = ["the" * (size // 3), " " * size + "1", "A" * size, " \n" * (size // 2) + "x"]
    ids = encode(model, texts, timeout=60)
    assert ask(model, [{"decode": tokens} for tokens in ids]) == texts


@pytest.mark.parametrize("name", cases(PRE_TOKENIZERS, ["gpt-4o", "deepseek-llm"]))
def test_a_long_text_of_short_words_is_within_the_budget(name, byte_keys, tmp_path):
    model = write_vocabulary_gguf(tmp_path / "model.gguf", byte_keys | {"pre": name})
    text = "A 1\t'\n" * 300_000
    assert ask(model, [{"decode": encode(model, [text])[0]}]) == [text]


@pytest.fixture(scope="module")
def gemma4_keys():
    """A vocabulary of characters with byte tokens. No merge leads to its longer line feeds."""
    learned, merges = train_bpe(byte_level=False)
    line_feeds = ["\n" * count for count in range(2, 9) if "\n" * count not in learned]
    types = dict.fromkeys(["<bos>", "<eos>", "<turn|>"], gguf.TokenType.CONTROL)
    types |= {"<|tool_response>": gguf.TokenType.USER_DEFINED}
    types |= dict.fromkeys(["</s>", *learned, *line_feeds], gguf.TokenType.NORMAL)
    types |= {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
    return {
        "model": "gemma4",
        "tokens": list(types),
        "token_type": list(map(int, types.values())),
        "merges": [" ".join(pair) for pair in merges],
        "bos_token_id": 0,
        "eos_token_id": 1,
        "add_bos_token": False,
        "add_space_prefix": False,
    }


def test_gemma4_equals_llama_cpp(gemma4_keys, tmp_path):
    model = write_vocabulary_gguf(tmp_path / "model.gguf", gemma4_keys)
    parts = [*PARTS, "<|tool_response>", "</s>", "𓀀", "x\n\n\n\n\nx"]
    text = "<turn|>".join(seeded_texts(1, 400, parts))
    [ids] = encode(model, [text], add_bos=True)
    assert ids == llama_cpp_ids(model, text, tmp_path)
    assert ask(model, [{"decode": ids}]) == ["<bos>" + text.replace("▁", " ")]
    assert ask(model, [{"ends": token} for token in range(5)]) == [0, 1, 1, 1, 0]
