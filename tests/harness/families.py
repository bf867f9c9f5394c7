"""Blueprints of every architecture at any size, with the keys that converted files have."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from .blueprint import Blueprint, fixed, in_layers, matrix, norm, normal, signed_norm

LOGIT_GAIN = 1.5


@dataclass(frozen=True)
class Sizes:
    """The defaults are tiny. As in many real models, the heads are not as wide as the model."""

    layers: int = 2
    width: int = 96
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 32
    hidden: int = 160
    vocabulary: int = 320
    context: int = 256
    rope_base: float = 1000.0
    tied: bool = False
    epsilon: float = 1e-5
    # Scores get a deviation near 2: a few keys matter to each query, and not just one.
    score_gain: float = 1.4


def usual_keys(sizes):
    return {
        "block_count": sizes.layers,
        "context_length": sizes.context,
        "embedding_length": sizes.width,
        "feed_forward_length": sizes.hidden,
        "attention.head_count": sizes.heads,
        "attention.head_count_kv": sizes.kv_heads,
        "attention.key_length": sizes.head_size,
        "attention.value_length": sizes.head_size,
        "attention.layer_norm_rms_epsilon": sizes.epsilon,
        "rope.freq_base": float(sizes.rope_base),
    }


def outer_tensors(sizes):
    table = (sizes.vocabulary, sizes.width)
    tensors = {"output_norm.weight": signed_norm(sizes.width)}
    if sizes.tied:
        return tensors | {"token_embd.weight": matrix(*table, gain=LOGIT_GAIN)}
    return tensors | {
        "token_embd.weight": matrix(*table, gain=math.sqrt(sizes.width)),
        "output.weight": matrix(*table, gain=LOGIT_GAIN),
    }


def attention_tensors(sizes):
    queries, keys = sizes.heads * sizes.head_size, sizes.kv_heads * sizes.head_size
    return {
        "attn_norm": norm(sizes.width),
        "attn_q": matrix(queries, sizes.width, gain=sizes.score_gain),
        "attn_k": matrix(keys, sizes.width, gain=sizes.score_gain),
        "attn_v": matrix(keys, sizes.width),
        "attn_output": matrix(sizes.width, queries, gain=1.5),
    }


def head_norms(sizes, scale=1.0):
    gain = sizes.score_gain * scale
    return {name: norm(sizes.head_size, gain=gain) for name in ("attn_q_norm", "attn_k_norm")}


def mlp_tensors(sizes):
    return {
        "ffn_norm": norm(sizes.width),
        "ffn_gate": matrix(sizes.hidden, sizes.width),
        "ffn_up": matrix(sizes.hidden, sizes.width),
        "ffn_down": matrix(sizes.width, sizes.hidden),
    }


def _biases(layer, names):
    return {f"{name}.bias": normal(layer[name].shape[0]) for name in names}


def _llama_layer(sizes):
    return attention_tensors(sizes) | mlp_tensors(sizes)


def _post_norms(sizes):
    return {name: norm(sizes.width) for name in ("post_attention_norm", "post_ffw_norm")}


def _gemma_layer(sizes):
    return _llama_layer(sizes) | _post_norms(sizes)


def uniform_model(architecture, sizes, layer):
    """A model whose layers all have the tensors `layer`."""
    tensors = outer_tensors(sizes) | in_layers([layer] * sizes.layers)
    return Blueprint(architecture, usual_keys(sizes), tensors)


def llama(sizes):
    return uniform_model("llama", sizes, _llama_layer(sizes))


def qwen2(sizes):
    assert sizes.heads * sizes.head_size == sizes.width, "llama.cpp assumes it"
    layer = _llama_layer(sizes)
    return uniform_model("qwen2", sizes, layer | _biases(layer, ["attn_q", "attn_k", "attn_v"]))


def qwen3(sizes):
    return uniform_model("qwen3", sizes, _llama_layer(sizes) | head_norms(sizes))


def gemma2(sizes, window, score_cap, logit_cap):
    keys = {
        "attention.sliding_window": window,
        "attn_logit_softcapping": score_cap,
        "final_logit_softcapping": logit_cap,
    }
    return uniform_model("gemma2", replace(sizes, tied=True), _gemma_layer(sizes)).changed(keys)


def gemma3(sizes, window):
    keys = {
        "attention.sliding_window": window,
        "rope.scaling.type": "linear",
        "rope.scaling.factor": 8.0,
    }
    layer = _llama_layer(sizes) | head_norms(sizes) | _post_norms(sizes)
    return uniform_model("gemma3", replace(sizes, tied=True), layer).changed(keys)


@dataclass(frozen=True)
class Gemma4Sizes(Sizes):
    """The inherited sizes are those of the windowed layers."""

    tied: bool = True
    window: int = 8
    period: int = 2
    global_head_size: int = 64
    # If it is set, the global layers also use their keys as values.
    global_kv_heads: int | None = None
    sharing_layers: int = 0
    sharing_hidden: int | None = None
    layer_input: int = 0
    logit_cap: float = 5.0

    def is_windowed(self, layer):
        return (layer + 1) % self.period != 0

    def shares(self, layer):
        return layer >= self.layers - self.sharing_layers

    def of_layer(self, layer):
        sizes = replace(self, hidden=(self.shares(layer) and self.sharing_hidden) or self.hidden)
        if self.is_windowed(layer):
            return sizes
        kv_heads = self.global_kv_heads or self.kv_heads
        return replace(sizes, head_size=self.global_head_size, kv_heads=kv_heads)


def _gemma4_layer(model, index):
    sizes = model.of_layer(index)
    # Scores are not scaled, so the norms must keep them small.
    layer = _gemma_layer(sizes) | head_norms(sizes, scale=sizes.head_size**-0.25)
    layer["layer_output_scale"] = norm(1, gain=0.7)
    if model.shares(index):
        del layer["attn_k"], layer["attn_k_norm"], layer["attn_v"]
    elif model.global_kv_heads and not model.is_windowed(index):
        del layer["attn_v"]
    if model.layer_input:
        layer["inp_gate"] = matrix(model.layer_input, model.width)
        layer["proj"] = matrix(model.width, model.layer_input)
        layer["post_norm"] = norm(model.width)
    return layer


def gemma4(sizes):
    layers = range(sizes.layers)
    keys = usual_keys(replace(sizes, head_size=sizes.global_head_size)) | {
        "feed_forward_length": [sizes.of_layer(layer).hidden for layer in layers],
        "attention.head_count_kv": [sizes.of_layer(layer).kv_heads for layer in layers],
        "attention.key_length_swa": sizes.head_size,
        "attention.value_length_swa": sizes.head_size,
        "attention.sliding_window": sizes.window,
        "attention.sliding_window_pattern": [sizes.is_windowed(layer) for layer in layers],
        "attention.shared_kv_layers": sizes.sharing_layers,
        "embedding_length_per_layer_input": sizes.layer_input,
        "final_logit_softcapping": sizes.logit_cap,
        "rope.dimension_count": sizes.global_head_size,
        "rope.dimension_count_swa": sizes.head_size,
        "rope.freq_base_swa": sizes.rope_base / 100,
    }
    pairs = sizes.global_head_size // 2
    tensors = outer_tensors(sizes) | in_layers(_gemma4_layer(sizes, layer) for layer in layers)
    tensors["rope_freqs.weight"] = fixed(np.where(np.arange(pairs) < pairs // 4, 1, 1e30))
    if sizes.layer_input:
        inputs = sizes.layers * sizes.layer_input
        table = matrix(sizes.vocabulary, inputs, gain=math.sqrt(sizes.layers))
        tensors["per_layer_token_embd.weight"] = table
        tensors["per_layer_model_proj.weight"] = matrix(inputs, sizes.width)
        tensors["per_layer_proj_norm.weight"] = norm(sizes.layer_input)
    return Blueprint("gemma4", keys, tensors)


_LAYER_NORM_KEYS = {
    "attention.layer_norm_epsilon": 1e-5,
    "attention.layer_norm_rms_epsilon": None,
    "attention.key_length": None,
    "attention.value_length": None,
}


def command_r(sizes, logit_scale, plus=False):
    assert sizes.heads * sizes.head_size == sizes.width
    layer = _llama_layer(sizes)
    del layer["ffn_norm"]
    if plus:
        layer["attn_q_norm"] = norm(sizes.heads, sizes.head_size, gain=sizes.score_gain)
        layer["attn_k_norm"] = norm(sizes.kv_heads, sizes.head_size, gain=sizes.score_gain)
    keys = _LAYER_NORM_KEYS | {"logit_scale": logit_scale, "rope.scaling.type": "none"}
    table = matrix(sizes.vocabulary, sizes.width, gain=LOGIT_GAIN / logit_scale)
    model = uniform_model("command-r", replace(sizes, tied=True), layer)
    return model.changed(keys, {"token_embd.weight": table})


def gpt2(sizes):
    assert sizes.heads * sizes.head_size == sizes.width
    layer = _llama_layer(sizes) | {
        "attn_qkv": matrix(3 * sizes.width, sizes.width, gain=sizes.score_gain)
    }
    del layer["attn_q"], layer["attn_k"], layer["attn_v"], layer["ffn_gate"]
    keys = _LAYER_NORM_KEYS | {"attention.head_count_kv": None, "rope.freq_base": None}
    tensors = {
        "position_embd.weight": normal(sizes.context, sizes.width, deviation=0.1),
        "output_norm.bias": normal(sizes.width),
    }
    model = uniform_model("gpt2", replace(sizes, tied=True), layer | _biases(layer, layer))
    return model.changed(keys, tensors)


@dataclass(frozen=True)
class Experts:
    count: int = 8
    choices: int = 3
    hidden: int = 64


@dataclass(frozen=True)
class DeltaNet:
    key_heads: int = 2
    value_heads: int = 4
    size: int = 32
    taps: int = 4
    interval: int = 3


def _expert_keys(experts):
    return {
        "expert_count": experts.count,
        "expert_used_count": experts.choices,
        "expert_feed_forward_length": experts.hidden,
    }


def _qwen_expert_tensors(sizes, experts):
    return {
        "ffn_gate_inp": normal(experts.count, sizes.width, deviation=1.5 * sizes.width**-0.5),
        "ffn_gate_exps": matrix(experts.count, experts.hidden, sizes.width),
        "ffn_up_exps": matrix(experts.count, experts.hidden, sizes.width),
        "ffn_down_exps": matrix(experts.count, sizes.width, experts.hidden, gain=2),
    }


def qwen3moe(sizes, experts):
    layer = attention_tensors(sizes) | head_norms(sizes)
    layer |= {"ffn_norm": norm(sizes.width)} | _qwen_expert_tensors(sizes, experts)
    return uniform_model("qwen3moe", sizes, layer).changed(_expert_keys(experts))


def gemma4_with_experts(sizes, experts):
    layer = {
        "ffn_gate_inp": normal(experts.count, sizes.width, deviation=1.5),
        "ffn_gate_inp.scale": norm(sizes.width),
        "ffn_gate_up_exps": matrix(experts.count, 2 * experts.hidden, sizes.width),
        "ffn_down_exps": matrix(experts.count, sizes.width, experts.hidden),
        "ffn_down_exps.scale": norm(experts.count),
        "pre_ffw_norm_2": norm(sizes.width),
        "post_ffw_norm_1": norm(sizes.width),
        "post_ffw_norm_2": norm(sizes.width),
    }
    return gemma4(sizes).changed(_expert_keys(experts), in_layers([layer] * sizes.layers))


def _delta_net_tensors(sizes, net):
    values, channels = net.value_heads * net.size, (2 * net.key_heads + net.value_heads) * net.size
    return {
        "attn_norm": norm(sizes.width),
        "attn_qkv": matrix(channels, sizes.width),
        "attn_gate": matrix(values, sizes.width),
        "ssm_alpha": matrix(net.value_heads, sizes.width),
        "ssm_beta": matrix(net.value_heads, sizes.width),
        "ssm_conv1d": normal(channels, net.taps, deviation=net.taps**-0.5),
        "ssm_dt.bias": normal(net.value_heads, deviation=1),
        "ssm_norm": norm(net.size),
        "ssm_out": matrix(sizes.width, values),
    }


def qwen35(sizes, net):
    attention = attention_tensors(sizes) | head_norms(sizes)
    attention["attn_q"] = matrix(2 * sizes.heads * sizes.head_size, sizes.width)
    mlp = mlp_tensors(sizes)
    mlp["post_attention_norm"] = mlp.pop("ffn_norm")
    recurrent = [(layer + 1) % net.interval != 0 for layer in range(sizes.layers)]
    tensors = outer_tensors(sizes) | in_layers(
        mlp | (_delta_net_tensors(sizes, net) if flag else attention) for flag in recurrent
    )
    # From heads that remember some twenty tokens to heads that remember one.
    decay = fixed(-np.geomspace(0.05, 1, net.value_heads))
    tensors |= {f"blk.{layer}.ssm_a": decay for layer in np.flatnonzero(recurrent)}
    pairs = sizes.head_size // 8
    keys = usual_keys(sizes) | {
        "full_attention_interval": net.interval,
        "rope.dimension_count": 2 * pairs,
        "rope.dimension_sections": [pairs - 2 * (pairs // 3), pairs // 3, pairs // 3, 0],
        "ssm.conv_kernel": net.taps,
        "ssm.group_count": net.key_heads,
        "ssm.inner_size": net.value_heads * net.size,
        "ssm.state_size": net.size,
        "ssm.time_step_rank": net.value_heads,
    }
    return Blueprint("qwen35", keys, tensors)


def qwen35moe(sizes, net, experts):
    """`sizes.hidden` is the width of the shared expert."""
    dense = qwen35(sizes, net)
    tensors = {
        re.sub(r"(ffn_\w+)", r"\1_shexp", name): weight for name, weight in dense.tensors.items()
    }
    layer = _qwen_expert_tensors(sizes, experts)
    layer["ffn_gate_inp_shexp"] = normal(sizes.width, deviation=1.5 * sizes.width**-0.5)
    keys = {"feed_forward_length": None, "expert_shared_feed_forward_length": sizes.hidden}
    return Blueprint("qwen35moe", dense.keys, tensors).changed(
        keys | _expert_keys(experts), in_layers([layer] * sizes.layers)
    )


def with_steady_routes(blueprint, channels=32):
    """Routers read only the first channels of the residual stream, and no layer writes to those.

    Rounding then cannot swap two experts with close logits, which would move a row far more than
    any bound on rounding allows.
    """

    def masked(weight, mask):
        return replace(weight, draw=lambda random: weight.draw(random) * mask)

    width = blueprint.keys["embedding_length"]
    is_read = np.arange(width) < channels
    changes = {}
    for name, weight in blueprint.tensors.items():
        if name.endswith("ffn_gate_inp.weight"):
            changes[name] = masked(weight, is_read * np.sqrt(width / channels))
        elif re.search(r"(attn_output|ssm_out|ffn_down\w*)\.weight", name):
            changes[name] = masked(weight, ~is_read[:, None])
    return blueprint.changed(tensors=changes)


def with_draft_layer(blueprint):
    """For Qwen3.5. The draft layer has the shapes of the last, which must be one that attends."""
    count, width = blueprint.keys["block_count"], blueprint.keys["embedding_length"]
    last = f"blk.{count - 1}."
    layer = {
        name.removeprefix(last): weight
        for name, weight in blueprint.tensors.items()
        if name.startswith(last)
    }
    layer |= {
        "nextn.eh_proj.weight": matrix(width, 2 * width),
        "nextn.enorm.weight": norm(width),
        "nextn.hnorm.weight": norm(width),
        "nextn.shared_head_norm.weight": signed_norm(width),
    }
    keys = {"block_count": count + 1, "nextn_predict_layers": 1}
    return blueprint.changed(keys, in_layers([{}] * count + [layer]))


def gemma4_assistant(target, width):
    """For a Gemma 4 of the sizes `target`."""
    sizes = replace(target, width=width, layers=2, period=2, sharing_layers=2, layer_input=0)
    keys = {
        "embedding_length_out": target.width,
        "nextn_predict_layers": sizes.layers,
        "final_logit_softcapping": None,
    }
    tensors = {
        "nextn.pre_projection.weight": matrix(width, 2 * target.width),
        "nextn.post_projection.weight": matrix(target.width, width),
    }
    return replace(gemma4(sizes), architecture="gemma4-assistant").changed(keys, tensors)


def dflash(sizes, target_layers, block):
    """Its file also needs the key `tokenizer.ggml.mask_token_id`."""
    keys = {"block_size": block, "target_layers": target_layers}
    tensors = {
        "token_embd.weight": None,
        "output.weight": None,
        "fc.weight": matrix(sizes.width, len(target_layers) * sizes.width),
        "enc.output_norm.weight": norm(sizes.width),
    }
    return replace(qwen3(sizes), architecture="dflash").changed(keys, tensors)
