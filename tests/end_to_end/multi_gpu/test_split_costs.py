"""What each GPU holds, and what passes between them."""

from collections import Counter
from dataclasses import replace

import pytest

from harness import families, ingot, ingot_error, program, run
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.families import Sizes
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA
from harness.packed_folders import Packing, quantize_folder
from harness.sparse_gptq import GPTQ_MODELS, write_sparse_gptq


def transfers(artifact, rank=0):
    """How many of each kind there are in a step, which must hold for prefill and decode."""
    steps = artifact.stats([1, 2, 3], 2)["steps"]
    assert [(step["phase"], step["graph"]) for step in steps] == [
        ("prefill", False),
        ("decode", True),
    ]
    prefill, decode = (
        Counter(found["kind"] for found in step["transfers"] if found["rank"] == rank)
        for step in steps
    )
    assert prefill == decode
    return decode


def test_a_dense_layer_costs_two_all_reduces(by_tensors):
    # The vocabulary is split too: the embedding is summed, and the logits are gathered.
    assert transfers(by_tensors) == {"AllReduce": 2 * TINY_LLAMA.layers + 1, "AllGather": 1}


def test_act_order_adds_one_all_gather_to_a_layer(store, tmp_path):
    config = replace(TINY_LLAMA, width=256, heads=8, hidden=256)
    packed, _ = quantize_folder(store.folder(config), tmp_path, Packing(act_order=True))
    artifact = store.compile(
        packed, "--tensor-parallel", 4, "--activations", "f16", target="gfx908"
    )
    assert transfers(artifact, 3) == {
        "AllReduce": 2 * config.layers + 1,
        "AllGather": config.layers + 1,
    }


def test_a_layer_split_hands_on_one_tensor(by_layers):
    assert transfers(by_layers, 0) == {"Send": 1}
    assert transfers(by_layers, 1) == {"Receive": 1}


@pytest.mark.parametrize("name", cases(GPTQ_MODELS, quick=["llama-3.1-70b"]))
def test_each_of_four_gpus_holds_a_quarter(store, tmp_path, name):
    billions, config = GPTQ_MODELS[name]
    folder = write_sparse_gptq(tmp_path / name, config)
    artifact = store.compile(folder, "--synthetic-weights", "--tensor-parallel", 4, target="gfx908")
    assert_no_scratch(artifact)
    file_bytes = (folder / "model.safetensors").stat().st_size
    assert file_bytes > billions * 1e9 / 2
    needs = artifact.inspect()["memory_bytes_per_gpu"]["gfx908"]
    shares = [4 * need["weights"] / file_bytes for need in needs]
    print(shares)
    assert len(shares) == 4
    assert min(shares) > 0.95
    assert max(shares) <= 1.05
    # K and V in f16, for two of the eight heads.
    cache = config["num_hidden_layers"] * config["max_position_embeddings"] * 2 * 2 * 2 * 128
    assert [need["cache"] for need in needs] == pytest.approx([cache] * 4, rel=0.01)


def test_nine_heads_go_three_two_two_two(tmp_path):
    model = write_gguf(tmp_path / "m.gguf", families.llama(Sizes(layers=1, heads=9, kv_heads=3)))
    whole = ingot("compile", model, "--emit", "llm", "-o", "-").stdout
    text = run(program("ingot-opt"), "--llm-split-tensors=ranks=4", stdin=whole).stdout
    attentions = [line for line in text.splitlines() if "llm.attention" in line]
    # The third GPU's queries 5 and 6 read different KV heads.
    for line, (heads, kv_heads) in zip(attentions, [(3, 1), (2, 1), (2, 2), (2, 1)], strict=True):
        assert f"tensor<?x{heads}x32xf32>" in line
        assert f"heads = {kv_heads}," in line


def test_inspect_shows_the_memory_of_each_gpu(by_tensors):
    text = ingot("inspect", by_tensors.path).stdout
    assert "memory needed on GPU 0 " in text
    assert "memory needed on GPU 1 " in text
    assert by_tensors.inspect()["gpus"] == 2


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--tensor-parallel", 5], 1, "--tensor-parallel can be 1 to 4"),
        (["--tensor-parallel", 0], 2, "--tensor-parallel"),
        (["--layer-split", "1,1,1"], 1, "none of the 2 layers"),
        (["--layer-split", "1,-1"], 2, "not a positive number"),
        (["--layer-split", "1,1", "--tensor-parallel", 2], 2, "excludes"),
    ],
)
def test_a_split_that_cannot_be_made(model, tmp_path, flags, status, message):
    out = tmp_path / "out.ingot"
    assert message in ingot_error(
        "compile", model, "--target", "gfx908", *flags, "-o", out, status=status
    )
    assert not out.exists()
