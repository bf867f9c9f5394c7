"""What the commands do on simulated sm_90, and that a wrong kernel for it does not pass."""

import pytest

from harness import ingot_error
from harness.cases import cases
from harness.checks import assert_matches_reference, steps_of
from harness.models import TINY_LLAMA
from harness.paths import llvm_tool
from harness.reference import read_model
from harness.server_support import Server


@pytest.fixture
def model(store):
    return store.gguf(TINY_LLAMA, "Q8_0")


def test_stats_have_counts_but_no_cycles(store, model):
    stats = store.compile(model, target="sm_90").stats([1, 2, 3], 4)
    step = steps_of(stats, "decode")[-1]
    assert step["graph"]
    assert sum(launch["bytes_loaded"]["weights"] for launch in step["launches"]) > 0
    for launch in step["launches"]:
        assert set(launch) == {
            *["kernel", "role", "instructions", "bytes_loaded", "bytes_by_width"],
            *["workgroups", "waves"],
        }
        ends = launch["instructions"].get("ret", 0) + launch["instructions"].get("exit", 0)
        assert ends == launch["waves"]


@pytest.mark.parametrize("flags", [[], ["--exact"]])
def test_bench_is_refused(store, model, flags):
    artifact = store.compile(model, target="sm_90")
    message = ingot_error("bench", artifact.path, "--device", "sim", "-p", 4, "-n", 1, *flags)
    assert "sim:sm_90" in message and "no prices" in message


@pytest.mark.parametrize(
    ("flag", "value", "device"),
    cases(
        [("--tensor-parallel", 2, "sim"), ("--layer-split", "1,1", "sim:sm_90,gfx1100")],
        quick=[("--tensor-parallel", 2, "sim")],
    ),
)
def test_several_gpus(store, model, flag, value, device):
    artifact = store.compile(model, flag, value, target=device.partition(":")[2] or "sm_90")
    assert_matches_reference(artifact, read_model(model), "int8", device=device)
    assert steps_of(artifact.stats([1, 2], 4, device=device), "decode")[-1]["graph"]


@pytest.mark.sweep
def test_a_served_batch_gives_the_texts_of_single_requests(store):
    artifact = store.compile(store.gguf(TINY_LLAMA, "Q8_0", tokenizer=True), target="sm_90")
    with Server(artifact) as server:

        def complete(*prompts):
            body = {"prompt": prompts, "max_tokens": 6, "temperature": 0, "ignore_eos": True}
            return [choice["text"] for choice in server.ask("/v1/completions", body)["choices"]]

        first, second = complete([5, 6, 7], [9, 8])
        assert first != second
        assert complete([5, 6, 7]) + complete([9, 8]) == [first, second]
        assert "sm_90" in server.log()


# Each is a piece of Hopper.h, and a misreading of the manual to put in its place.
WRONG_LAYOUTS = {
    "the registers of A": ('"r"(lower[0]), "r"(upper[1])', '"r"(upper[1]), "r"(lower[0])'),
    "the rows of the result": ("element / 2 * 8 + group * 2 + element % 2", "group * 4 + element"),
}


@pytest.mark.parametrize("layout", cases(WRONG_LAYOUTS, quick=["the registers of A"]))
def test_a_wrong_fragment_layout_fails(store, model, tmp_path, layout):
    right, wrong = WRONG_LAYOUTS[layout]
    clang = tmp_path / "clang"
    clang.write_text(
        f"""#!/bin/bash
        source=$(cat) right='{right}' wrong='{wrong}'
        exec {llvm_tool("clang")} "$@" <<<"${{source/"$right"/"$wrong"}}"
        """
    )
    clang.chmod(0o755)
    planted = store.compile(model, target="sm_90", env={"INGOT_CLANG": clang})
    planted.logits([1, 2, 3])
    with pytest.raises(AssertionError, match="worst"):
        assert_matches_reference(planted, read_model(model), "int8")
