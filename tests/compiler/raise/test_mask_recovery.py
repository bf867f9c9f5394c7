"""In a plain graph a mask becomes terms only where that is proved, and is right either way."""

import re

import numpy as np
import pytest
from exports import download
from runtime_oracle import open_session

from harness import ingot
from harness.cases import cases
from harness.graph_writer import BOOL, FLOAT, LOWEST, GraphWriter

HEADS, SIZE, LONGEST = 2, 16, 48


class Masks:
    """Each method changes the scores of one attention."""

    def __init__(self):
        self.g = g = GraphWriter()
        self.qkv = [g.input(name, FLOAT, ["batch", HEADS, "length", SIZE]) for name in "qkv"]
        self.length = g.size("q", 2)
        self.unpadded = g.Unsqueeze(g.input("unpadded", BOOL, ["batch", "length"]), [1, 2])
        self.keys = g.Range(0, self.length, 1)
        self.queries = g.Unsqueeze(self.keys, [1])
        self.distance = g.Sub(self.queries, self.keys)
        self.earlier = g.LessOrEqual(self.keys, self.queries)

    def build(self, name):
        g = self.g
        scores = g.Mul(g.MatMul("q", g.Transpose("k", perm=[0, 1, 3, 2])), 0.4)
        weights = g.Softmax(getattr(self, name)(scores), axis=-1)
        g.output("out", g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), "v"))
        return g

    def sliced(self, constant):
        return self.g.slice(self.g.slice(constant, 0, 0, self.length), 1, 0, self.length)

    def adding(self, scores, shown, level):
        return self.g.Add(scores, self.g.Where(shown, 0.0, level))

    def trilu(self, scores):
        ones = self.g.Expand(True, self.g.shape(self.length, self.length))
        return self.g.Where(self.g.Trilu(ones, upper=0), scores, -np.inf)

    def ranges(self, scores):
        return self.g.Where(self.g.Greater(self.keys, self.queries), LOWEST, scores)

    def triangle(self, scores):
        return self.g.Add(scores, self.sliced(np.triu(np.full((LONGEST, LONGEST), LOWEST), 1)))

    def triangle_as_factor(self, scores):
        shown = self.sliced(np.tri(LONGEST))
        return self.g.Add(scores, self.g.Mul(self.g.Sub(1.0, shown), LOWEST))

    def constant_window(self, scores):
        shown = np.tri(LONGEST, dtype=bool) & ~np.tri(LONGEST, k=-5, dtype=bool)
        return self.g.Where(self.sliced(shown), scores, LOWEST)

    def window(self, scores):
        return self.adding(scores, self.g.And(self.earlier, self.g.Less(self.distance, 7)), LOWEST)

    def both_sides(self, scores):
        return self.adding(scores, self.g.LessOrEqual(self.g.Abs(self.distance), 3), -np.inf)

    def padding(self, scores):
        return self.adding(scores, self.unpadded, -np.inf)

    def finite_padding(self, scores):
        return self.adding(scores, self.unpadded, LOWEST)

    def causal_padding(self, scores):
        return self.adding(scores, self.g.And(self.earlier, self.unpadded), -np.inf)

    def finite_causal_padding(self, scores):
        return self.adding(scores, self.g.And(self.earlier, self.unpadded), LOWEST)

    def two_finite_masks(self, scores):
        return self.adding(self.adding(scores, self.earlier, LOWEST), self.unpadded, LOWEST)

    def finite_strictly_earlier(self, scores):
        return self.adding(scores, self.g.Less(self.keys, self.queries), LOWEST)

    def merely_small(self, scores):
        return self.adding(scores, self.earlier, -3.0)

    def flipped(self, scores, row, column):
        shown = np.tri(LONGEST, dtype=bool)
        shown[row, column] ^= True
        return self.g.Where(self.sliced(shown), scores, LOWEST)

    def one_hidden(self, scores):
        return self.flipped(scores, 5, 2)

    def one_shown(self, scores):
        return self.flipped(scores, 2, 30)

    def last_hidden(self, scores):
        return self.flipped(scores, LONGEST - 1, LONGEST - 2)

    def one_shown_far_out(self, scores):
        """No test of sample sizes would find this one."""
        g = self.g
        extra = g.And(g.Equal(self.queries, 1_000_000), g.Equal(self.keys, 1_000_003))
        return self.adding(scores, g.Or(self.earlier, extra), -np.inf)


# The mask, and whether a bias remains.
EXPECTED = {
    "trilu": ("causal", False),
    "ranges": ("causal", False),
    "triangle": ("causal", False),
    "triangle_as_factor": ("causal", False),
    "constant_window": ("and(causal, window(5))", False),
    "window": ("and(causal, window(7))", False),
    "both_sides": ("and(ahead(3), window(4))", False),
    "padding": ("tensor", False),
    "finite_padding": ("full", True),
    "causal_padding": ("and(causal, tensor)", False),
    "finite_causal_padding": ("and(causal, tensor)", False),
    "two_finite_masks": ("full", True),
    "finite_strictly_earlier": ("full", True),
    "merely_small": ("full", True),
    "one_hidden": ("full", True),
    "one_shown": ("full", True),
    "last_hidden": ("full", True),
    "one_shown_far_out": ("tensor", False),
}


def run_graph(artifact, inputs, folder, *flags):
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", values)
        flags = (*flags, "--input", f"{name}={folder / name}.npy")
    ingot("run", artifact.path, "--device", "sim", *flags, "--output-dir", folder / "results")
    return {path.stem: np.load(path) for path in (folder / "results").glob("*.npy")}


@pytest.mark.parametrize("name", EXPECTED)
def test_what_is_recovered(tmp_path, name):
    path = Masks().build(name).save(tmp_path / "model.onnx")
    text = ingot("compile", path, "--emit", "llm", "-o", "-").stdout
    [attention] = [line for line in text.splitlines() if "graph.attention" in line]
    mask = re.search(r"mask\((?:#llm.mask<)?(.*?)>?\) score", attention)[1]
    if mask.startswith("#"):
        mask = re.search(rf"{mask} = #llm.mask<(.*)>", text)[1]
    assert (mask, " bias(" in attention) == EXPECTED[name]
    assert "graph.softmax" not in text


@pytest.mark.parametrize("name", cases(EXPECTED, quick=["finite_causal_padding", "one_shown"]))
def test_results_match_onnx_runtime(store, tmp_path, name):
    path = Masks().build(name).save(tmp_path / "model.onnx")
    artifact = store.compile(path)
    if "padding" in name:
        assert "padding" in ingot("inspect", artifact.path).stdout.replace(str(tmp_path), "")
    if name.startswith("one_"):
        assert "causal" not in ingot("inspect", artifact.path).stdout
    random = np.random.default_rng(0)
    for length in (1, 37, LONGEST):
        inputs = {n: random.standard_normal((3, HEADS, length, SIZE), np.float32) for n in "qkv"}
        # Padding on the right, on the left, and throughout: the last two leave rows with no key.
        place = np.arange(length)
        inputs["unpadded"] = np.array([place < 20, place >= 9, place < 0])
        [expected] = open_session(path).run(None, inputs)
        np.testing.assert_allclose(
            run_graph(artifact, inputs, tmp_path)["out"], expected, atol=1e-5
        )


def test_minilm_has_one_attention_for_each_layer():
    path = download("Xenova/all-MiniLM-L6-v2", "*.json", "onnx/model.onnx") / "onnx/model.onnx"
    text = ingot("compile", path, "--emit", "llm", "-o", "-").stdout
    counts = {
        op: len(re.findall(rf"graph\.{op} ", text))
        for op in ["attention", "norm layer", "map gelu", "matmul", "softmax", "reduce"]
    }
    assert list(counts.values()) == [6, 13, 6, 0, 0, 0], counts
