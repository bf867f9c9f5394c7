"""A tiny random GGUF of each dense architecture gives llama.cpp's logits."""

import re
from itertools import cycle

import numpy as np
import pytest

from harness import families, ingot
from harness.accuracy import BOUNDS, Error, assert_accurate, measure
from harness.blueprint import fixed
from harness.cases import cases
from harness.checks import SHUFFLED_PAGES, assert_no_scratch, steps_of
from harness.families import Sizes
from harness.gguf_file import write_gguf
from harness.once import make_once
from harness.tiny_models import (
    AS_WIDE_AS_ITS_HEADS,
    MODELS,
    TOKENS,
    YARN,
    exact_llama_cpp_logits,
    for_llama_cpp,
    interpreted_logits,
)

TARGETS = ["gfx1100", "gfx942"]
# tests/end_to_end runs llama and gemma3 on every target, and the experts' tests the large gemma4.
IN_EVERY_RUN = ["qwen2-yarn", "qwen3", "gemma2", "gemma4-small", "command-r-plus", "gpt2"]


def interpreter_bound(blueprint):
    """Far below the table's bounds. llama.cpp takes GELU from an f16 table."""
    has_gelu = blueprint.architecture.startswith(("gemma", "gpt2"))
    return Error(0.005, 3e-6) if has_gelu else Error(1e-4, 1e-8)


def stored(store, name, matrices="F16"):
    """The model's file, and llama.cpp's logits for it."""

    def write(label, blueprint):
        path = store.root / f"tiny-{label}-{matrices}.gguf"
        return make_once(path, lambda new: write_gguf(new, blueprint, matrices))

    path = write(name, MODELS[name])
    for_peer = for_llama_cpp(MODELS[name])
    peer_path = path if for_peer is MODELS[name] else write(f"{name}-deep", for_peer)
    return path, exact_llama_cpp_logits(peer_path)


def assert_both_phases(artifact, expected, bound, device):
    # The steps are a long one and a short one; then single tokens, until the window has moved.
    prefill = artifact.logits(TOKENS, "-ub", 66, *SHUFFLED_PAGES, device=device)
    assert_accurate(prefill, expected, bound)
    assert_accurate(artifact.logits(TOKENS[:10], "-ub", 1, device=device), expected[:10], bound)


@pytest.mark.parametrize("name", MODELS)
def test_the_interpreter_matches_llama_cpp(store, name):
    path, expected = stored(store, name)
    assert_accurate(interpreted_logits(path), expected, interpreter_bound(MODELS[name]))


@pytest.mark.parametrize("name", cases(MODELS, quick=IN_EVERY_RUN))
def test_kernels_match_llama_cpp_on_rdna_and_cdna(store, name):
    path, expected = stored(store, name)
    artifact = store.compile(path, target=",".join(TARGETS))
    assert_no_scratch(artifact)
    for target in TARGETS:
        assert_both_phases(artifact, expected, BOUNDS["f16"], f"sim:{target}")


@pytest.mark.sweep
@pytest.mark.parametrize("name", MODELS)
def test_kernels_match_llama_cpp_on_hopper(store, name):
    path, expected = stored(store, name)
    assert_both_phases(store.compile(path, target="sm_90"), expected, BOUNDS["f16"], "sim")


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "target"), [*zip(MODELS, cycle(["gfx1201", "gfx908"])), *zip(MODELS, cycle(["sm_90"]))]
)
def test_int8_kernels_match_llama_cpp(store, name, target):
    path, expected = stored(store, name, "Q8_0")
    assert_both_phases(store.compile(path, target=target), expected, BOUNDS["int8"], "sim")


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["gemma4-small", "command-r-plus", "gpt2"])
def test_a_self_test_passes_with_a_quantized_cache(store, name):
    path, _ = stored(store, name)
    artifact = store.compile(path, "--self-test", "-ctk", "q8_0", "-ctv", "q8_0")
    ingot("verify", artifact.path, "--device", "sim")


@pytest.mark.parametrize(
    ("name", "in_each_layer", "outside_layers"),
    [
        ("qwen2-yarn", 6, 2),
        ("gpt2", 6, 1),
        ("command-r-plus", 5, 2),
        # Norms after a projection ride in the next one's prologue, all but the last.
        ("gemma2", 6, 2),
        ("gemma4-small", 8, 5),
    ],
)
def test_launches_in_decode(store, name, in_each_layer, outside_layers):
    artifact = store.compile(stored(store, name)[0], target=",".join(TARGETS))
    step = steps_of(artifact.stats(TOKENS[:2], 2, device="sim:gfx1100"), "decode")[0]
    kernels = [launch["kernel"] for launch in step["launches"]]
    kernels = [kernel for kernel in kernels if not re.search("scan_logits|pick_token", kernel)]
    layers = MODELS[name].keys["block_count"]
    assert len(kernels) <= layers * in_each_layer + outside_layers, kernels


VARIANTS = {
    "linear rope": families.llama(Sizes()).changed({"rope.scaling.factor": 4.0}),
    "yarn over the whole context": MODELS["qwen2-yarn"].changed(
        {"rope.scaling.original_context_length": None}
    ),
    "yarn with an amplitude": MODELS["qwen2-yarn"].changed({"rope.scaling.attn_factor": 0.8}),
    "yarn on part of each head": MODELS["gemma3"].changed(YARN | {"rope.dimension_count": 16}),
    "yarn beside stored divisors": MODELS["llama3.1"].changed(YARN),
    "yarn in global layers alone": MODELS["gemma3"].changed(YARN),
    "gemma2 scales every layer's rope": MODELS["gemma2"].changed({"rope.scaling.factor": 4.0}),
    "gemma2 without its keys": MODELS["gemma2"].changed(
        dict.fromkeys(["attention.sliding_window", "attn_logit_softcapping"])
        | {"final_logit_softcapping": None}
    ),
    "gemma2 27B's score scale": families.gemma2(
        Sizes(layers=46, width=32, heads=2, kv_heads=1, hidden=32), 8, 50.0, 30.0
    ).changed(
        # Small steps keep so deep a stack from amplifying rounding errors.
        tensors={
            f"blk.{layer}.{name}.weight": fixed(np.full(32, 0.05))
            for layer in range(46)
            for name in ("post_attention_norm", "post_ffw_norm")
        }
    ),
    "gemma4 with unread tensors": MODELS["gemma4-small"].changed(
        tensors={
            f"blk.4.{name}.weight": MODELS["gemma4-small"].tensors[f"blk.0.{name}.weight"]
            for name in ("attn_k", "attn_v", "attn_k_norm")
        }
    ),
    "command-r without a logit scale": families.command_r(AS_WIDE_AS_ITS_HEADS, 1.0).changed(
        {"logit_scale": None}
    ),
    "gpt2 with an output matrix": MODELS["gpt2"].changed(
        tensors={"output.weight": MODELS["gpt2"].tensors["token_embd.weight"]}
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_matches_llama_cpp(tmp_path, variant):
    path = write_gguf(tmp_path / "m.gguf", VARIANTS[variant])
    bound = interpreter_bound(VARIANTS[variant])
    assert_accurate(interpreted_logits(path), exact_llama_cpp_logits(path), bound)


def each_layer(name, tensor, change):
    """`change` takes the tensor's values in each layer that has it."""
    model = MODELS[name]
    return {
        found: fixed(change(model.values(found)), weight.is_matrix)
        for found, weight in model.tensors.items()
        if found.endswith(tensor)
    }


def with_first_head_only(values):
    return np.broadcast_to(values[0], values.shape)


# What an importer could get wrong, as a change to the file: its model, keys and tensors.
FAULTS = {
    "rope_freqs ignored": ("llama3.1", {}, {"rope_freqs.weight": None}),
    "yarn taken as linear": ("qwen2-yarn", {"rope.scaling.type": "linear"}, {}),
    "yarn without its amplitude": ("qwen2-yarn", {"rope.scaling.attn_factor": 0.878}, {}),
    "yarn's range misplaced": ("qwen2-yarn", {"rope.scaling.original_context_length": 256}, {}),
    "K's bias dropped": ("qwen2-yarn", {}, each_layer("qwen2-yarn", "attn_k.bias", np.zeros_like)),
    "K's norm reversed": ("qwen3", {}, each_layer("qwen3", "attn_k_norm.weight", np.flip)),
    "scores uncapped": ("gemma2", {"attn_logit_softcapping": 0.0}, {}),
    "logits uncapped": ("gemma2", {"final_logit_softcapping": 0.0}, {}),
    "window one too long": ("gemma2", {"attention.sliding_window": 9}, {}),
    "every layer windowed": ("gemma2", {"attention.sliding_window_pattern": 6}, {}),
    "scores scaled": ("gemma4", {"attention.scale": 32**-0.5}, {}),
    "every pair turns": ("gemma4", {}, {"rope_freqs.weight": None}),
    "one rope base": ("gemma4", {"rope.freq_base_swa": Sizes.rope_base}, {}),
    "layer scale ignored": ("gemma4", {}, each_layer("gemma4", "scale.weight", np.ones_like)),
    "another layer's input": (
        "gemma4-small",
        {},
        each_layer("gemma4-small", "per_layer_token_embd.weight", lambda x: np.roll(x, 32, 1)),
    ),
    "the first caches shared": ("gemma4-small", {"attention.shared_kv_layers": 4}, {}),
    "logits unscaled": ("command-r-plus", {"logit_scale": 1.0}, {}),
    "one norm for all heads": (
        "command-r-plus",
        {},
        each_layer("command-r-plus", "attn_q_norm.weight", with_first_head_only),
    ),
    "positions off by one": (
        "gpt2",
        {},
        each_layer("gpt2", "position_embd.weight", lambda x: np.roll(x, 1, 0)),
    ),
    "a norm's bias dropped": ("gpt2", {}, each_layer("gpt2", "ffn_norm.bias", np.zeros_like)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_detail_would_exceed_the_loosest_bound(tmp_path, fault):
    name, keys, tensors = FAULTS[fault]
    right = write_gguf(tmp_path / "right.gguf", MODELS[name])
    wrong = write_gguf(tmp_path / "wrong.gguf", MODELS[name].changed(keys, tensors))
    error = measure(interpreted_logits(wrong), interpreted_logits(right))
    print(error)
    assert error.worst_row > BOUNDS["int8"].worst_row
