"""Tokenizers read from a Hugging Face folder, against the `tokenizers` package."""

import json
import random
import tempfile
import unicodedata

import pytest
import tokenizers

from harness.text_support import PARTS, ask, encode, refusal, seeded_texts, train_bpe

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
ADDED = {
    "<s>": {"special": True},
    "</s>": {"special": True},
    "<left>": {"special": True, "lstrip": True},
    "<right>": {"special": True, "rstrip": True},
    "<tool>": {},
    "<tool>s": {},
    "<né>": {"normalized": True},
}
TEXTS = seeded_texts(4, 400, [*PARTS, *ADDED, "<ne\u0301>", " Unmerged", "𓀀", "𓀀𓀁"])


def byte_level(**options):
    defaults = {"add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    return {"type": "ByteLevel", **defaults, **options}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def on_bytes(*steps, **options):
    sequence = {"type": "Sequence", "pretokenizers": [*steps, byte_level(**options)]}
    return {"pre_tokenizer": sequence}


def metaspace(scheme, splits):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}
    return {"pre_tokenizer": step}


def around_text(before, after, ids):
    def special(names):
        return [{"SpecialToken": {"id": name, "type_id": 0}} for name in names]

    items = [*special(before), {"Sequence": {"id": "A", "type_id": 0}}, *special(after)]
    return {
        "type": "TemplateProcessing",
        "single": items,
        "pair": [*items, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {
            name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in before + after
        },
    }


SPACE_MARKS = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
BYTE_STYLES = {
    "gpt-2": on_bytes(use_regex=True),
    "prefix space": {"pre_tokenizer": byte_level(use_regex=True, add_prefix_space=True)},
    "llama 3": on_bytes(split(LLAMA3)) | {"model": {"ignore_merges": True}},
    "qwen": on_bytes(split(LLAMA3.replace("{1,3}", ""))) | {"normalizer": {"type": "NFC"}},
    "tekken": on_bytes(split(TEKKEN)),
    "digit runs": on_bytes({"type": "Digits", "individual_digits": False}),
    "only matches": on_bytes(split(r"\p{L}+|\s", "Removed", invert=True)),
    "cut before": on_bytes(split(".", "MergedWithNext", kind="String")),
    "cut after": on_bytes(split(r"\s", "MergedWithPrevious")),
    "line ends": on_bytes(split(r"\s+$")),
    "text ends": {
        "version": "2.0",
        "pre_tokenizer": split({"pattern": r"^.|\d{1,3}+|\s+$", "syntax": "fancy_regex"}),
        "post_processor": None,
        "model": {"byte_level": True},
    },
    "empty matches": on_bytes(split(r"(?=(\d{3})+(?!\d))")),
}
CHARACTER_STYLES = {
    "llama 2": {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": "▁"}, SPACE_MARKS],
        }
    },
    "mistral": metaspace("first", False),
    "metaspace always": metaspace("always", True),
    "metaspace never": metaspace("never", True),
    "gemma 3": {
        "normalizer": SPACE_MARKS,
        "pre_tokenizer": split(" ", "MergedWithPrevious", kind="String"),
    },
    "fused unknowns": metaspace("first", False) | {"model": {"byte_fallback": False}},
    "single unknowns": {"model": {"byte_fallback": False, "fuse_unk": False}},
}


def make_document(is_byte_level):
    tokens, merges = train_bpe(is_byte_level)
    vocab = {token: index for index, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    extra = ["ĠUnmerged"]
    if not is_byte_level:
        model |= {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"}
        extra = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    for token in extra:
        model["vocab"][token] = len(model["vocab"])
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    ids = {token: len(model["vocab"]) + index for index, token in enumerate(ADDED)}
    return {
        "version": "1.0",
        "added_tokens": [{"id": ids[t], "content": t, **flags, **ADDED[t]} for t in ADDED],
        "post_processor": around_text(["<s>"], [], ids),
        "model": model,
    }


@pytest.fixture(scope="module")
def byte_document():
    return make_document(True) | BYTE_STYLES["gpt-2"]


@pytest.fixture(scope="module")
def character_document():
    return make_document(False)


def ids_of(document):
    return {token["content"]: token["id"] for token in document["added_tokens"]}


def write_folder(folder, document, change=None, **files):
    change = change or {}
    files["tokenizer"] = document | change | {"model": document["model"] | change.get("model", {})}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def check_against_package(folder, texts):
    """Checks the folder as it is, and in format 2.0 as the package writes it."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference = tokenizer.compile()
    questions, expected = [], []
    for index, text in enumerate(texts):
        for parse_special in [True, False]:
            # Unlike the package, ingot adds no second BOS.
            add_bos = index % 2 == 0 and "<s>" not in text
            questions.append({"encode": text, "add_bos": add_bos, "parse_special": parse_special})
            options = {"add_special_tokens": add_bos, "encode_special_tokens": not parse_special}
            expected.append(list(reference.encode(text, **options).ids))
    with tempfile.TemporaryDirectory() as rewritten:
        tokenizer.save(f"{rewritten}/tokenizer.json")
        for model in [folder, rewritten]:
            for question, answer, ids in zip(
                questions, ask(model, questions), expected, strict=True
            ):
                assert answer == ids, f"{model}: {question}"


def random_characters(count):
    """Texts of characters that Unicode 3.2 had, on which every library's tables agree."""
    generator = random.Random(5)
    known = unicodedata.ucd_3_2_0
    points = [chr(point) for point in range(0x3400) if known.category(chr(point)) != "Cn"]
    return ["".join(generator.choices([*points, *" a1" * 500], k=40)) for _ in range(count)]


def test_demo_model_equals_its_own_tokenizer(demo_folder):
    specials = ["<|im_start|>", "<|im_end|>", "<|endoftext|>", "<|im_", "\x04", "\x00"]
    texts = seeded_texts(6, 1500, PARTS + specials) + random_characters(500)
    check_against_package(demo_folder, texts)


@pytest.mark.parametrize("style", BYTE_STYLES)
def test_byte_level_style(style, byte_document, tmp_path):
    folder = write_folder(tmp_path, byte_document, BYTE_STYLES[style])
    check_against_package(folder, TEXTS + random_characters(100))


@pytest.mark.parametrize("style", CHARACTER_STYLES)
def test_sentencepiece_style(style, character_document, tmp_path):
    folder = write_folder(tmp_path, character_document, CHARACTER_STYLES[style])
    check_against_package(folder, TEXTS)


@pytest.mark.parametrize("style", ["llama 2", "gemma 3"])
def test_sentencepiece_style_decodes(style, character_document, tmp_path):
    folder = write_folder(tmp_path, character_document, CHARACTER_STYLES[style])
    texts = seeded_texts(7, 100, [part for part in PARTS if part != "▁"] + ["𓀀"])
    assert ask(folder, [{"decode": ids} for ids in encode(folder, texts)]) == texts


def test_a_long_run_of_marks_is_normalized_quickly(byte_document, tmp_path):
    folder = write_folder(tmp_path, byte_document, BYTE_STYLES["qwen"])
    unordered, ordered = "q" + "\u0307\u0323" * 150_000, "q" + "\u0323" * 150_000
    (ids,) = encode(folder, [unordered], timeout=60)
    assert ask(folder, [{"decode": ids}]) == [ordered + "\u0307" * 150_000]


def test_a_repeated_merge_has_its_later_rank(byte_document, tmp_path):
    model = {"vocab": {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4}, "merges": ["a b", "b c", "a b"]}
    change = {"model": model, "added_tokens": [], "post_processor": None}
    check_against_package(write_folder(tmp_path, byte_document, change), ["abc"])


def test_a_post_processor_may_add_eos(byte_document, tmp_path):
    steps = [byte_level(), around_text(["<s>"], ["</s>"], ids_of(byte_document))]
    change = {"post_processor": {"type": "Sequence", "processors": steps}}
    check_against_package(write_folder(tmp_path, byte_document, change), ["text"])


def test_settings_add_tokens_and_ends(byte_document, tmp_path):
    ids = ids_of(byte_document)
    late = max(ids.values()) + 3
    settings = {
        "add_bos_token": False,
        "eos_token": {"content": "</s>"},
        "added_tokens_decoder": {str(late): {"content": "<late>", "special": True}},
    }
    folder = write_folder(
        tmp_path,
        byte_document,
        tokenizer_config=settings,
        special_tokens_map={"eos_token": "<s>"},
        config={"eos_token_id": ids["<left>"]},
        generation_config={"eos_token_id": [ids["<right>"], late]},
    )
    assert encode(folder, ["<late>"], add_bos=True) == [[late]]
    tokens = [ids["</s>"], ids["<left>"], ids["<right>"], late, ids["<s>"], late - 1]
    assert ask(folder, [{"ends": token} for token in tokens]) == [1, 0, 1, 1, 0, 0]
    (folder / "generation_config.json").unlink()
    assert ask(folder, [{"ends": token} for token in tokens]) == [1, 1, 0, 0, 0, 0]


def test_extra_special_tokens_are_added_tokens(byte_document, tmp_path):
    settings = {"extra_special_tokens": ["the"], "chat_template": "{{ image_token }}"}
    settings["model_specific_special_tokens"] = {"image_token": "123"}
    folder = write_folder(tmp_path, byte_document, tokenizer_config=settings)
    ids = byte_document["model"]["vocab"]
    assert encode(folder, [" the 123"]) == [[ids["Ġ"], ids["the"], ids["Ġ"], ids["123"]]]
    assert ask(folder, [{"render": "{}"}]) == ["123"]


def assert_encodes_like(folder, document, style):
    """As tokenizer.json would with that style, by the package."""
    (folder / "expected").mkdir()
    path = write_folder(folder / "expected", document, style) / "tokenizer.json"
    reference = tokenizers.Tokenizer.from_file(str(path)).compile()
    expected = [list(reference.encode(text, add_special_tokens=False).ids) for text in TEXTS]
    assert encode(folder, TEXTS) == expected


@pytest.mark.parametrize(
    ("kind", "adds", "written", "meant"),
    [
        ("GPT2Tokenizer", True, "gpt-2", "prefix space"),
        ("GPT2TokenizerFast", False, "prefix space", "gpt-2"),
        ("PreTrainedTokenizerFast", True, "gpt-2", "gpt-2"),
        ("LlamaTokenizerFast", True, "tekken", "tekken"),
    ],
)
def test_add_prefix_space_on_bytes(kind, adds, written, meant, byte_document, tmp_path):
    settings = {"tokenizer_class": kind, "add_prefix_space": adds}
    write_folder(tmp_path, byte_document, BYTE_STYLES[written], tokenizer_config=settings)
    assert_encodes_like(tmp_path, byte_document, BYTE_STYLES[meant])


@pytest.mark.parametrize(
    ("settings", "written", "meant"),
    [
        ({"add_prefix_space": False}, "first", "never"),
        ({"add_prefix_space": True}, "never", "first"),
        ({"add_prefix_space": True, "legacy": True}, "never", "always"),
        ({"add_prefix_space": None}, "first", "first"),
    ],
)
def test_add_prefix_space_on_characters(settings, written, meant, character_document, tmp_path):
    settings = settings | {"tokenizer_class": "LlamaTokenizer"}
    write_folder(tmp_path, character_document, metaspace(written, False), tokenizer_config=settings)
    assert_encodes_like(tmp_path, character_document, metaspace(meant, False))


def bert_style(lowercase, strip_accents=None, handle_chinese_chars=True):
    letters = [*"abcdefghijklmnopqrstuvwxyzTHEÉéüÜ中文"]
    tokens = ["[UNK]", *letters, *("##" + letter for letter in letters)]
    normalizer = {"type": "BertNormalizer", "clean_text": True, "lowercase": lowercase}
    normalizer |= {"strip_accents": strip_accents, "handle_chinese_chars": handle_chinese_chars}
    model = {"type": "WordPiece", "vocab": {token: index for index, token in enumerate(tokens)}}
    model |= {"unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": model | {"max_input_chars_per_word": 100},
    }


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"do_lower_case": False, "strip_accents": None}, [False]),
        ({"strip_accents": False}, [True, False]),
        ({"do_lower_case": True, "tokenize_chinese_chars": False}, [True, None, False]),
    ],
)
def test_berts_settings_override_its_normalizer(settings, meant, tmp_path):
    write_folder(tmp_path, bert_style(True), tokenizer_config=settings)
    assert_encodes_like(tmp_path, bert_style(*meant), {})


@pytest.mark.parametrize(("model_type", "pattern"), [("mistral3", TEKKEN), ("qwen3", LLAMA3)])
def test_fix_mistral_regex(model_type, pattern, byte_document, tmp_path):
    settings = {"fix_mistral_regex": True, "added_tokens_decoder": {"131071": {"content": "<z>"}}}
    files = {"tokenizer_config": settings, "config": {"model_type": model_type}}
    write_folder(tmp_path, byte_document, on_bytes(split(LLAMA3)), **files)
    assert_encodes_like(tmp_path, byte_document, on_bytes(split(pattern)))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("(a|aa)+c|.", ("a" * 20 + "b") * 20_000),
        ("(a|aa)+c|.", ("a" * 20 + "<s>c") * 20_000),
        ("a*[bc]|.", "a" * 100_000),
        (r"a+\d", "a" * 100_000 + " 1"),
    ],
    ids=["many matches", "many pieces", "long reads", "no match"],
)
def test_a_pattern_has_one_budget_for_the_whole_text(pattern, text, byte_document, tmp_path):
    folder = write_folder(tmp_path, byte_document, on_bytes(split(pattern)))
    short, long = encode(folder, [text[:100], text])
    assert ask(folder, [{"decode": short}]) == [text[:100]]
    assert "too many steps" in long["error"]


def test_a_group_may_repeat_over_a_long_word(byte_document, tmp_path):
    folder = write_folder(tmp_path, byte_document, on_bytes(split(r"(?:\p{L}|\p{M})+|.")))
    text = "the" * 30_000
    assert ask(folder, [{"decode": encode(folder, [text])[0]}]) == [text]


def test_templates_are_found_where_transformers_keeps_them(byte_document, tmp_path):
    named = [
        {"name": "tool_use", "template": "tools"},
        {"name": "default", "template": "plain{{ eos_token }}"},
    ]
    settings = {"chat_template": named, "eos_token": "</s>"}
    folder = write_folder(tmp_path, byte_document, tokenizer_config=settings)
    questions = [{"render": "{}"}, {"render": '{"tools": []}'}]
    assert ask(folder, questions) == ["plain</s>", "tools"]
    (folder / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf{% if true %}\r\nfile{% endif %}")
    assert ask(folder, questions) == ["file", "tools"]


def test_json_may_have_a_byte_order_mark(byte_document, tmp_path):
    folder = write_folder(tmp_path, byte_document)
    expected = encode(folder, TEXTS[:5])
    text = json.dumps(byte_document, indent=1).replace("\n", "\r\n")
    (folder / "tokenizer.json").write_bytes(text.encode("utf-8-sig"))
    assert encode(folder, TEXTS[:5]) == expected


def nested_sequences(depth):
    step = {"type": "NFC"}
    for _ in range(depth):
        step = {"type": "Sequence", "normalizers": [step]}
    return step


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "3.0"}, "format version '3.0'"),
        ({"piece_normalizer": {"type": "Novel"}}, "piece normalizer 'Novel'"),
        ({"normalizer": {"type": "NFKC"}}, "normalizer 'NFKC'"),
        ({"normalizer": SPACE_MARKS | {"pattern": {"Regex": " +"}}}, "'Replace' with a regular"),
        ({"normalizer": nested_sequences(20)}, "nested more than 8 deep"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "pre-tokenizer 'Whitespace'"),
        (on_bytes(byte_level()), "after 'ByteLevel'"),
        (on_bytes(split("a", "Contiguous")), "behavior 'Contiguous'"),
        (on_bytes(split(r"[\p{L}&&[^a]]")), "'&&' in the pattern"),
        (on_bytes(split(r"\p{N}{1,3}+")), "'}+' in the pattern"),
        (on_bytes(split(r"(a+)\1")), "back reference"),
        (on_bytes(split("(")), "the pattern '(' is invalid"),
        ({"post_processor": {"type": "RobertaProcessing"}}, "'RobertaProcessing'"),
        ({"post_processor": around_text(["a", "b"], [], {"a": 1, "b": 2})}, "several tokens"),
        ({"model": {"type": "Unigram"}}, "model 'Unigram'"),
        ({"model": {"dropout": 0.1}}, "model.dropout"),
        ({"model": {"end_of_word_suffix": "</w>"}}, "model.end_of_word_suffix"),
        ({"model": {"vocab": {"a": 2**40}}}, "has id 1099511627776"),
        ({"model": {"vocab": {"a": 1e308}}}, "1e+308 where an integer"),
        ({"added_tokens": [{"id": 0.5, "content": "w"}]}, "0.5 where an integer"),
        ({"post_processor": around_text(["a"], [], {"a": 2**32})}, "adds token 4294967296"),
        ({"model": {"vocab": {"a": 0, "b": 0}}}, "both have id 0"),
        ({"model": {"vocab": {"a": "0"}}}, "must be number, but is string"),
        ({"added_tokens": [{"id": 0, "content": "w", "single_word": True}]}, "single_word"),
    ],
)
def test_what_would_change_ids_is_refused_by_name(change, message, byte_document, tmp_path):
    error = refusal(write_folder(tmp_path, byte_document, change))
    assert message in error
    assert "tokenizer.json" in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", '{"model": {', "is not valid JSON"),
        ("tokenizer.json", "version https://git-lfs.github.com/spec/v1\n", "LFS"),
        ("tokenizer_config.json", '{"eos_token": "<no>"}', "eos_token is '<no>'"),
        ("tokenizer_config.json", '{"split_special_tokens": true}', "split_special_tokens"),
        ("tokenizer_config.json", '{"fast_tokenizer_files": ["a"]}', "fast_tokenizer_files"),
        ("generation_config.json", '{"eos_token_id": [-5]}', "eos_token_id has -5"),
        ("generation_config.json", '{"eos_token_id": 1.5}', "1.5 where an integer"),
    ],
)
def test_a_damaged_file_is_named(name, content, message, byte_document, tmp_path):
    (write_folder(tmp_path, byte_document) / name).write_text(content)
    error = refusal(tmp_path)
    assert name in error
    assert message in error


def test_a_folder_may_have_no_tokenizer_but_none_is_overlooked(tmp_path):
    assert refusal(tmp_path) == "the model has no tokenizer"
    (tmp_path / "tokenizer.model").write_bytes(b"\n")
    assert "tokenizer.model but no tokenizer.json" in refusal(tmp_path)
