"""On a large GPU, a model with long rows reads up to 256 tokens with thin matmuls."""

from dataclasses import replace

import numpy as np
import pytest

from harness import families, ingot
from harness.accuracy import BOUNDS, assert_accurate
from harness.cases import cases
from harness.families import DeltaNet, Experts, Sizes, with_steady_routes
from harness.gguf_file import write_gguf
from harness.tiny_models import interpreted_logits

# Only the last step is deep enough to split its attention.
STEP, LENGTH = 110, 1100
SIZES = Sizes(context=2048, layers=2, width=128, hidden=2048)
MODELS = {
    "dense": families.llama(replace(SIZES, layers=1)),
    "experts": with_steady_routes(
        families.qwen35moe(SIZES, DeltaNet(interval=2), Experts(hidden=64))
    ),
}


@pytest.mark.parametrize(
    ("name", "target"),
    cases(
        [(name, target) for name in MODELS for target in ["gfx908", "gfx90a", "gfx942", "sm_90"]],
        quick=[("dense", "gfx942"), ("experts", "gfx90a")],
    ),
)
def test_steps_of_that_size_are_right(store, tmp_path, name, target):
    model = write_gguf(tmp_path / "m.gguf", MODELS[name], "Q8_0")
    tokens = np.random.default_rng(0).integers(Sizes.vocabulary, size=LENGTH).tolist()
    artifact = store.compile(model, "--activations", "f16", "--self-test", target=target)
    steps = artifact.stats(tokens[:STEP], 1)["steps"]
    assert steps[0]["variant"] == "prefill_wide"
    expected = interpreted_logits(model, tokens=tokens)
    assert_accurate(artifact.logits(tokens, "-ub", STEP), expected, BOUNDS["f16"])
    assert ingot("verify", artifact.path, "--device", "sim").stdout.endswith("PASS\n")
