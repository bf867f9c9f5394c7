"""Absurd counts, sizes and nesting in any input are refused, within 1 GiB and with no hang.

Each table maps a case's name to a part of its message and to a function that makes its input.
"""

import json
import os
import shutil
import struct
import sys

import pytest

from harness import program, run
from harness.artifact_file import PREAMBLE, ArtifactFile, checksum
from harness.models import TINY_LLAMA
from harness.plain_graphs import PlainGraph, parse
from harness.text_support import write_vocabulary_gguf

MIB, GIB = 2**20, 2**30

# A child's peak memory starts from its parent's, so a small process stands between. Its limits
# only end a hang, and keep a failure from taking the machine with it.
MEASURE = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024)
"""


def assert_refused(message, *arguments):
    result = run(sys.executable, "-S", "-c", MEASURE, program("ingot"), *arguments)
    status, peak_bytes = map(int, result.stdout.split()[-2:])
    assert status == 1, result.stderr[:1000]
    assert message in result.stderr[:1000]
    assert peak_bytes < GIB


def assert_not_compiled(message, model):
    assert_refused(message, "compile", model, "--target", "gfx1100", "-o", f"{model}.ingot")


def cases(table):
    return pytest.mark.parametrize(("message", "make"), table.values(), ids=list(table))


def write(path, contents):
    """An integer among `contents` stands for that many zeros, which take no room on the disk."""
    with open(path, "wb") as file:
        for part in contents if isinstance(contents, list) else [contents]:
            if isinstance(part, int):
                file.truncate(file.seek(part, os.SEEK_CUR))
            else:
                file.write(part.encode() if isinstance(part, str) else part)
    return path


def sized(data):
    return struct.pack("<Q", len(data)) + data


def gguf(*contents, tensors=0, keys=0):
    return [b"GGUF" + struct.pack("<IQQ", 3, tensors, keys), *contents]


def byte_arrays(count, length):
    starts = [sized(b"%d" % key) + struct.pack("<IIQ", 9, 0, length) for key in range(count)]
    return gguf(*(part for start in starts for part in (start, length)), keys=count)


GGUF = {
    "tensors": ("claims 1000000 tensors", lambda: gguf(GIB, tensors=10**6)),
    "many arrays": ("its arrays have", lambda: byte_arrays(100, 4 * MIB)),
    "empty strings": (
        "claims 16000000 items",
        lambda: gguf(sized(b"k"), struct.pack("<IIQ", 9, 8, 16 * 10**6), GIB, keys=1),
    ),
    "long string": (
        "the key 'k' makes its header larger",
        lambda: gguf(sized(b"k"), struct.pack("<IQ", 8, 2 * GIB), 2 * GIB, keys=1),
    ),
}


@cases(GGUF)
def test_gguf(message, make, tmp_path):
    assert_refused(message, "tokenize", write(tmp_path / "m.gguf", make()), "-p", "a")


GGUF_VOCABULARIES = {
    "runs of line feeds": (
        "4096 tokens are runs of line feeds",
        lambda: {"model": "gemma4", "tokens": ["\n" * (n + 1) for n in range(4096)]},
    ),
    "templates": (
        "more chat templates",
        lambda: {f"tokenizer.chat_template.{n}": "a" for n in range(50_000)},
    ),
    "parts": ("is part 1 of 4000000000", lambda: {"split.count": 4 * 10**9}),
}


@cases(GGUF_VOCABULARIES)
def test_gguf_vocabulary(message, make, tmp_path):
    keys = {"model": "llama", "tokens": ["a"], "merges": ["a a"]} | make()
    assert_refused(message, "tokenize", write_vocabulary_gguf(tmp_path / "m.gguf", keys), "-p", "a")


def many_values():
    return b'{"a":[' + b"{}," * (15 * MIB) + b"0]}"


def overlapping_tensors():
    entry = {"dtype": "F32", "shape": [MIB], "data_offsets": [0, 4 * MIB]}
    names = (f"model.layers.{layer}.self_attn.q_proj.bias" for layer in range(1000))
    return [sized(json.dumps(dict.fromkeys(names, entry)).encode()), 4 * MIB]


def empty_tensor(shape):
    entry = {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}
    return sized(json.dumps({"w": entry}).encode())


SAFETENSORS = {
    "header size": ("the limit is 100000000", lambda: [struct.pack("<Q", 2 * GIB), b"{", 2 * GIB]),
    "nesting": ("nested deeper than the limit", lambda: sized(b'{"a":' + b"[" * MIB)),
    "values": ("more values than the limit", lambda: sized(many_values())),
    "empty rows": ("impossible shape", lambda: empty_tensor([2**50, 0])),
    "no rows": ("impossible shape", lambda: empty_tensor([0, 2**50])),
    "overlaps": ("its tensors overlap", overlapping_tensors),
}


@pytest.fixture
def folder(store, tmp_path):
    return shutil.copytree(store.folder(TINY_LLAMA, tokenizer=True), tmp_path / "model")


@cases(SAFETENSORS)
def test_safetensors(message, make, folder):
    write(folder / "model.safetensors", make())
    assert_not_compiled(message, folder)


CONFIGS = {
    "layers": ("'num_hidden_layers' is 1000000000", lambda: {"num_hidden_layers": 10**9}),
    "width": ("'hidden_size' is 4611686018427387904", lambda: {"hidden_size": 2**62}),
    "largest sizes": (
        "are too wide",
        lambda: {"num_hidden_layers": 4096, "num_attention_heads": 2**24, "head_dim": 2**24},
    ),
    "long keys": (
        "more values than the limit",
        lambda: {"k" * 500: dict.fromkeys(range(500_000), 0)},
    ),
}


@cases(CONFIGS)
def test_config(message, make, folder):
    path = folder / "config.json"
    write(path, json.dumps(json.loads(path.read_bytes()) | make()))
    assert_not_compiled(message, folder)


def tokenizer(**parts):
    return {"tokenizer.json": json.dumps({"model": {"type": "BPE", "vocab": {"a": 0}}, **parts})}


def replacements(count):
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 16}
    return tokenizer(normalizer={"type": "Sequence", "normalizers": [step] * count})


def added_tokens(count, length):
    tokens = [{"id": n + 1, "content": f"{n:<{length}}", "special": True} for n in range(count)]
    return tokenizer(added_tokens=tokens)


def special_tokens(count):
    settings = {f"{n:06}_token": "a" for n in range(count)}
    return tokenizer() | {"tokenizer_config.json": json.dumps(settings)}


TOKENIZERS = {
    "values": ("more values than the limit", lambda: {"tokenizer.json": many_values()}),
    "steps": ("10000 text steps", lambda: replacements(10_000)),
    "growth": ("times as long", lambda: replacements(32)),
    "added tokens": ("its added tokens have more than", lambda: added_tokens(3000, 4000)),
    "special tokens": ("or special tokens than the limit", lambda: special_tokens(100_000)),
    "template file": (
        "chat_template.jinja has 2147483648 bytes",
        lambda: tokenizer() | {"chat_template.jinja": 2 * GIB},
    ),
}


@cases(TOKENIZERS)
def test_tokenizer(message, make, tmp_path):
    for name, contents in make().items():
        write(tmp_path / name, contents)
    assert_refused(message, "tokenize", tmp_path, "-p", "a")


def forever(body, before=""):
    loops = "{% for _ in r %}" * 2 + body + "{% endfor %}" * 2
    return "{% set r = range(99999) %}{% set ns = namespace() %}" + before + loops


def keeping(value):
    return forever(f"{{% set ns.all = namespace(earlier=ns.all, kept={value}) %}}")


STEPS = "more than the limit of 10000000 steps"
TEMPLATES = {
    "kept dicts": (STEPS, lambda: keeping("[" + "{}," * 1000 + "]")),
    "kept characters": (STEPS, lambda: keeping("('a' * 9999) | list")),
    "printed floats": (STEPS, lambda: forever("{% set _ = [[0.1] * 9999] | join %}")),
    "long path": (STEPS, lambda: "{{ ([[1]] * 99999) | map(attribute='0' * 10**6) | list }}"),
    "long name": ("a name has 400000 bytes", lambda: forever(f"{{% macro {'m' * 400_000}() %}}")),
    "passed keywords": (
        STEPS,
        lambda: "{{ ([[]] * 99999) | map('select', 'odd'" + ", k=1" * 9999 + ") | list }}",
    ),
}


@pytest.fixture(scope="module")
def artifact(store):
    return store.compile(store.gguf(TINY_LLAMA, tokenizer=True)).path


@cases(TEMPLATES)
def test_chat_template(message, make, artifact, tmp_path):
    file = ArtifactFile(artifact)
    file.header["vocabulary"]["chat_templates"] = [{"name": "default", "text": make()}]
    path = file.write(tmp_path / "m.ingot")
    assert_refused(message, "run", path, "--device", "sim", "--chat", "-p", "a")


def with_header(header, size=None):
    size = size or len(header)
    preamble = PREAMBLE.pack(b"INGOT\r\n\x1a", 1, 0, 256, size, checksum(header))
    return [(preamble + struct.pack("<Q", checksum(preamble))).ljust(256, b"\0"), header]


def shared_settings(count, length):
    """A header whose `count` settings are all one table, with a name of `length` bytes."""
    # A table starts with the distance back to its vtable, which has each field's place.
    header = struct.pack("<I6HiI", 16, 10, 8, 0, 0, 4, 0, 12, 4)
    settings = struct.pack(f"<{count + 1}I", count, *range(4 * count + 8, 8, -4))
    setting = struct.pack("<4HiII", 6, 8, 4, 0, 8, 4, length) + b"n" * length + bytes(4)
    return with_header(header + settings + setting)


ARTIFACTS = {
    "header size": (
        "its header has 2000000000 bytes",
        lambda: [*with_header(b"", 2 * 10**9), 2 * 10**9],
    ),
    "shared tables": ("uses the same bytes many times", lambda: shared_settings(10_000, MIB)),
}


@cases(ARTIFACTS)
def test_artifact(message, make, tmp_path):
    assert_refused(message, "inspect", write(tmp_path / "m.ingot", make()))


@pytest.mark.parametrize(
    ("message", "sizes"),
    [
        ("recurrent state is 1152921504606846976", {"state_bytes": 2**60}),
        ("logits are too small", {"logit_count": 2**31 - 1}),
    ],
)
def test_decoder_sizes(message, sizes, artifact, tmp_path):
    file = ArtifactFile(artifact)
    file.header["decoder"] |= sizes
    path = file.write(tmp_path / "m.ingot")
    assert_refused(message, "run", path, "--device", "sim", "-p", "a", "-n", 200)


@pytest.mark.parametrize(
    ("message", "name", "size"),
    [
        ("memory", "pool.0", 2**32),
        ("'pool.0' takes 4294967297 bytes", "pool.0", 2**32 + 1),
        ("'pool.0' would take -1 bytes", "pool.0", -1),
        ("bytes of 'page_table.0'", "page_table.0", 2**20),
    ],
)
def test_sizes_of_the_cache(message, name, size, artifact, tmp_path):
    file = ArtifactFile(artifact)
    inputs = file.target["ranks"][0]["entry_points"][0]["inputs"]
    (terms,) = [buffer["bytes"]["terms"] for buffer in inputs if buffer["name"] == name]
    (factor,) = [term for term in terms if term["op"] == "Constant"]
    factor["value"] = size
    path = file.write(tmp_path / "m.ingot")
    assert_refused(message, "run", path, "--device", "sim", "-p", "a", "-n", 200)


def field(number, contents):
    """A length-delimited field of protobuf, with a length of five bytes."""
    length = [len(contents) >> shift & 0x7F | (shift < 28) << 7 for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *length]) + contents


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def graph(body, inputs="float[1] x"):
    return parse(f"g ({inputs}) => (y) {{ {body} }}").SerializeToString()


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


def doubled(times):
    steps = [f"c{n + 1} = Concat<axis = 0>(c{n}, c{n}) " for n in range(times)]
    return graph(ints("c0", 1, 2) + "".join(steps) + f"y = Neg(c{times})")


ONNX = {
    "file size": ("protobuf's limit of 2 GiB", lambda: 3 * GIB),
    "empty nodes": ("more fields than the limit", lambda: field(7, b"\x0a\0" * 10**7)),
    "nesting": ("is not an ONNX model", lambda: nested_graphs(5000)),
    "axes": ("more axes than the limit", lambda: graph("y = Neg(x)", f"float{[1] * 9999} x")),
    "long axis": ("an axis longer than", lambda: graph("y = Neg(x)", f"float[{2**62}] x")),
    "filled constant": (
        "is impossible",
        lambda: graph(ints("s", 2**40, 2**40) + "y = ConstantOfShape(s)"),
    ),
    "tiles": ("is impossible", lambda: graph(ints("s", 2**50) + "y = Tile(x, s)")),
    "doubled constant": ("is impossible", lambda: doubled(60)),
}


@cases(ONNX)
def test_onnx(message, make, tmp_path):
    assert_not_compiled(message, write(tmp_path / "m.onnx", make()))


MODULES = {
    "file size": ("at most 64 MiB", lambda: ["#a = ", 2 * GIB]),
    "axes": ("a word or a number", lambda: "!t = tensor<?" + "x1" * MIB + "xf32>"),
    "long number": ("a number may have at most", lambda: "#a = " + "7" * MIB),
    "wide integers": (
        "an integer type may have at most 64 bits",
        lambda: "#a = [" + ",".join(f"{n} : i16777215" for n in range(2000)) + "]",
    ),
    "results": ("results", lambda: '%a:2000000000 = "llm.cache"() : () -> ()'),
    "weight size": ("weight", lambda: f"!w = !llm.weight<f32, {2**62}x{2**62}>"),
}


@cases(MODULES)
def test_mlir(message, make, tmp_path):
    assert_not_compiled(message, write(tmp_path / "m.mlir", make()))


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


ARRAYS = {
    "header size": ("its header is damaged", lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff{}"),
    "header of zeros": (
        "its header is damaged",
        lambda: [b"\x93NUMPY\2\0" + struct.pack("<I", 2 * GIB), 2 * GIB],
    ),
    "axes": ("its header is damaged", lambda: npy("1," * 9999)),
    "missing data": ("needs 4398046511104", lambda: npy(f"{MIB}, {MIB}")),
    "overflow": ("its shape is impossible", lambda: npy(f"{2**62}, {2**62}")),
    "long empty axis": ("but the graph takes [m, n]", lambda: npy(f"0, {2**62}")),
}


@pytest.fixture(scope="module")
def negation(tmp_path_factory):
    model = parse("g (float[m, n] x) => (y) { y = Neg(x) }")
    return PlainGraph(model, tmp_path_factory.mktemp("negation")).path


@cases(ARRAYS)
def test_npy(message, make, negation, tmp_path):
    flags = ["--input", f"x={write(tmp_path / 'x.npy', make())}", "--output-dir", tmp_path]
    assert_refused(message, "run", negation, "--device", "sim", *flags)
