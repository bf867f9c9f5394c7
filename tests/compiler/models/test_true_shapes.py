"""Published models compile at their true shapes and weight types, with no scratch memory.

Those with experts or a delta net are in test_expert_true_shapes.py.
"""

import math
import re

import pytest

from harness import families
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.families import Gemma4Sizes, Sizes
from harness.gguf_file import write_sparse
from harness.sparse_gptq import GPTQ_MODELS, write_sparse_gptq


def assert_compiles(store, model, billions, target):
    """`billions` is the published count of weights, which catches a slip in the shapes here."""
    artifact = store.compile(model, "--synthetic-weights", target=target)
    assert_no_scratch(artifact)
    bits = 8 * artifact.inspect()["weight_bytes"] / (billions * 1e9)
    print(f"{len(artifact.inspect()['kernels'])} kernels, {bits:.2f} bits a weight")
    assert 4.2 < bits < 6.5


@pytest.mark.parametrize("name", cases(GPTQ_MODELS, quick=["command-r-plus"]))
def test_an_act_order_gptq_model_for_the_mi100(store, tmp_path, name):
    billions, config = GPTQ_MODELS[name]
    assert_compiles(store, write_sparse_gptq(tmp_path / name, config), billions, "gfx908")


def q4_k_m(name):
    """Like llama-quantize's mix, which gives more bits to half the layers' V and down."""
    if "per_layer_model_proj" in name:
        return "BF16"
    is_richer = re.match(r"output|.*token_embd|blk\.\d*[02468]\.(attn_v|ffn_down)", name)
    return "Q6_K" if is_richer else "Q4_K"


GEMMA = {"vocabulary": 262144, "rope_base": 1e6, "tied": True}
GEMMA3_27B = Sizes(
    layers=62,
    width=5376,
    heads=32,
    kv_heads=16,
    head_size=128,
    hidden=21504,
    context=2**17,
    **GEMMA,
)
GEMMA4_E2B = Gemma4Sizes(
    layers=35,
    width=1536,
    heads=8,
    kv_heads=1,
    hidden=6144,
    context=2**17,
    window=512,
    period=5,
    sharing_layers=20,
    sharing_hidden=12288,
    layer_input=256,
    head_size=256,
    global_head_size=512,
    logit_cap=30.0,
    **GEMMA,
)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("blueprint", "billions", "target"),
    [
        pytest.param(families.gemma3(GEMMA3_27B, window=1024), 27.0, "gfx1201", id="gemma-3-27b"),
        pytest.param(families.gemma4(GEMMA4_E2B), 4.64, "gfx1151", id="gemma-4-e2b"),
    ],
)
def test_a_gguf_model_for_a_radeon(store, tmp_path, blueprint, billions, target):
    weights = sum(math.prod(weight.shape) for weight in blueprint.tensors.values())
    assert weights / 1e9 == pytest.approx(billions, rel=0.005)
    assert_compiles(store, write_sparse(tmp_path / "m.gguf", blueprint, q4_k_m), billions, target)
