"""Each form of a qwen35moe folder gives the logits that llama.cpp gives for the model's GGUF."""

import json

import numpy as np
import pytest
import safetensors.numpy

from harness import ingot
from harness.accuracy import Error, assert_accurate
from harness.drafters import assert_same_drafts, watch_drafts
from harness.families import DeltaNet, Experts, Sizes, qwen35moe, with_draft_layer
from harness.gguf_file import write_gguf
from harness.tiny_models import exact_llama_cpp_logits, interpreted_logits, refusal_of

# With one key head, both formats have the value heads in the same order.
MODEL = with_draft_layer(qwen35moe(Sizes(), DeltaNet(key_heads=1, interval=2), Experts()))
CONFIG = {
    "model_type": "qwen3_5_moe_text",
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "hidden_size": 96,
    "num_attention_heads": 4,
    "head_dim": 32,
    "rms_norm_eps": 1e-5,
    "rope_parameters": {"rope_theta": 1000.0, "mrope_section": [2, 1, 1]},
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "num_experts": 8,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 64,
    "shared_expert_intermediate_size": 160,
    "mtp_num_hidden_layers": 1,
}
# The first of these that a GGUF's name holds gives way to the folder's.
MODULES = {
    "layers.0.nextn.eh_proj": "fc",
    "layers.0.nextn.enorm": "pre_fc_norm_embedding",
    "layers.0.nextn.hnorm": "pre_fc_norm_hidden",
    "layers.0.nextn.shared_head_norm": "norm",
    "token_embd": "embed_tokens",
    "output_norm": "norm",
    "attn_norm": "input_layernorm",
    "post_attention_norm": "post_attention_layernorm",
    "attn_qkv": "linear_attn.in_proj_qkv",
    "attn_gate": "linear_attn.in_proj_z",
    "ssm_alpha": "linear_attn.in_proj_a",
    "ssm_beta": "linear_attn.in_proj_b",
    "ssm_conv1d": "linear_attn.conv1d",
    "ssm_a": "linear_attn.A_log",
    "ssm_dt.bias": "linear_attn.dt_bias",
    "ssm_norm": "linear_attn.norm",
    "ssm_out": "linear_attn.out_proj",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{x}_norm": f"self_attn.{x}_norm" for x in "qk"},
    **{f"attn_{x}": f"self_attn.{x}_proj" for x in "qkv"},
    "ffn_gate_inp_shexp": "mlp.shared_expert_gate",
    "ffn_gate_inp": "mlp.gate",
    "ffn_gate_up_exps.weight": "mlp.experts.gate_up_proj",
    **{f"ffn_{x}_exps.weight": f"mlp.experts.{x}_proj" for x in ["gate", "up", "down"]},
    **{f"ffn_{x}_shexp": f"mlp.shared_expert.{x}_proj" for x in ["gate", "up", "down"]},
}


def unconverted(name, values):
    if name.endswith("norm.weight") and "ssm" not in name:
        return values - 1
    if name.endswith("ssm_a"):
        return np.log(-values)
    if "conv1d" in name:
        return values[:, None]
    return values[None] if "inp_shexp" in name else values


def folder_tensors(prefix, one_by_one):
    stacked = MODEL.joined("ffn_gate_up_exps", "ffn_gate_exps", "ffn_up_exps", axis=1)
    model = MODEL if one_by_one else stacked
    tensors = {"lm_head.weight": model.values("output.weight")}
    for name in model.tensors.keys() - {"output.weight"}:
        stored = (
            (prefix + name).replace(f"{prefix}blk.2", "mtp.layers.0").replace("blk.", "layers.")
        )
        module = next(module for module in MODULES if module in stored)
        stored = stored.replace(module, MODULES[module])
        values = unconverted(name, model.values(name))
        if one_by_one and "_exps" in name:
            for expert, matrix in enumerate(values):
                tensors[stored.replace("experts.", f"experts.{expert}.") + ".weight"] = matrix
        else:
            tensors[stored] = values
    return tensors


def write_folder(folder, multimodal, one_by_one, without=None):
    tensors = folder_tensors("model.language_model." if multimodal else "model.", one_by_one)
    config = CONFIG
    if multimodal:
        tensors["model.visual.pos_embed.weight"] = np.ones((4, 8), np.float32)
        config = {"model_type": "qwen3_5_moe", "text_config": CONFIG}
    tensors.pop(without, None)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    path = tmp_path_factory.mktemp("qwen35moe") / "m.gguf"
    return exact_llama_cpp_logits(write_gguf(path, MODEL, "F32"))


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("multimodal", [False, True])
def test_a_folder_matches_llama_cpp(tmp_path, expected, multimodal, one_by_one):
    folder = write_folder(tmp_path / "m", multimodal, one_by_one)
    assert_accurate(interpreted_logits(folder), expected, Error(0.003, 1e-6))


def test_a_missing_expert_is_named(tmp_path):
    name = "model.language_model.layers.1.mlp.experts.5.up_proj.weight"
    folder = write_folder(tmp_path / "m", multimodal=True, one_by_one=True, without=name)
    assert f"'{name}' is missing" in refusal_of(folder)


def test_its_draft_layer_is_that_of_the_gguf(store, tmp_path):
    folder = write_folder(tmp_path / "m", multimodal=True, one_by_one=True)
    models = [folder, write_gguf(tmp_path / "m.gguf", MODEL, "F32")]
    assert_same_drafts(*(watch_drafts(store.compile(model), tmp_path) for model in models))


def test_a_draft_layer_that_lacks_a_tensor_is_named(tmp_path):
    folder = write_folder(
        tmp_path / "m", multimodal=False, one_by_one=False, without="mtp.fc.weight"
    )
    emit = ["compile", folder, "--target", "gfx1100", "--emit", "llm", "-o", "-"]
    result = ingot(*emit)
    assert "draft layer is left out" in result.stderr and "@drafter" not in result.stdout
    assert "'mtp.fc.weight' is missing" in result.stderr
    assert ingot(*emit, "--no-draft-layers").stderr == ""
