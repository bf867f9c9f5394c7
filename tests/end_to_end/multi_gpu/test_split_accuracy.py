"""A model on several simulated GPUs gives the logits of llama.cpp, NumPy or transformers."""

from dataclasses import replace

import gguf
import pytest

from harness import families, need_peer, run
from harness.accuracy import BOUNDS, assert_accurate
from harness.blueprint import fixed
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.families import (
    DeltaNet,
    Experts,
    Gemma4Sizes,
    Sizes,
    gemma4_with_experts,
    qwen3moe,
    qwen35,
    qwen35moe,
    with_steady_routes,
)
from harness.gguf_file import write_gguf, write_sparse
from harness.hf_folder import read_folder
from harness.models import TINY_LLAMA
from harness.packed_folders import Packing, quantize_folder
from harness.reference import reference_logits
from harness.tiny_models import MODELS, TOKENS, exact_llama_cpp_logits, for_llama_cpp
from harness.transformers_model import save_random_folder, transformers_logits

GPUS = [2, 4, 8]
TARGET_FOR = {2: "gfx1201", 4: "gfx908", 8: "gfx1100"}
K_BLOCK = 256


def assert_every_phase(artifact, expected, bound, device="sim"):
    """A long step, a short one, and single tokens as a graph."""
    assert_no_scratch(artifact)
    assert_accurate(artifact.logits(TOKENS, "-ub", 66, device=device), expected, bound)
    assert_accurate(artifact.logits(TOKENS[:4], "-ub", 1, device=device), expected[:4], bound)


def with_a_block_each(name, gpus):
    inner = K_BLOCK * gpus
    sizes = Sizes(width=K_BLOCK, heads=inner // 128, kv_heads=2, head_size=128, hidden=inner)
    if name == "command-r-plus":
        return families.command_r(replace(sizes, width=inner), logit_scale=0.8, plus=True)
    if name == "qwen3moe":
        return with_steady_routes(qwen3moe(sizes, Experts(hidden=K_BLOCK)))
    if name == "qwen35":
        return qwen35(replace(sizes, layers=3), DeltaNet(value_heads=inner // 128, size=128))
    if name == "qwen35moe":
        # The shared expert has a block for only half of the GPUs.
        net = DeltaNet(value_heads=inner // 128, size=128, interval=2)
        model = qwen35moe(replace(sizes, hidden=inner // 2), net, Experts(hidden=K_BLOCK))
        return with_steady_routes(model)
    return families.llama(sizes)


def dequantized_logits(path, blueprint):
    """llama.cpp's logits, with no rounding of its own."""
    tensors = {
        tensor.name: fixed(gguf.dequantize(tensor.data, tensor.tensor_type))
        for tensor in gguf.GGUFReader(path).tensors
    }
    # The layers that only make up Command R+'s count are holes in the file.
    deep = for_llama_cpp(blueprint)
    floats = write_sparse(path.with_name("f32.gguf"), deep.changed({}, tensors), "Q4_0")
    try:
        return exact_llama_cpp_logits(floats)
    finally:
        floats.unlink()


def k_quants(folder, blueprint, mix="Q4_K_M"):
    path = folder / "mix.gguf"
    run(need_peer("bin/llama-quantize"), write_gguf(folder / "f16.gguf", blueprint), path, mix, 1)
    stored = {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    assert "Q4_K" in stored
    assert stored <= {"F32", "Q4_K", "Q5_K", "Q6_K", "Q8_0"}
    return path, dequantized_logits(path, blueprint)


@pytest.mark.parametrize(
    ("name", "gpus"),
    cases(
        [
            (name, gpus)
            for name in ["llama", "command-r-plus", "qwen3moe", "qwen35", "qwen35moe"]
            for gpus in GPUS
        ],
        quick=[
            ("llama", 8),
            ("command-r-plus", 2),
            ("qwen3moe", 4),
            ("qwen35", 2),
            ("qwen35moe", 2),
        ],
    ),
)
def test_k_quants(store, tmp_path, name, gpus):
    path, expected = k_quants(tmp_path, with_a_block_each(name, gpus))
    artifact = store.compile(path, "--tensor-parallel", gpus, target=TARGET_FOR[gpus])
    assert_every_phase(artifact, expected, BOUNDS["int8"])


def test_three_k_quant_blocks_on_two_gpus(store, tmp_path):
    sizes = Sizes(layers=1, width=K_BLOCK, heads=6, kv_heads=3, head_size=128, hidden=768)
    path, expected = k_quants(tmp_path, families.llama(sizes), "Q4_K_S")
    assert_every_phase(store.compile(path, "--tensor-parallel", 2), expected, BOUNDS["int8"])


ACT_ORDER = Packing(act_order=True)
EIGHT_HEADS = replace(TINY_LLAMA, width=256, heads=8, hidden=256)


def check_packed(store, folder, config, packing, gpus):
    packed, floats = quantize_folder(store.folder(config), folder, packing)
    artifact = store.compile(
        packed, "--tensor-parallel", gpus, "--activations", "f16", target="gfx908"
    )
    assert_every_phase(artifact, reference_logits(read_folder(floats), TOKENS), BOUNDS["f16"])


@pytest.mark.parametrize("gpus", cases([1, *GPUS], quick=[4]))
def test_act_order_llama(store, tmp_path, gpus):
    check_packed(store, tmp_path, EIGHT_HEADS, ACT_ORDER, gpus)


@pytest.mark.parametrize("act_order", cases([False, True], quick=[False]))
def test_seven_groups_on_two_gpus(store, tmp_path, act_order):
    config = replace(EIGHT_HEADS, layers=1, hidden=896)
    check_packed(store, tmp_path, config, Packing(group_size=128, act_order=act_order), 2)


@pytest.mark.heavy
@pytest.mark.sweep
@pytest.mark.parametrize("gpus", GPUS)
def test_act_order_command_r_plus(store, tmp_path, gpus):
    sizes = {"hidden_size": 256, "intermediate_size": 320, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 320}
    settings = {"bos_token_id": 1, "eos_token_id": 1, "use_qk_norm": True}
    source = save_random_folder(tmp_path / "source", "cohere", **sizes, **settings)
    packed, floats = quantize_folder(source, tmp_path, ACT_ORDER)
    artifact = store.compile(
        packed, "--tensor-parallel", gpus, "--activations", "f16", target="gfx908"
    )
    assert_every_phase(artifact, transformers_logits(floats, TOKENS), BOUNDS["f16"])


FLOAT_MODELS = MODELS | {
    "nine heads": families.llama(Sizes(heads=9, kv_heads=3)),
    "gemma4 experts": gemma4_with_experts(Gemma4Sizes(global_kv_heads=1), Experts()),
    "qwen35": qwen35(Sizes(layers=3), DeltaNet()),
    "qwen35moe": qwen35moe(Sizes(), DeltaNet(interval=2), Experts()),
}


def float_model(folder, name):
    blueprint = FLOAT_MODELS[name]
    if "expert_count" in blueprint.keys:
        blueprint = with_steady_routes(blueprint)
    path = write_gguf(folder / "model.gguf", blueprint)
    return path, dequantized_logits(path, blueprint)


@pytest.mark.parametrize(
    ("name", "gpus"),
    cases(
        [("nine heads", 4), *((name, 2) for name in FLOAT_MODELS), ("qwen35", 3)],
        quick=[("nine heads", 4)],
    ),
)
def test_every_architecture_in_f16(store, tmp_path, name, gpus):
    path, expected = float_model(tmp_path, name)
    assert_every_phase(store.compile(path, "--tensor-parallel", gpus), expected, BOUNDS["f16"])


@pytest.mark.parametrize(
    ("name", "shares"),
    cases(
        [
            ("qwen35", "2,1"),
            ("qwen35moe", "1,1"),
            ("gemma4-small", "1,2"),
            ("gemma4 experts", "1,1"),
            ("gemma2", "1,1"),
            ("command-r-plus", "1,1"),
        ],
        quick=[("qwen35", "2,1")],
    ),
)
def test_a_layer_split_across_unlike_gpus(store, tmp_path, name, shares):
    path, expected = float_model(tmp_path, name)
    artifact = store.compile(path, "--layer-split", shares, target="gfx1100,gfx1201")
    assert_every_phase(artifact, expected, BOUNDS["f16"], "sim:gfx1100,gfx1201")
