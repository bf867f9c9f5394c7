"""Rounds on several GPUs give the text of the same GPUs without drafts."""

import re

import pytest

from harness import ingot, ingot_error
from harness.cases import cases
from harness.drafters import DRAFTED
from harness.tiny_models import TOKENS

HOT = ["-n", 30, "--temp", 9, "--top-k", 0, "--top-p", 1, "--min-p", 0, "--seed", 1]
SPLITS = {"tensors": ["--tensor-parallel", 2], "layers": ["--layer-split", "1,1"]}
NAMES = ["layers", "expert-layers", "block-recurrent", "small-windowed", "small-recurrent"]
EVERY = [*[(name, split) for name in NAMES for split in SPLITS], ("assistant", "layers")]


def accepted(result):
    return int(re.search(r"(\d+) of \d+ drafted", result.stderr)[1])


@pytest.mark.parametrize(
    ("name", "split"), cases(EVERY, [("layers", "tensors"), ("block-recurrent", "layers")])
)
def test_drafts_change_no_token_and_are_as_often_right(store, name, split):
    artifact = DRAFTED[name].compile(store, *SPLITS[split], "--self-test")
    for penalty in [[], ["--repeat-penalty", 1.3]]:
        drafted = artifact.run(TOKENS[:37], *HOT, *penalty)
        assert (
            drafted.stdout
            == artifact.run(TOKENS[:37], *HOT, *penalty, "--spec-type", "none").stdout
        )
        assert "stale" not in drafted.stderr
        assert (
            accepted(drafted)
            == accepted(DRAFTED[name].compile(store).run(TOKENS[:37], *HOT, *penalty))
            > 5
        )
    assert "\ndrafter " in ingot("verify", artifact.path, "--device", "sim").stdout


def test_an_assistant_needs_its_caches_on_its_own_gpu(store, tmp_path):
    pair = DRAFTED["assistant"]
    both = [pair.model_file(store), "-md", pair.drafter_file(store)]
    words = ["compile", *both, "--target", "gfx1100", "-o", tmp_path / "m.ingot"]
    assert "use --layer-split" in ingot_error(*words, "--tensor-parallel", 2)
    assert "must give the last GPU this layer" in ingot_error(*words, "--layer-split", "3,1")
