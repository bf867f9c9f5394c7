"""Folders with experts or a delta net give the logits of transformers."""

import pytest

from harness.accuracy import BOUNDS, Error, assert_accurate
from harness.cases import cases
from harness.tiny_models import TOKENS, interpreted_logits
from harness.transformers_model import save_random_folder, transformers_logits

pytestmark = pytest.mark.heavy

TINY = {
    "vocab_size": 320,
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
EXPERTS = TINY | {"num_experts": 8, "moe_intermediate_size": 64}
QWEN3_MOE = EXPERTS | {"num_experts_per_tok": 3}
DELTA_NET = {
    "num_hidden_layers": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
}
QWEN35_MOE = {key: QWEN3_MOE[key] for key in QWEN3_MOE if key != "intermediate_size"} | DELTA_NET
FOLDERS = {
    "qwen3moe": ("qwen3_moe", QWEN3_MOE | {"norm_topk_prob": True}),
    "gemma4": (
        "gemma4_text",
        EXPERTS
        | {
            "enable_moe_block": True,
            "top_k_experts": 3,
            "layer_types": ["sliding_attention", "full_attention"],
            "sliding_window": 8,
            "global_head_dim": 64,
            "hidden_size_per_layer_input": 0,
        },
    ),
    "qwen35": ("qwen3_5_text", TINY | DELTA_NET),
    "qwen35moe": ("qwen3_5_moe_text", QWEN35_MOE | {"shared_expert_intermediate_size": 96}),
}
VARIANTS = {
    "weights over all experts": ("qwen3_moe", QWEN3_MOE | {"norm_topk_prob": False}),
    "biases after a delta net": ("qwen3_5_text", TINY | DELTA_NET | {"attention_bias": True}),
    "a window": ("qwen3_moe", QWEN3_MOE | {"use_sliding_window": True, "sliding_window": 8}),
}
STEADY_CHANNELS = 32


def write(folder, model_type, settings, steady=False):
    """`steady` does what `families.with_steady_routes` does."""

    def adjust(name, values):
        if name.endswith("A_log"):
            return values - 3
        if model_type.startswith("gemma4") and name.endswith(("q_norm.weight", "k_norm.weight")):
            return values * 0.5
        if name.endswith("router.proj.weight"):
            values *= settings["hidden_size"] ** 0.5
        if steady and name.endswith(("router.proj.weight", "mlp.gate.weight")):
            values[:, STEADY_CHANNELS:] = 0
        if steady and name.endswith(
            ("o_proj.weight", "out_proj.weight", "down_proj.weight", "down_proj")
        ):
            values[..., :STEADY_CHANNELS, :] = 0
        return values

    return save_random_folder(folder, model_type, adjust, **settings)


@pytest.mark.parametrize("name", cases(FOLDERS | VARIANTS, quick=["qwen35moe"]))
def test_the_interpreter_matches_transformers(tmp_path, name):
    folder = write(tmp_path, *(FOLDERS | VARIANTS)[name])
    expected = transformers_logits(folder, TOKENS)
    assert_accurate(interpreted_logits(folder), expected, Error(1e-4, 1e-8))


@pytest.mark.parametrize("name", cases(FOLDERS, quick=["qwen35moe"]))
def test_kernels_match_transformers_on_rdna_and_cdna(store, tmp_path, name):
    folder = write(tmp_path, *FOLDERS[name], steady=True)
    expected = transformers_logits(folder, TOKENS)
    artifact = store.compile(folder, target="gfx1151,gfx90a")
    for device in ("sim:gfx1151", "sim:gfx90a"):
        logits = artifact.logits(TOKENS, "-ub", len(TOKENS) - 1, device=device)
        assert_accurate(logits, expected, BOUNDS["f16"])


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "family"), [("qwen35", "Qwen3_5"), ("qwen35moe", "Qwen3_5Moe")])
def test_qwen35_with_an_image_encoder(tmp_path, name, family):
    """The published folders have this form."""
    import transformers

    text = transformers.AutoModelForCausalLM.from_pretrained(
        write(tmp_path / "text", *FOLDERS[name])
    )
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
    rope = {"mrope_section": [2, 1, 1], "mrope_interleaved": True}
    text.config.rope_parameters |= rope
    config = getattr(transformers, f"{family}Config")(
        text_config=text.config.to_dict(), vision_config=vision
    )
    whole = getattr(transformers, f"{family}ForConditionalGeneration")(config)
    whole.model.language_model, whole.lm_head = text.model, text.lm_head
    whole.save_pretrained(tmp_path / "whole")
    expected = transformers_logits(tmp_path / "text", TOKENS)
    assert_accurate(interpreted_logits(tmp_path / "whole"), expected, Error(1e-4, 1e-8))
