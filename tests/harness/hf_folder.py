"""Writes and reads models as Hugging Face folders."""

import dataclasses
import json
import re

import ml_dtypes
import numpy as np
import safetensors.numpy

from .models import Config, Llama3Rope, Model

DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}

_CLASSES = {"llama": "LlamaForCausalLM", "gemma3": "Gemma3ForCausalLM"}

_SETTINGS = {
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "kv_heads": "num_key_value_heads",
    "head_size": "head_dim",
    "hidden": "intermediate_size",
    "vocabulary": "vocab_size",
    "context": "max_position_embeddings",
    "epsilon": "rms_norm_eps",
    "tied": "tie_word_embeddings",
    "rope_base": "rope_theta",
}

_GEMMA_SETTINGS = {
    "window": "sliding_window",
    "window_pattern": "sliding_window_pattern",
    "local_rope_base": "rope_local_base_freq",
    "logit_cap": "final_logit_softcapping",
    "score_scalar": "query_pre_attn_scalar",
}

_MODULES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_output": "self_attn.o_proj",
    "post_attention_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
    "post_ffw_norm": "post_feedforward_layernorm",
}


def _tensor_names(config):
    """Maps the blueprint's names to the folder's. Rope's divisors are settings there."""
    before_mlp = "pre_feedforward_layernorm" if config.is_gemma else "post_attention_layernorm"
    modules = _MODULES | {"ffn_norm": before_mlp}
    return {
        name: re.sub(r"\w+(?=\.weight)", lambda found: modules[found[0]], name).replace(
            "blk.", "model.layers."
        )
        for name in config.blueprint().tensors
        if name != "rope_freqs.weight"
    }


def _offset(config, name):
    """Gemma's norms multiply by one plus the stored weight."""
    return np.float32(config.is_gemma and name.endswith("norm.weight"))


def _settings(config):
    settings = {"architectures": [_CLASSES[config.architecture]], "rope_scaling": None}
    settings |= {key: getattr(config, field) for field, key in _SETTINGS.items()}
    if config.rope_factor != 1:
        settings["rope_scaling"] = {"rope_type": "linear", "factor": config.rope_factor}
    if config.rope_llama3:
        settings["rope_scaling"] = {"rope_type": "llama3", **dataclasses.asdict(config.rope_llama3)}
    if not config.is_gemma:
        return settings | {"model_type": "llama", "hidden_act": "silu"}
    settings |= {key: getattr(config, field) for field, key in _GEMMA_SETTINGS.items()}
    return settings | {
        "model_type": "gemma3_text",
        "hidden_activation": "gelu_pytorch_tanh",
        "attn_logit_softcapping": None,
        "query_pre_attn_scalar": config.score_scalar or config.head_size,
    }


def _config(settings):
    architecture = "gemma3" if settings["model_type"] == "gemma3_text" else "llama"
    keys = _SETTINGS | (_GEMMA_SETTINGS if architecture == "gemma3" else {})
    settings = {"head_dim": settings["hidden_size"] // settings["num_attention_heads"]} | settings
    fields = {field: settings[key] for field, key in keys.items()}
    scaling = dict(settings["rope_scaling"] or {"rope_type": "linear", "factor": 1.0})
    if scaling.pop("rope_type") == "llama3":
        return Config(architecture=architecture, rope_llama3=Llama3Rope(**scaling), **fields)
    return Config(architecture=architecture, rope_factor=scaling["factor"], **fields)


def write_folder(folder, model, dtype="BF16"):
    config = model.config
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {
        theirs: (model.weights[ours] - _offset(config, ours)).astype(DTYPES[dtype])
        for ours, theirs in _tensor_names(config).items()
    }
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})

    documents = {"config.json": _settings(config)}
    if model.vocabulary:
        documents["tokenizer.json"] = model.vocabulary.tokenizer
        documents["tokenizer_config.json"] = model.vocabulary.settings
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=2))
    return folder


def read_folder(folder):
    """The model in a folder, without its vocabulary."""
    config = _config(json.loads((folder / "config.json").read_bytes()))
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    weights = {
        ours: tensors[theirs].astype(np.float32) + _offset(config, ours)
        for ours, theirs in _tensor_names(config).items()
    }
    if config.rope_llama3:
        divisors = config.rope_llama3.divisors(config.rope_base, config.head_size)
        weights["rope_freqs.weight"] = divisors
    return Model(config, weights)
