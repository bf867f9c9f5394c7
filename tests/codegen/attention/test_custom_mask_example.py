"""Runs examples/custom_mask as its README says."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from mask_terms import Grid
from numpy_attention import Layer, attend

from harness import BUILD, ROOT, run
from harness.accuracy import BOUNDS, assert_accurate, measure
from harness.artifact import Artifact
from harness.models import TINY_LLAMA, random_tokens
from harness.reference import read_model, reference_logits

EXAMPLE = ROOT / "examples" / "custom_mask"


def follow_readme(block, folder, **variables):
    """Runs one of the README's shell blocks in a copy of the example."""
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    script = re.findall(r"```sh\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)[block]
    path = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return run("bash", "-ec", script, cwd=folder, env={"PATH": path, **variables}).stdout


def test_a_model_gets_an_edited_mask(store, tmp_path, monkeypatch):
    gguf = store.gguf(TINY_LLAMA)
    printed = follow_readme(0, tmp_path, MODEL=gguf)
    assert "keeps the first 4 and the last 64 tokens" in printed

    tokens, model = random_tokens(TINY_LLAMA, 150), read_model(gguf)
    logits = Artifact(tmp_path / "streaming.ingot").logits(tokens, "-ub", 40)
    assert measure(logits, reference_logits(model, tokens)).worst_row > 0.1
    visible = Grid(np.arange(150), 150).visible("and(causal, or(window(64), first(4)))")
    monkeypatch.setattr("harness.reference._visible", lambda *_: visible)
    assert_accurate(logits, reference_logits(model, tokens), BOUNDS["f16"])


def test_the_small_module(tmp_path):
    follow_readme(1, tmp_path)
    table = safetensors.numpy.load_file(tmp_path / "table.safetensors")["table"]
    tables = dict.fromkeys("qkv", table.reshape(-1, 2, 32))
    mask = "or(spans, and(causal, or(chunked(4), first(1))))"
    layer = Layer(mask, heads=2, kv_heads=2, k="q8_0", scale=0.125, softcap=30, alibi=8)
    expected = attend(layer, tables, list(range(12)), "gfx1100", spans=[(2, 6)])
    expected.check(np.load(tmp_path / "result.npy"))
