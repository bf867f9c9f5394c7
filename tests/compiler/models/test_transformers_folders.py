"""A folder that transformers has written gives the logits that transformers computes."""

import json
from itertools import cycle

import pytest

from harness import ingot
from harness.accuracy import BOUNDS, Error, assert_accurate
from harness.needs import hub_model_folder
from harness.tiny_models import TOKENS, interpreted_logits
from harness.transformers_model import save_random_folder, transformers_logits

pytestmark = [pytest.mark.heavy, pytest.mark.sweep]

EXACT = Error(1e-4, 1e-8)
TINY = {
    "vocab_size": 320,
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GROUPED = TINY | {"num_key_value_heads": 2, "intermediate_size": 160}
GEMMA = GROUPED | {"head_dim": 32, "sliding_window": 8, "final_logit_softcapping": 4.0}
GEMMA4 = GEMMA | {"global_head_dim": 64, "vocab_size_per_layer_input": 320}
ALTERNATING = ["sliding_attention", "full_attention"]


def rope(rope_type, **settings):
    return {"rope_parameters": {"rope_type": rope_type, "rope_theta": 1000.0, **settings}}


def yarn(**settings):
    return rope("yarn", factor=4.0, original_max_position_embeddings=64, **settings)


FOLDERS = {
    "llama3.1": (
        "llama",
        GROUPED
        | rope(
            "llama3",
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    ),
    "mistral": ("mistral", GROUPED | {"sliding_window": 8} | rope("linear", factor=4.0)),
    "qwen2": ("qwen2", GROUPED | yarn()),
    "qwen3": ("qwen3", GROUPED | {"head_dim": 64, "tie_word_embeddings": True}),
    "gemma2": ("gemma2", GEMMA | {"query_pre_attn_scalar": 24, "attn_logit_softcapping": 3.0}),
    "gemma3": ("gemma3_text", GEMMA | {"query_pre_attn_scalar": 24, "layer_types": ALTERNATING}),
    "gemma4": (
        "gemma4_text",
        GEMMA4
        | {
            "layer_types": ALTERNATING,
            "hidden_size_per_layer_input": 0,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
        },
    ),
    "gemma4-small": (
        "gemma4_text",
        GEMMA4
        | {
            "num_hidden_layers": 6,
            "layer_types": ALTERNATING * 3,
            "hidden_size_per_layer_input": 32,
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
        },
    ),
    "command-r": ("cohere", TINY | {"intermediate_size": 160, "logit_scale": 0.5}),
    "command-r-plus": ("cohere", GROUPED | {"use_qk_norm": True, "logit_scale": 0.8}),
    "gpt2": ("gpt2", TINY),
}

VARIANTS = {
    "yarn's betas": ("llama", GROUPED | yarn(beta_fast=4.0, beta_slow=0.5, truncate=False)),
    "yarn's amplitude": ("qwen3", GROUPED | yarn(attention_factor=1.3)),
    "yarn's strengths": ("qwen2", GROUPED | yarn(mscale=2.0, mscale_all_dim=0.5)),
    "qwen2's windows": (
        "qwen2",
        GROUPED | {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    ),
    "qwen3's biases": ("qwen3", GROUPED | {"attention_bias": True}),
    "cohere's biases": ("cohere", GROUPED | {"attention_bias": True, "logit_scale": 1.0}),
    "gemma2 uncapped": ("gemma2", GEMMA | {"attn_logit_softcapping": None}),
    "gemma4 of 12 layers": (
        "gemma4_text",
        GEMMA4 | {"num_hidden_layers": 12, "hidden_size_per_layer_input": 8},
    ),
    "gemma4 unified": ("gemma4_unified_text", GEMMA4 | {"layer_types": ALTERNATING}),
    "gpt2 unscaled": ("gpt2", TINY | {"scale_attn_weights": False, "n_inner": 96}),
}


def write(folder, model_type, settings):
    def adjust(name, values):
        # Gemma 4 does not scale its scores, so its norms must keep them small.
        is_head_norm = name.endswith(("q_norm.weight", "k_norm.weight"))
        return values * 0.5 if model_type.startswith("gemma4") and is_head_norm else values

    return save_random_folder(folder, model_type, adjust, **settings)


@pytest.mark.parametrize("name", FOLDERS | VARIANTS)
def test_the_interpreter_matches_transformers(tmp_path, name):
    folder = write(tmp_path, *(FOLDERS | VARIANTS)[name])
    assert_accurate(interpreted_logits(folder), transformers_logits(folder, TOKENS), EXACT)


@pytest.mark.parametrize(("name", "target"), list(zip(FOLDERS, cycle(["gfx1151", "gfx90a"]))))
def test_kernels_match_transformers(store, tmp_path, name, target):
    folder = write(tmp_path, *FOLDERS[name])
    logits = store.compile(folder, target=target).logits(TOKENS, "-ub", len(TOKENS) - 1)
    assert_accurate(logits, transformers_logits(folder, TOKENS), BOUNDS["f16"])


def test_distilgpt2(store):
    import transformers

    folder = hub_model_folder("distilbert/distilgpt2")
    text = "The capital of France is Paris, and the capital of Italy is"
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids
    expected = transformers_logits(folder, tokens)
    artifact = store.compile(folder)
    assert json.loads(ingot("tokenize", artifact.path, stdin=text).stdout) == tokens
    assert_accurate(artifact.logits(tokens, "-ub", len(tokens) - 1), expected, BOUNDS["f16"])
