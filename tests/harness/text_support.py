"""What the text tests share: the probe program, seeded texts and small trained tokenizers."""

import collections
import functools
import itertools
import json
import random

from gguf.vocab import bytes_to_unicode

from . import built_test_program, need_shared, run
from .gguf_file import write_entries

ASCII_PARTS = [
    *["the", "The", "THE", "camelCase", "HTTPServer", "snake_case", "a", "I", "x"],
    *["'s", "'S", "'t", "'re", "'VE", "'m", "'ll", "'d", "'", '"'],
    *["7", "42", "123", "2024", "1234567", "3.14"],
    *[" ", " ", " ", " ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", " \n ", "\r"],
    *[".", ",", "!?", "...", "//", "/", "-", "(", ")", "[", "{", "\\", "$", "+=", "<", "|", "`"],
]
UNICODE_PARTS = [
    *["caf\u00e9", "cafe\u0301", "a\u0323\u0307", "a\u0307\u0323", "Über", "ÉTÉ", "ß", "ǅ"],
    *[
        "Привет",
        "Ελλάς",
        "中文",
        "日本語",
        "かなカナ",
        "한국어",
        "\u1112\u1161\u11ab",
        "\uac00\u11a7",
    ],
    *["हिन्दी", "العربية", "ไทยดี", "²", "½", "٣٤", "Ⅻ", "。", "！", "“", "…", "€", "\u212b"],
    *["🦙", "👩\u200d💻", "❤\ufe0f", "\u00a0", "\u3000", "\u2028", "\u0085", "\u180e", "▁"],
]
PARTS = ASCII_PARTS + UNICODE_PARTS


def seeded_texts(seed, count, parts=PARTS):
    generator = random.Random(seed)
    return ["".join(generator.choices(parts, k=generator.randrange(30))) for _ in range(count)]


def recorded_cases(name):
    """Texts, each with the ids that the model's original tokenizer gave."""
    source = need_shared(f"testdata/vocab/{name}.gguf.inp").read_bytes().decode()
    texts = source.split("\n__ggml_vocab_test__\n")[:-1]
    lines = need_shared(f"testdata/vocab/{name}.gguf.out").read_text().splitlines()
    return list(zip(texts, ([int(word) for word in line.split()] for line in lines), strict=True))


def ask(model, questions, **options):
    """The answers of text_probe about a GGUF or folder. A failure is `{"error": message}`."""
    result = run(built_test_program("text_probe"), model, stdin=json.dumps(questions), **options)
    return json.loads(result.stdout)


def refusal(model):
    """Why the model's vocabulary cannot be imported."""
    return run(built_test_program("text_probe"), model, stdin="[]", status=1).stderr


def encode(model, texts, add_bos=False, parse_special=True, **options):
    """The ids of each text, which may be a str or bytes."""
    flags = {"add_bos": add_bos, "parse_special": parse_special}
    texts = [list(text) if isinstance(text, bytes) else text for text in texts]
    return ask(model, [{"encode": text, **flags} for text in texts], **options)


def join_pairs(symbols, pairs):
    joined = []
    for symbol in symbols:
        if joined and (joined[-1], symbol) in pairs:
            joined[-1] += symbol
        else:
            joined.append(symbol)
    return joined


@functools.cache
def train_bpe(byte_level):
    """Tokens and merges. They are learned from unsplit text, so merges cross every kind of word
    boundary, and a cut in the wrong place changes the ids."""
    text = "".join(seeded_texts(0, 2500))
    if byte_level:
        alphabet = bytes_to_unicode()
        symbols, tokens = [alphabet[byte] for byte in text.encode()], list(alphabet.values())
    else:
        symbols = list(text.replace(" ", "▁"))
        tokens = sorted(set(symbols))
    merges = []
    for count in [40] * 8 + [1000] * 5:
        pairs = dict(collections.Counter(itertools.pairwise(symbols)).most_common(count))
        merges += pairs
        symbols = join_pairs(symbols, pairs)
    tokens += ["".join(pair) for pair in merges]
    return tuple(dict.fromkeys(tokens)), tuple(dict.fromkeys(merges))


def write_vocabulary_gguf(path, keys):
    """A GGUF with no tensors. A key without a dot goes under `tokenizer.ggml`."""
    named = {
        key if "." in key else f"tokenizer.ggml.{key}": value
        for key, value in keys.items()
        if value not in (None, "", [])
    }
    return write_entries(path, named)
