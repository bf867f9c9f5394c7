"""Imported models give the logits of the NumPy reference and of llama.cpp."""

import dataclasses

import numpy as np
import pytest

from harness import llama_cpp
from harness.gguf_file import copy_gguf, quantized, write_gguf
from harness.hf_folder import write_folder
from harness.importing import (
    TOKENS,
    assert_close,
    edit_config,
    edit_tensors,
    interpret,
    refusal,
    run_reference,
)
from harness.models import TINY_GEMMA3, TINY_LLAMA, Config, Llama3Rope, random_model
from harness.reference import read_model, reference_logits

CONFIGS = {
    "llama": TINY_LLAMA,
    "tied": Config(tied=True, heads=7, kv_heads=1, head_size=40),
    "linear_rope": Config(rope_factor=4.0, rope_base=500.0),
    "llama3_rope": Config(rope_llama3=Llama3Rope(8.0, 1.0, 4.0, 64)),
    "gemma3": TINY_GEMMA3,
    "gemma3_usual_pattern": dataclasses.replace(TINY_GEMMA3, layers=7, window_pattern=6),
    "gemma3_capped": dataclasses.replace(TINY_GEMMA3, logit_cap=3.0, local_rope_base=200.0),
}


@pytest.fixture
def llama(tmp_path):
    return write_gguf(tmp_path / "llama.gguf", random_model(), "F32")


@pytest.mark.parametrize("name", CONFIGS)
def test_a_gguf_and_a_folder_both_match_numpy(tmp_path, name):
    model = random_model(CONFIGS[name])
    from_gguf = interpret(write_gguf(tmp_path / "m.gguf", model, "F32"))
    from_folder = interpret(write_folder(tmp_path / "m", model, "F32"))
    assert_close(from_gguf, reference_logits(model, TOKENS))
    assert_close(from_folder, from_gguf)


@pytest.mark.parametrize("matrices", ["F16", "BF16", "Q8_0", "Q4_0"])
def test_each_weight_type_of_a_gguf(tmp_path, matrices):
    path = write_gguf(tmp_path / "m.gguf", random_model(), matrices)
    assert_close(interpret(path), reference_logits(read_model(path), TOKENS))


def test_gemma_norms_gain_their_one_after_leaving_bf16(tmp_path):
    folder = write_folder(tmp_path / "m", random_model(TINY_GEMMA3), "BF16")
    assert_close(interpret(folder), reference_logits(read_model(folder), TOKENS))


@pytest.mark.parametrize("weight_type", ["q8_0", "Q4_0"])
def test_quantize_skips_norms_and_rows_that_are_not_whole_blocks(tmp_path, weight_type):
    model = random_model(Config(hidden=200))
    narrow = {name: model.weights.pop(name) for name in list(model.weights) if "ffn_down" in name}
    expected = quantized(model, weight_type)
    model.weights |= narrow
    expected.weights |= narrow
    logits = interpret(write_folder(tmp_path / "m", model, "F32"), "--quantize", weight_type)
    assert_close(logits, reference_logits(expected, TOKENS))


def test_quantize_skips_matrices_that_are_too_small_or_large_for_the_scales(tmp_path):
    model = random_model()
    skipped = {
        f"blk.0.{name}.weight": model.weights.pop(f"blk.0.{name}.weight") * factor
        for name, factor in [("ffn_up", 2.0**-30), ("ffn_down", 2.0**30)]
    }
    expected = quantized(model, "q8_0")
    model.weights |= skipped
    expected.weights |= skipped
    logits = interpret(write_folder(tmp_path / "m", model, "F32"), "--quantize", "q8_0")
    assert_close(logits, reference_logits(expected, TOKENS))


def test_quantize_is_refused_where_it_would_do_nothing(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", random_model(), "Q8_0")
    assert "already quantized" in refusal(path, "--quantize", "q4_0")
    assert "cannot quantize to f8_e4m3" in refusal(path, "--quantize", "f8_e4m3")


@pytest.mark.parametrize(("config", "flags"), [(TINY_GEMMA3, []), (TINY_LLAMA, ["--prefix-lm"])])
def test_spans_see_each_other(tmp_path, config, flags):
    model = random_model(config)
    path = write_gguf(tmp_path / "m.gguf", model, "F32")
    # The first span is longer than Gemma's window, which cuts only its past.
    logits = interpret(path, *flags, "--span", "3:20", "--span", "20:24")
    assert_close(logits, reference_logits(model, TOKENS, [(3, 20), (20, 24)]))
    assert np.abs(logits - interpret(path, *flags))[3].max() > 0.1


def test_checkpoints_hold_the_residual_stream(tmp_path):
    model = random_model(TINY_GEMMA3)
    interpret(write_gguf(tmp_path / "m.gguf", model, "F32"), "--checkpoints", tmp_path / "points")
    points = {path.stem: np.load(path) for path in (tmp_path / "points").iterdir()}
    table = model.weights["token_embd.weight"]
    assert sorted(points) == ["blk.0", "blk.1", "token_embd"]
    assert_close(points["token_embd"], table[TOKENS] * np.sqrt(TINY_GEMMA3.width))
    for layers in (1, 2):
        stream = points[f"blk.{layers - 1}"]
        normed = stream / np.sqrt(np.mean(stream**2, axis=-1, keepdims=True))
        shorter = dataclasses.replace(model, config=dataclasses.replace(TINY_GEMMA3, layers=layers))
        logits = normed * model.weights["output_norm.weight"] @ table.T
        assert_close(logits, reference_logits(shorter, TOKENS))


def test_the_context_may_be_longer_than_the_models(tmp_path):
    model = random_model(Config(context=16))
    path = write_gguf(tmp_path / "m.gguf", model, "F32")
    assert "context length of 16" in refusal(path)
    assert_close(interpret(path, "-c", 64), reference_logits(model, TOKENS))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-c", 0], "(-c) is 0"),
        (["--span", "1:3"], "--prefix-lm"),
        (["--prefix-lm", "--span", "30:41"], "outside the 40 tokens"),
        (["--prefix-lm", "--span", "5:9", "--span", "1:6"], "overlaps"),
        (["--tokens", 320], "outside the vocabulary of 320"),
        (["--cache-type-k", "q3"], "'q3' is not a cache format"),
    ],
)
def test_a_wrong_request_is_refused(llama, flags, cause):
    assert cause in refusal(llama, *flags)


def test_a_block_cache_format_needs_whole_blocks_in_a_head(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", random_model(Config(head_size=40)))
    assert "q5_1 has blocks of 32" in refusal(path, "--cache-type-v", "Q5_1")


def assert_matches_llama_cpp(path):
    # llama.cpp has an f16 cache, and takes GELU from an f16 table.
    expected = llama_cpp.logits(path, TOKENS, round_activations=False)
    assert_close(interpret(path), expected, tolerance=0.01)


def test_partial_rope_matches_llama_cpp(tmp_path):
    whole = write_gguf(tmp_path / "whole.gguf", random_model(TINY_GEMMA3), "F32")
    keys = {"gemma3.rope.dimension_count": 12}
    assert_matches_llama_cpp(copy_gguf(whole, tmp_path / "m.gguf", keys))


def test_gemma_with_62_layers_has_the_score_scale_of_27b(tmp_path):
    config = dataclasses.replace(TINY_GEMMA3, layers=62, width=32, hidden=32, window_pattern=6)
    model = random_model(config)
    for name in model.weights:
        # Small steps keep so deep a stack from amplifying rounding errors.
        if ".post_" in name:
            model.weights[name] *= 0.05
    assert_matches_llama_cpp(write_gguf(tmp_path / "m.gguf", model, "F32"))


def test_biases_match_llama_cpp_from_both_formats(llama, tmp_path):
    random = np.random.default_rng(4)
    modules = {
        "attn_q": ("self_attn.q_proj", 128),
        "attn_k": ("self_attn.k_proj", 64),
        "attn_v": ("self_attn.v_proj", 64),
        "attn_output": ("self_attn.o_proj", 128),
        "ffn_gate": ("mlp.gate_proj", 192),
        "ffn_up": ("mlp.up_proj", 192),
        "ffn_down": ("mlp.down_proj", 128),
    }
    in_gguf, in_folder = {}, {}
    for module, (folder_module, size) in modules.items():
        bias = random.standard_normal(size, np.float32)
        in_folder[f"model.layers.0.{folder_module}.bias"] = bias
        if module in ("attn_q", "attn_k"):
            bias = bias.reshape(-1, 2, 16).swapaxes(1, 2).ravel()
        in_gguf[f"blk.0.{module}.bias"] = bias

    path = copy_gguf(llama, tmp_path / "m.gguf", tensors=in_gguf)
    folder = edit_tensors(write_folder(tmp_path / "m", random_model(), "F32"), in_folder)
    edit_config(folder, attention_bias=True, mlp_bias=True)
    assert_matches_llama_cpp(path)
    assert_close(interpret(folder), interpret(path))


def test_the_demo_model_matches_numpy(demo_folder, tmp_path):
    tokens = [1, 4093, 198, 1780, 314, 260, 3575, 282, 4649, 47, 2, 198]
    run_reference(demo_folder, tokens=tokens, logits=tmp_path / "logits.npy")
    expected = reference_logits(read_model(demo_folder), tokens)
    assert_close(np.load(tmp_path / "logits.npy"), expected, tolerance=1e-4)
