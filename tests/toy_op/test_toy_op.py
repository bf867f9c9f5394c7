"""A stateful op that is written in this folder alone gets all that the product's own ops get."""

import functools
import re
from pathlib import Path

import gguf
import numpy as np
import pytest

from harness import ROOT, built_test_program, ingot, ingot_error, run
from harness.accuracy import BOUNDS, assert_accurate
from harness.artifact import Artifact
from harness.decoder_text import DecoderText
from harness.steps import run_steps

FOLDER = Path(__file__).resolve().parent
VOCABULARY, WIDTH, HIDDEN, LAYERS = 128, 64, 160, 2
TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=21).tolist()


def random_weights():
    random = np.random.default_rng(1)
    weights = {"table": random.normal(size=(VOCABULARY, WIDTH)) / 2}
    for layer in range(LAYERS):
        weights[f"up{layer}"] = random.normal(size=(HIDDEN, WIDTH)) / np.sqrt(WIDTH)
        weights[f"decay{layer}"] = random.uniform(0.5, 1, HIDDEN)
        weights[f"down{layer}"] = random.normal(size=(WIDTH, HIDDEN)) / np.sqrt(HIDDEN) / 2
    return {name: values.astype(np.float32) for name, values in weights.items()}


WEIGHTS = random_weights()


def expected(tokens):
    x = WEIGHTS["table"][tokens].astype(np.float64)
    for layer in range(LAYERS):
        sums = x @ WEIGHTS[f"up{layer}"].T
        for row in range(1, len(sums)):
            sums[row] += WEIGHTS[f"decay{layer}"] * sums[row - 1]
        x = x + sums @ WEIGHTS[f"down{layer}"].T
    return x


def running_sum(x, decay):
    return f"toy.running_sum {x}, {decay}, %batch : {x.type}, {decay.type}"


def unfinished(x, _):
    return f'"toy.unfinished"({x}) : ({x.type}) -> {x.type}'


def decoder(store, mixer=running_sum):
    """The arguments that name a model whose layers are x + down(mixer(up(x)))."""
    text = DecoderText(context=64)
    weights = {name: text.weight(name, *values.shape) for name, values in WEIGHTS.items()}
    x = text.embedding(weights["table"])
    for layer in range(LAYERS):
        up = text.linear(x, weights[f"up{layer}"])
        mixed = text.keeping_type(mixer(up, weights[f"decay{layer}"]), up)
        x = text.combine("addf", x, text.linear(mixed, weights[f"down{layer}"]))
    stored = {name: (values, gguf.GGMLQuantizationType.F32) for name, values in WEIGHTS.items()}
    return store.module(text.finish(x), stored)


def toy_compile(*arguments, **options):
    return run(built_test_program("toy-compile"), *arguments, "--target", "gfx1100", **options)


@pytest.fixture(scope="module")
def compiled(store, tmp_path_factory):
    @functools.cache
    def with_flags(*flags):
        path = tmp_path_factory.mktemp("toy") / "model.ingot"
        toy_compile(*decoder(store), "--self-test", *flags, "-o", path)
        return Artifact(path)

    return with_flags


def test_it_takes_at_most_ten_files_and_none_of_the_product():
    files = sorted(path.name for path in FOLDER.iterdir() if path.is_file())
    print(*files, sep="\n")
    assert len(files) <= 10, files
    names = re.compile(rb"\btoy[.:_]|running_?sum|scan_?sequence", re.IGNORECASE)
    product = ["artifact", "cmake", "codegen", "compiler", "dialects", "runtime", "support"]
    paths = [path for folder in product for path in (ROOT / folder).rglob("*") if path.is_file()]
    assert paths
    assert [path for path in paths if names.search(path.read_bytes())] == []


@pytest.mark.parametrize("chunk", [1, 5, len(TOKENS)])
def test_chunks_and_decode_match_numpy(compiled, chunk):
    assert_accurate(compiled().logits(TOKENS, "-ub", chunk), expected(TOKENS), BOUNDS["f16"])


def test_sequences_keep_their_own_state(compiled):
    """The last one takes over a used slot, and three rows of decode need padding."""
    first, second, third = TOKENS[:6], TOKENS[6:11], TOKENS[11:12]
    steps = [
        [(0, 0, first[:5]), (1, 0, TOKENS), (2, 0, second[:4])],
        [(2, 4, second[4:]), (1, 0, third), (0, 5, first[5:])],
    ]
    variant, logits = run_steps(compiled(), steps)[-1]
    assert variant == "decode_batch"
    last_rows = np.stack([expected(tokens)[-1] for tokens in [second, third, first]])
    assert_accurate(logits, last_rows, BOUNDS["f16"])


def test_the_interpreter_agrees_with_the_kernels(compiled):
    ingot("verify", compiled().path, "--device", "sim")


@pytest.mark.parametrize("split", [("--tensor-parallel", 2), ("--layer-split", "1,1")])
def test_it_splits_across_gpus(compiled, split):
    assert_accurate(compiled(*split).logits(TOKENS, "-ub", 10), expected(TOKENS), BOUNDS["f16"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "'toy.unfinished' op has no lowering to kernels"),
        (["--tensor-parallel", 2], "--tensor-parallel cannot split 'toy.unfinished'"),
    ],
)
def test_an_op_that_lacks_an_interface_is_refused_by_name(store, tmp_path, flags, cause):
    result = toy_compile(*decoder(store, unfinished), *flags, "-o", tmp_path / "m.ingot", status=1)
    assert cause in result.stderr


def test_a_cache_is_refused_to_all_but_attention(store, tmp_path):
    """The op would read rotated values."""
    text = DecoderText(context=64)
    x = text.lookup("table", VOCABULARY, WIDTH)
    heads = text.reshape(x, 1, WIDTH)
    cache = text.cache(heads, heads, v="q8_0")
    read = text.keeping_type(f'"toy.unfinished"({cache}) : ({cache.type}) -> {x.type}', x)
    stored = {"table": (WEIGHTS["table"], gguf.GGMLQuantizationType.F32)}
    model = store.module(text.finish(read), stored)
    result = toy_compile(*model, "-o", tmp_path / "m.ingot", status=1)
    assert "'toy.unfinished' op cannot read a cache" in result.stderr


def test_the_product_does_not_know_it(store, tmp_path):
    flags = ["--target", "gfx1100", "-o", tmp_path / "m.ingot"]
    assert "toy.running_sum" in ingot_error("compile", *decoder(store), *flags)
