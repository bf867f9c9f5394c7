"""A tiny random model of each dense architecture, and how tests get logits from one."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import families, llama_cpp, program, run
from .artifact import token_list
from .blueprint import fixed, norm
from .families import Gemma4Sizes, Sizes
from .models import Llama3Rope

TOKENS = np.random.default_rng(0).integers(Sizes.vocabulary, size=70).tolist()
AS_WIDE_AS_ITS_HEADS = Sizes(width=128)

YARN = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 4.0,
    "rope.scaling.original_context_length": 64,
}
LLAMA3_DIVISORS = Llama3Rope(8.0, 1.0, 4.0, 64).divisors(Sizes.rope_base, Sizes.head_size)

MODELS = {
    "llama3.1": families.llama(Sizes()).changed(
        tensors={"rope_freqs.weight": fixed(LLAMA3_DIVISORS)}
    ),
    "qwen2-yarn": families.qwen2(AS_WIDE_AS_ITS_HEADS).changed(YARN),
    "qwen3": families.qwen3(Sizes(tied=True)),
    "gemma2": families.gemma2(Sizes(), window=8, score_cap=3.0, logit_cap=4.0),
    "gemma3": families.gemma3(Sizes(), window=8).changed({"attention.sliding_window_pattern": 2}),
    "gemma4": families.gemma4(Gemma4Sizes(global_kv_heads=1)),
    # Two layers of each kind have a cache, so reading any but the last would show.
    "gemma4-small": families.gemma4(
        Gemma4Sizes(layers=6, sharing_layers=2, sharing_hidden=320, layer_input=32)
    ).changed(
        # Smaller steps keep six layers from amplifying int8's rounding more than two do.
        tensors={
            f"blk.{layer}.{name}.weight": norm(Sizes.width, gain=0.3)
            for layer in range(6)
            for name in ("post_attention_norm", "post_ffw_norm", "post_norm")
        }
        | {f"blk.{layer}.layer_output_scale.weight": norm(1) for layer in range(6)}
    ),
    "command-r": families.command_r(replace(AS_WIDE_AS_ITS_HEADS, kv_heads=4), logit_scale=0.25),
    "command-r-plus": families.command_r(AS_WIDE_AS_ITS_HEADS, logit_scale=0.8, plus=True),
    "gpt2": families.gpt2(replace(AS_WIDE_AS_ITS_HEADS, kv_heads=4)),
}


def for_llama_cpp(blueprint):
    """llama.cpp knows Command R+ by its 64 layers. Those added here change nothing."""
    if blueprint.architecture != "command-r" or "blk.0.attn_q_norm.weight" not in blueprint.tensors:
        return blueprint
    added = {}
    for name, weight in blueprint.tensors.items():
        if not name.startswith("blk.0."):
            continue
        is_last = name.endswith(("attn_output.weight", "ffn_down.weight"))
        zeros = replace(weight, draw=lambda _, shape=weight.shape: np.zeros(shape))
        for layer in range(blueprint.keys["block_count"], 64):
            added[name.replace("0", str(layer), 1)] = zeros if is_last else weight
    return blueprint.changed({"block_count": 64}, added)


def exact_llama_cpp_logits(path):
    """With f32 for the activations and the cache, only GELU's f16 table rounds."""
    return llama_cpp.logits(path, TOKENS, "f32", "f32", round_activations=False)


def _reference(model, flags, tokens, logits, status):
    prompt = ["--tokens", token_list(tokens), "--logits", logits]
    return run(program("ingot-reference"), model, *prompt, *flags, status=status)


def interpreted_logits(model, *flags, tokens=TOKENS):
    with tempfile.TemporaryDirectory() as folder:
        logits = Path(folder) / "logits.npy"
        _reference(model, flags, tokens, logits, status=0)
        return np.load(logits)


def refusal_of(model, *flags):
    return _reference(model, flags, TOKENS, model.with_name("refused.npy"), status=1).stderr
