"""Blueprints of the architectures that have experts or a delta net, at any size."""

import re
from dataclasses import dataclass, replace

import numpy as np

from . import families
from .blueprint import Blueprint, Weight, fixed, in_layers, matrix, norm, normal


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
    layer = families.attention_tensors(sizes) | families.head_norms(sizes)
    layer |= {"ffn_norm": norm(sizes.width)} | _qwen_expert_tensors(sizes, experts)
    return families.uniform_model("qwen3moe", sizes, layer).changed(_expert_keys(experts))


def gemma4(sizes, experts):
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
    return families.gemma4(sizes).changed(_expert_keys(experts), in_layers([layer] * sizes.layers))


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
    attention = families.attention_tensors(sizes) | families.head_norms(sizes)
    attention["attn_q"] = matrix(2 * sizes.heads * sizes.head_size, sizes.width)
    mlp = families.mlp_tensors(sizes)
    mlp["post_attention_norm"] = mlp.pop("ffn_norm")
    recurrent = [(layer + 1) % net.interval != 0 for layer in range(sizes.layers)]
    tensors = families.outer_tensors(sizes) | in_layers(
        mlp | (_delta_net_tensors(sizes, net) if flag else attention) for flag in recurrent
    )
    # From heads that remember some twenty tokens to heads that remember one.
    decay = fixed(-np.geomspace(0.05, 1, net.value_heads))
    tensors |= {f"blk.{layer}.ssm_a": decay for layer in np.flatnonzero(recurrent)}
    pairs = sizes.head_size // 8
    keys = families.usual_keys(sizes) | {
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
    changes: dict[str, Weight] = {}
    for name, weight in blueprint.tensors.items():
        if name.endswith("ffn_gate_inp.weight"):
            changes[name] = masked(weight, is_read * np.sqrt(width / channels))
        elif re.search(r"(attn_output|ssm_out|ffn_down\w*)\.weight", name):
            changes[name] = masked(weight, ~is_read[:, None])
    return blueprint.changed(tensors=changes)
