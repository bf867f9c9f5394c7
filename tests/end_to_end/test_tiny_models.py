"""Tiny random models, from each source and weight type, give the reference's logits."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from harness.accuracy import BOUNDS, assert_accurate, decided_rows
from harness.cases import cases
from harness.checks import SHUFFLED_PAGES, assert_matches_reference
from harness.gguf_file import WEIGHT_TYPES, quantized, write_gguf
from harness.hf_folder import DTYPES
from harness.models import TINY_GEMMA3, TINY_LLAMA, Llama3Rope, random_model, random_tokens
from harness.reference import read_model, reference_logits

CONFIGS = {"llama": TINY_LLAMA, "gemma3": TINY_GEMMA3}


@pytest.mark.parametrize("ubatch", [1, 7, 512])
@pytest.mark.parametrize(("matrices", "activations"), [("Q8_0", "int8"), ("F16", "f16")])
@pytest.mark.parametrize("architecture", CONFIGS)
def test_a_prompt_may_arrive_in_chunks(store, architecture, matrices, activations, ubatch):
    path = store.gguf(CONFIGS[architecture], matrices)
    tokens = random_tokens(CONFIGS[architecture], 75)
    logits = store.compile(path).logits(tokens, "-ub", ubatch, *SHUFFLED_PAGES)
    assert_accurate(logits, reference_logits(read_model(path), tokens), BOUNDS[activations])


@pytest.mark.parametrize(
    ("matrices", "activations"),
    cases(
        [
            *itertools.product(WEIGHT_TYPES, ["f16", "bf16"]),
            *itertools.product(["Q8_0", "Q4_0"], ["int8"]),
        ],
        quick=[("F32", "f16"), ("BF16", "bf16"), ("Q4_0", "int8"), ("Q4_0", "f16")],
    ),
)
def test_weight_type(store, matrices, activations):
    path = store.gguf(TINY_LLAMA, matrices)
    artifact = store.compile(path, "--activations", activations)
    assert_matches_reference(artifact, read_model(path), activations)


def test_each_tensor_has_its_own_type(store, tmp_path):
    types = {
        "token_embd.weight": "Q4_0",
        "blk.0.attn_k.weight": "Q4_0",
        "blk.0.attn_v.weight": "F16",
        "blk.1.ffn_up.weight": "Q4_0",
        "output.weight": "BF16",
    }
    path = write_gguf(tmp_path / "mixed.gguf", random_model(), "Q8_0", types)
    assert_matches_reference(store.compile(path), read_model(path), "int8")


@pytest.mark.parametrize(
    ("architecture", "dtype"),
    cases(itertools.product(CONFIGS, DTYPES), quick=[("llama", "F16"), ("gemma3", "BF16")]),
)
def test_hugging_face_folder(store, architecture, dtype):
    folder = store.folder(CONFIGS[architecture], dtype)
    artifact = store.compile(folder, "--activations", "f16")
    assert_matches_reference(artifact, read_model(folder), "f16")


@pytest.mark.parametrize(
    ("source", "type_name"),
    cases(
        itertools.product(["gguf", "folder"], ["q8_0", "q4_0"]),
        quick=[("gguf", "q4_0"), ("folder", "q8_0")],
    ),
)
def test_quantize_rounds_as_llama_cpp_does(store, source, type_name):
    path = getattr(store, source)(TINY_LLAMA)
    artifact = store.compile(path, "--quantize", type_name, "--activations", "f16")
    assert_matches_reference(artifact, quantized(read_model(path), type_name), "f16")


VARIANTS = {
    "llama3-rope-tied": replace(TINY_LLAMA, tied=True, rope_llama3=Llama3Rope(8.0, 1.0, 4.0, 64)),
    "linear-rope": replace(TINY_LLAMA, rope_factor=4.0),
    "gemma3-published-pattern": replace(TINY_GEMMA3, layers=6, window_pattern=6),
    "gemma3-capped": replace(TINY_GEMMA3, logit_cap=3.0, local_rope_base=500.0),
    "gemma3-head-256": replace(TINY_GEMMA3, head_size=256),
}


@pytest.mark.parametrize(
    ("variant", "source"),
    cases(
        itertools.product(VARIANTS, ["gguf", "folder"]),
        quick=[("llama3-rope-tied", "gguf"), ("gemma3-capped", "gguf")],
    ),
)
def test_model_variant(store, variant, source):
    path = getattr(store, source)(VARIANTS[variant], "F16")
    assert_matches_reference(store.compile(path), read_model(path), "f16")


@pytest.mark.parametrize("graph", [[], ["--no-graph"]], ids=["graph", "no-graph"])
@pytest.mark.parametrize("architecture", CONFIGS)
def test_generation_follows_the_reference(store, architecture, graph):
    path = store.gguf(CONFIGS[architecture], "F16")
    prompt = random_tokens(CONFIGS[architecture], 10)
    count = 60
    tokens = store.compile(path).greedy_tokens(prompt, count, *graph, *SHUFFLED_PAGES)

    # The reference reads the tokens that were chosen, so a near tie spoils no later row.
    reference = reference_logits(read_model(path), prompt + tokens[:-1])[-count:]
    decided = np.array([decided_rows(row[None]) == 1 for row in reference])
    assert decided.sum() > count / 2
    assert np.array(tokens)[decided].tolist() == reference.argmax(axis=-1)[decided].tolist()
