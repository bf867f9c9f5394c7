"""A GGUF whose projections are joined is the same model as one that has them apart."""

import numpy as np
import pytest

from harness import families
from harness.accuracy import Error, assert_accurate
from harness.blueprint import fixed, matrix
from harness.families import DeltaNet, Experts, Sizes
from harness.gguf_file import write_gguf
from harness.tiny_models import MODELS, exact_llama_cpp_logits, interpreted_logits, refusal_of

QKV = ("attn_qkv", "attn_q", "attn_k", "attn_v")
JOININGS = [
    ("attn_qkv_gate", "attn_qkv", "attn_gate"),
    ("ssm_beta_alpha", "ssm_beta", "ssm_alpha"),
    QKV,
]
APART = {name: model for name, model in MODELS.items() if name != "gpt2"} | {
    "qwen3moe": families.qwen3moe(Sizes(), Experts()),
    "qwen35": families.qwen35(Sizes(), DeltaNet(interval=2)),
    "qwen35moe": families.qwen35moe(Sizes(), DeltaNet(interval=2), Experts()),
}


def all_joined(blueprint):
    for joining in JOININGS:
        blueprint = blueprint.joined(*joining)
    return blueprint


@pytest.mark.parametrize("matrices", ["F16", "Q4_1"])
@pytest.mark.parametrize("name", APART)
def test_joining_changes_no_logit(tmp_path, name, matrices):
    joined = all_joined(APART[name])
    assert len(joined.tensors) < len(APART[name].tensors)
    expected = interpreted_logits(write_gguf(tmp_path / "apart.gguf", APART[name], matrices))
    found = interpreted_logits(write_gguf(tmp_path / "joined.gguf", joined, matrices))
    np.testing.assert_array_equal(found, expected)


def test_the_rows_are_in_the_order_that_llama_cpp_reads(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", APART["qwen2-yarn"].joined(*QKV), "F32")
    assert_accurate(interpreted_logits(path), exact_llama_cpp_logits(path), Error(0.003, 1e-6))


def test_a_joined_matrix_may_have_its_biases_apart(tmp_path):
    apart = APART["qwen2-yarn"]
    biases = {name: weight for name, weight in apart.tensors.items() if name.endswith(".bias")}
    joined = apart.joined(*QKV).changed(
        tensors=biases | {f"blk.{layer}.attn_qkv.bias": None for layer in range(2)}
    )
    expected = interpreted_logits(write_gguf(tmp_path / "apart.gguf", apart))
    found = interpreted_logits(write_gguf(tmp_path / "joined.gguf", joined))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["qwen2-yarn", "qwen35"])
def test_a_printed_module_finds_the_parts(tmp_path, name):
    path = write_gguf(tmp_path / "m.gguf", all_joined(APART[name]))
    expected = interpreted_logits(path, "--save-module", tmp_path / "m.mlir")
    np.testing.assert_array_equal(interpreted_logits(tmp_path / "m.mlir"), expected)


@pytest.mark.parametrize(
    ("name", "tensor", "weight", "complaint"),
    [
        ("qwen3", "blk.1.attn_qkv.weight", matrix(192, 96), "call for [256, 96]"),
        ("qwen3", "blk.1.attn_qkv.scale", fixed([2]), "has no place"),
        ("qwen2-yarn", "blk.0.attn_qkv.bias", fixed(np.ones(128)), "call for [256]"),
        ("qwen2-yarn", "blk.0.attn_k.bias", fixed(np.ones(64)), "repeats a part"),
        ("qwen35", "blk.0.attn_gate.weight", matrix(128, 96), "repeats a part"),
        ("qwen35", "blk.0.ssm_beta_alpha.weight", matrix(4, 96), "call for [8, 96]"),
        ("qwen35", "blk.1.attn_qkv_gate.weight", matrix(384, 96), "has no place"),
    ],
)
def test_a_tensor_that_disagrees_is_refused_by_name(tmp_path, name, tensor, weight, complaint):
    blueprint = all_joined(APART[name]).changed(tensors={tensor: weight})
    message = refusal_of(write_gguf(tmp_path / "m.gguf", blueprint))
    assert f"'{tensor}'" in message
    assert complaint in message
