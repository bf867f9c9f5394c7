"""A folder gives the logits of the same model's GGUF, and what cannot be honoured is refused."""

import json
import re

import gguf
import numpy as np
import pytest
import safetensors.numpy

from harness import families, ingot
from harness.accuracy import Error, assert_accurate, measure
from harness.blueprint import fixed, matrix, norm
from harness.gguf_file import write_gguf
from harness.tiny_models import MODELS, YARN, exact_llama_cpp_logits, interpreted_logits, refusal_of

SAME = Error(2e-5, 1e-9)

# These follow the published folders, most of which transformers 4 wrote. Tests of folders that
# transformers writes today are in test_transformers_folders.py.
USUAL = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rope_theta": 1000.0,
    "rms_norm_eps": 1e-5,
}
NARROW = USUAL | {"hidden_size": 96, "head_dim": 32}
GEMMA4 = NARROW | {
    "model_type": "gemma4_text",
    "global_head_dim": 64,
    "sliding_window": 8,
    "final_logit_softcapping": 5.0,
    "rope_parameters": {
        "full_attention": {
            "rope_type": "proportional",
            "partial_rotary_factor": 0.25,
            "rope_theta": 1000.0,
        },
        "sliding_attention": {"rope_type": "default", "rope_theta": 10.0},
    },
}
CONFIGS = {
    "qwen2-yarn": USUAL
    | {
        "model_type": "qwen2",
        "sliding_window": 8,
        "max_window_layers": 1,
        "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64},
    },
    "qwen3": NARROW | {"model_type": "qwen3", "tie_word_embeddings": True, "sliding_window": None},
    "gemma2": NARROW
    | {
        "model_type": "gemma2",
        "query_pre_attn_scalar": 32,
        "sliding_window": 8,
        "attn_logit_softcapping": 3.0,
        "final_logit_softcapping": 4.0,
    },
    "gemma4": {
        "model_type": "gemma4",
        "text_config": GEMMA4
        | {
            "layer_types": ["sliding_attention", "full_attention"],
            "hidden_size_per_layer_input": 0,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "use_bidirectional_attention": "vision",
        },
    },
    "gemma4-small": GEMMA4
    | {
        "num_hidden_layers": 6,
        "layer_types": ["sliding_attention", "full_attention"] * 3,
        "hidden_size_per_layer_input": 32,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
    },
    "command-r-plus": USUAL | {"model_type": "cohere", "use_qk_norm": True, "logit_scale": 0.8},
    "gpt2": {
        "model_type": "gpt2",
        "n_layer": 2,
        "n_embd": 128,
        "n_inner": 160,
        "n_head": 4,
        "n_positions": 256,
    },
}

GPT2_MODULES = ["wte", "wpe", "ln_f", "h.N.ln_1", "h.N.ln_2", "h.N.attn.c_attn", "h.N.attn.c_proj"]
GPT2_MODULES += ["h.N.mlp.c_fc", "h.N.mlp.c_proj"]
LAYER_MODULES = """input_layernorm post_attention_layernorm pre_feedforward_layernorm
    post_feedforward_layernorm self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj
    self_attn.q_norm self_attn.k_norm mlp.gate_proj mlp.up_proj mlp.down_proj layer_scalar
    per_layer_input_gate per_layer_projection post_per_layer_input_norm""".split()  # noqa: SIM905
MODULES = ["lm_head", "model.norm", "model.embed_tokens", "model.embed_tokens_per_layer"]
MODULES += ["model.per_layer_model_projection", "model.per_layer_projection_norm"]
MODULES += [f"model.layers.N.{module}" for module in LAYER_MODULES]


def folder_tensors(blueprint):
    """Undoes llama.cpp's converter, whose table says which module becomes which tensor."""
    architecture, layers = blueprint.architecture, blueprint.keys["block_count"]
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    table = gguf.get_tensor_name_map(kind, layers)
    modules = {
        table.get_name(name): name
        for module in (GPT2_MODULES if architecture == "gpt2" else MODULES)
        for name in {module.replace("N", str(layer)) for layer in range(layers)}
    }
    tensors = {}
    for name in blueprint.tensors.keys() - {"rope_freqs.weight"}:
        module, suffix = name.rsplit(".", 1)
        values = blueprint.values(name)
        if architecture == "gemma2" and module.endswith("norm"):
            values -= 1
        if architecture == "gpt2" and module.startswith("blk."):
            values = np.ascontiguousarray(values.T)
        tensors[f"{modules[module]}.{suffix}".replace("scalar.weight", "scalar")] = values
    return tensors


def write_as_folder(folder, name, config=None, tensors=None):
    """`config` and `tensors` are changes, in which None removes a tensor."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIGS[name] | (config or {})))
    stored = folder_tensors(MODELS[name]) | (tensors or {})
    stored = {key: values for key, values in stored.items() if values is not None}
    if name == "gemma4":
        stored = {key.replace("model.", "model.language_model."): stored[key] for key in stored}
        stored["model.embed_vision.embedding_projection.weight"] = np.ones((2, 2), np.float32)
    safetensors.numpy.save_file(stored, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("name", CONFIGS)
def test_a_folder_and_a_gguf_give_the_same_logits(tmp_path, name):
    expected = interpreted_logits(write_gguf(tmp_path / "m.gguf", MODELS[name], "F32"))
    assert_accurate(interpreted_logits(write_as_folder(tmp_path / "m", name)), expected, SAME)


def test_yarn_that_is_not_truncated(tmp_path):
    """llama.cpp does not read the key, so it gets the frequencies of the YaRN paper as a tensor."""
    base, size, factor, original = 1000, 32, 4, 64
    turns = np.array([32, 1])
    first, last = (size * np.log(original / (turns * 2 * np.pi)) / (2 * np.log(base))).clip(0)
    slowed = ((np.arange(size // 2) - first) / (last - first)).clip(0, 1)
    plain = families.llama(families.Sizes())
    spelled_out = plain.changed(
        {"rope.scaling.attn_factor": 1 + 0.1 * float(np.log(factor))},
        {"rope_freqs.weight": fixed(1 / (1 - slowed + slowed / factor))},
    )
    expected = exact_llama_cpp_logits(write_gguf(tmp_path / "paper.gguf", spelled_out, "F32"))

    def logits(model, truncate):
        keys = YARN | {"rope.scaling.yarn_truncate": truncate}
        return interpreted_logits(write_gguf(tmp_path / "m.gguf", model.changed(keys), "F32"))

    assert_accurate(logits(plain, False), expected, Error(0.003, 1e-6))
    assert measure(logits(plain, True), expected).worst_row > 0.1

    scaling = CONFIGS["qwen2-yarn"]["rope_scaling"] | {"truncate": False}
    folder = write_as_folder(tmp_path / "m", "qwen2-yarn", {"rope_scaling": scaling})
    assert_accurate(interpreted_logits(folder), logits(MODELS["qwen2-yarn"], False), SAME)


@pytest.mark.parametrize("name", ["gpt2", "gemma4-small"])
def test_a_printed_module_finds_the_tensors_that_the_import_derived(tmp_path, name):
    path = write_gguf(tmp_path / "m.gguf", MODELS[name])
    expected = interpreted_logits(path, "--save-module", tmp_path / "m.mlir")
    np.testing.assert_array_equal(interpreted_logits(tmp_path / "m.mlir"), expected)


@pytest.mark.parametrize(("name", "has_spans"), [("gemma4", True), ("gemma4-small", False)])
def test_only_windowed_layers_of_the_large_gemma4_have_spans(tmp_path, name, has_spans):
    windowed = f"and(window(8), {'or(causal, spans)' if has_spans else 'causal'})"
    from_gguf = write_gguf(tmp_path / "m.gguf", MODELS[name])
    for model in (from_gguf, write_as_folder(tmp_path / "m", name)):
        text = ingot("compile", model, "--target", "gfx1100", "--emit", "llm", "-o", "-").stdout
        assert set(re.findall(r"#llm\.mask<(.*?)>", text)) == {windowed, "causal"}


@pytest.mark.parametrize(
    ("name", "key", "value", "complaint"),
    [
        ("qwen2-yarn", "rope.scaling.yarn_log_multiplier", 0.1, "not supported"),
        ("qwen2-yarn", "rope.scaling.yarn_attn_factor", 0.9, "not supported"),
        ("qwen2-yarn", "rope.scaling.yarn_ext_factor", 0.5, "not supported"),
        ("qwen2-yarn", "rope.scaling.yarn_beta_fast", 0.5, "less than"),
        ("qwen3", "logit_scale", 0.5, "not supported"),
        ("qwen3", "attention.shared_kv_layers", 1, "not supported"),
        ("gemma3", "attn_logit_softcapping", 50.0, "not supported"),
        ("gemma4", "attention.shared_kv_layers", 1, "no global layer"),
        ("gemma4", "attention.shared_kv_layers", 3, "expected 1 to 2"),
        ("gemma4", "attention.value_length_swa", 64, "only the key length"),
        ("gemma4", "rope.dimension_count_swa", 64, "expected 1 to 32"),
        ("command-r", "attention.layer_norm_epsilon", None, "is missing"),
        ("gpt2", "rope.freq_base", 10000.0, "not supported"),
    ],
)
def test_a_gguf_key_is_refused_by_name(tmp_path, name, key, value, complaint):
    message = refusal_of(write_gguf(tmp_path / "m.gguf", MODELS[name].changed({key: value})))
    assert f"'{MODELS[name].architecture}.{key}'" in message
    assert complaint in message


@pytest.mark.parametrize(
    ("name", "tensor", "weight", "complaint"),
    [
        ("qwen2-yarn", "blk.0.attn_q_norm.weight", norm(32), "has no place"),
        ("gemma4", "blk.1.layer_output_scale.weight", norm(96), "call for [1]"),
        ("gemma4", "blk.0.inp_gate.weight", matrix(32, 96), "has no place"),
        ("gemma4-small", "per_layer_proj_norm.weight", None, "is missing"),
        ("command-r", "blk.0.ffn_norm.weight", norm(128), "has no place"),
        ("command-r-plus", "blk.1.attn_q_norm.weight", None, "is missing"),
        ("command-r-plus", "blk.1.attn_k_norm.weight", norm(32), "call for [2, 32]"),
        ("gpt2", "blk.1.attn_qkv.weight", matrix(128, 128), "call for [384, 128]"),
        ("gpt2", "blk.1.attn_q.weight", matrix(128, 128), "repeats a part"),
    ],
)
def test_a_gguf_tensor_is_refused_by_name(tmp_path, name, tensor, weight, complaint):
    blueprint = MODELS[name].changed(tensors={tensor: weight})
    message = refusal_of(write_gguf(tmp_path / "m.gguf", blueprint))
    assert f"'{tensor}'" in message
    assert complaint in message


@pytest.mark.parametrize(
    ("name", "key", "value", "complaint"),
    [
        ("qwen2-yarn", "rope_scaling", {"type": "yarn", "attn_factor": 0.9}, "attn_factor"),
        ("qwen3", "partial_rotary_factor", 0.5, "not supported"),
        ("gemma2", "hidden_activation", "gelu", "'gelu'"),
        ("gemma4-small", "use_bidirectional_attention", "all", "'all'"),
        ("gemma4-small", "layer_types", ["full_attention", "sliding_attention"] * 3, "must end"),
        ("gemma4-small", "per_layer_config", {"1": {"sliding_window": 4}}, "not supported"),
        ("gpt2", "n_head", "4", "is a string"),
        ("gpt2", "num_attention_heads", 8, "disagrees with 'n_head'"),
        ("gemma4", "is_causal", False, "not supported"),
        ("gpt2", "activation_function", "relu", "'relu'"),
        ("gpt2", "scale_attn_by_inverse_layer_idx", True, "not supported"),
    ],
)
def test_a_folder_key_is_refused_by_name(tmp_path, name, key, value, complaint):
    message = refusal_of(write_as_folder(tmp_path / "m", name, {key: value}))
    assert f"'{key}" in message
    assert complaint in message


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("gemma4-small", "model.layers.1.self_attn.v_proj.weight"),
        ("command-r-plus", "model.layers.0.self_attn.q_norm.weight"),
        ("gpt2", "h.1.attn.c_attn.bias"),
    ],
)
def test_a_missing_tensor_is_named_as_in_the_folder(tmp_path, name, tensor):
    message = refusal_of(write_as_folder(tmp_path / "m", name, tensors={tensor: None}))
    assert f"{tensor}' is missing" in message


def test_gpt2_cannot_go_past_its_positions(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", MODELS["gpt2"])
    assert "learned only 256 positions" in refusal_of(path, "-c", 257)
