"""Shapes and values at which other engines have gone wrong."""

from dataclasses import replace

import numpy as np
import pytest

from harness import ingot
from harness.accuracy import BOUNDS, assert_accurate
from harness.cases import cases
from harness.checks import assert_matches_reference
from harness.gguf_file import write_gguf
from harness.models import TINY_GEMMA3, TINY_LLAMA, random_model, random_tokens
from harness.reference import read_model, reference_logits

NARROW = replace(TINY_LLAMA, layers=1, width=32, heads=1, kv_heads=1, hidden=32, vocabulary=32)


def model_that_ends_on_the_last_token(config, prompt):
    """A model whose best continuation of `prompt` is the last token of its vocabulary."""
    model = random_model(config)
    best = reference_logits(model, prompt)[-1].argmax()
    output = model.weights["output.weight"]
    output[-1] = 1.25 * output[best]
    return model


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize("width", [33, 65, 96])
def test_widths_that_do_not_fill_a_wave(store, tmp_path, width, target):
    config = replace(NARROW, width=width, hidden=width, vocabulary=width)
    # The prompt's length is the width of the last softmax.
    prompt = random_tokens(config, width)
    path = write_gguf(tmp_path / "model.gguf", model_that_ends_on_the_last_token(config, prompt))
    artifact = store.compile(path, target=target)
    reference = reference_logits(read_model(path), prompt)
    for ubatch in [1, 512]:
        assert_accurate(artifact.logits(prompt, "-ub", ubatch), reference, BOUNDS["f16"])
    assert artifact.greedy_tokens(prompt, 1) == [width - 1]


def model_with_a_massive_channel():
    """Each of two layers adds about 40000 to channel 0 of the residual stream."""
    model = random_model(TINY_LLAMA)
    weights = model.weights
    width = TINY_LLAMA.width
    weights["token_embd.weight"][:, 0] = 300

    def lift_the_other_channels(norm, massive):
        # Half their usual size: the massive channel already gives a row its usual length.
        weights[f"{norm}.weight"] *= 0.5 * massive / np.sqrt(width)
        weights[f"{norm}.weight"][0] = 1

    for layer, massive in enumerate([300, 40300]):
        lift_the_other_channels(f"blk.{layer}.attn_norm", massive)
        lift_the_other_channels(f"blk.{layer}.ffn_norm", massive)
        # The normalized channel is near sqrt(width), so hidden unit 0 comes out near the width.
        for name in ["ffn_gate", "ffn_up"]:
            weights[f"blk.{layer}.{name}.weight"][0] = np.eye(width)[0]
        weights[f"blk.{layer}.ffn_down.weight"][:, 0] = np.eye(width)[0] * 40000 / width
    lift_the_other_channels("output_norm", 80300)
    return model


@pytest.mark.parametrize("target", cases(["gfx1100", "gfx908"], quick=["gfx1100"]))
def test_the_residual_stream_may_pass_the_range_of_f16(store, tmp_path, target):
    path = write_gguf(tmp_path / "model.gguf", model_with_a_massive_channel())
    assert_matches_reference(store.compile(path, target=target), read_model(path), "f16")


# The first is scaled down and the second up, which leaves the model's function as it was.
TRADES = {
    "values": ("attn_v", "attn_output"),
    "keys": ("attn_k", "attn_q"),
    "queries": ("attn_q", "attn_k"),
    "hidden": ("ffn_up", "ffn_down"),
}


@pytest.mark.parametrize(
    ("trades", "exponent", "target"),
    cases(
        [
            (trades, exponent, target)
            for trades in ["values keys hidden", "queries"]
            for exponent in [7, 11, 24]
            for target in ["gfx90a", "gfx1100"]
        ],
        quick=[("values keys hidden", 11, "gfx90a"), ("queries", 24, "gfx1100")],
    ),
)
def test_small_weights_are_not_lost(store, tmp_path, trades, exponent, target):
    model = random_model(TINY_LLAMA)
    for small, large in map(TRADES.get, trades.split()):
        model.weights[f"blk.0.{small}.weight"] *= 2.0**-exponent
        model.weights[f"blk.0.{large}.weight"] *= 2.0**exponent
    path = write_gguf(tmp_path / "model.gguf", model, "BF16")
    assert_matches_reference(store.compile(path, target=target), read_model(path), "f16")


@pytest.mark.parametrize("temperature", [0, 0.8])
def test_a_logit_that_is_not_finite_ends_the_request(store, tmp_path, temperature):
    model = random_model(NARROW)
    model.weights["output.weight"][17, 3] = np.nan
    artifact = store.compile(write_gguf(tmp_path / "model.gguf", model))
    result = artifact.run([1, 2, 3], "-n", 4, "--temp", temperature, status=1)
    assert "finite" in result.stderr
    assert result.stdout.strip() == ""


@pytest.mark.parametrize("rows", cases([65535, 65536, 65537], quick=[65537]))
def test_more_rows_in_a_step_than_a_grid_has_in_y(store, tmp_path, rows):
    # With one windowed layer a row depends on the few before it, which keeps the reference small.
    config = replace(
        TINY_GEMMA3, layers=1, width=32, heads=1, head_size=32, hidden=32, context=1 << 17
    )
    path = store.gguf(config, tokenizer=True)
    # A command-line argument cannot hold so many ids. Each of these characters is one token.
    characters = np.random.default_rng(0).choice(list("0123456789+-*/<=>"), rows)
    ids = random_model(config, tokenizer=True).vocabulary.ids()
    tokens = [ids[character] for character in characters]
    (tmp_path / "prompt.txt").write_text("".join(characters))

    files = ["-f", tmp_path / "prompt.txt", "--logits", tmp_path / "logits.npy"]
    ingot("run", store.compile(path).path, "--device", "sim", "-n", 0, "-ub", rows, *files)
    logits = np.load(tmp_path / "logits.npy")
    assert len(logits) == rows

    model = read_model(path)
    piece = 256
    reference = []
    for begin in range(0, rows, piece):
        start = max(0, begin - config.window)
        with_history = reference_logits(model, tokens[start : begin + piece], start=start)
        reference.append(with_history[begin - start :])
    assert_accurate(logits, np.concatenate(reference), BOUNDS["f16"])


@pytest.mark.parametrize("target", cases(["gfx1100", "gfx90a"], quick=["gfx1100"]))
def test_a_vocabulary_of_152064(store, tmp_path, target):
    config = replace(NARROW, vocabulary=152064)
    prompt = [0, 65535, 65536, 131072, 152063]
    path = write_gguf(tmp_path / "model.gguf", model_that_ends_on_the_last_token(config, prompt))
    artifact = store.compile(path, target=target)
    reference = reference_logits(read_model(path), prompt)
    assert_accurate(artifact.logits(prompt, "-ub", 4), reference, BOUNDS["f16"])
    assert artifact.greedy_tokens(prompt, 1) == [152063]
