"""Decoders of nothing but linear layers, and the steps that reach each of their kernels."""

import json
import tempfile
from pathlib import Path

import gguf
import numpy as np

from harness import built_test_program, run
from harness.decoder_text import DecoderText
from harness.gguf_file import weight_type

TOKENS = 70

# Where a block keeps its f16 factors.
FACTOR_OFFSETS = {
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q8_0": [0],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_NL": [0],
    "IQ4_XS": [0],
    "IQ3_S": [0],
    "IQ3_XXS": [0],
    "MXFP4": [],
}


class Matrix:
    """A matrix in a GGUF type. A quantized one has random codes and sub-scales.

    Its weights are 2^exponent times their usual size.
    """

    def __init__(self, type_name, rows, columns, seed=0, exponent=0):
        self.type_name, self.stored = type_name, weight_type(type_name)
        random = np.random.default_rng([seed, rows, columns])
        if type_name in FACTOR_OFFSETS:
            weights, size = gguf.GGML_QUANT_SIZES[self.stored]
            blocks = random.integers(256, size=(rows, columns // weights, size), dtype=np.uint8)
            for offset in FACTOR_OFFSETS[type_name]:
                factors = random.normal(0, 1e-3 * 2.0**exponent, (*blocks.shape[:2], 1))
                blocks[..., offset : offset + 2] = factors.astype(np.float16).view(np.uint8)
            if type_name == "MXFP4":
                blocks[..., 0] = random.integers(119, 124, blocks.shape[:2]) + exponent
            self.data = blocks.reshape(rows, -1)
        else:
            values = random.normal(0, 0.1 * 2.0**exponent, (rows, columns)).astype(np.float32)
            self.data = gguf.quantize(values, self.stored)
        self.values = gguf.dequantize(self.data, self.stored).astype(np.float64)

    @classmethod
    def of(cls, values):
        matrix = cls.__new__(cls)
        matrix.type_name, matrix.stored = "F32", weight_type("F32")
        matrix.data, matrix.values = values.astype(np.float32), values
        return matrix

    def rounded(self, type_name):
        stored = weight_type(type_name)
        return gguf.dequantize(gguf.quantize(self.data, stored), stored)


def exact_inputs(columns):
    """Rows that int8 holds exactly: each eight integers include 127, and a block has a scale."""
    random = np.random.default_rng(columns)
    values = random.integers(-127, 128, (TOKENS, columns)).astype(np.float64)
    values[:, 3::8] = 127 * random.choice([-1, 1], values[:, 3::8].shape)
    scales = 2.0 ** random.integers(-8, -4, (TOKENS, -(-columns // 32)))
    return values * np.repeat(scales, 32, axis=1)[:, :columns]


class Graph:
    """Builds a decoder's text, and computes with NumPy what each token should give."""

    def __init__(self):
        self.text, self.weights, self.values = DecoderText(context=128), {}, {}

    def _having(self, result, values):
        self.values[result] = values
        return result

    def weight(self, matrix):
        name = f"w{len(self.weights)}"
        self.weights[name] = matrix.data, matrix.stored
        return self.text.weight(name, *matrix.values.shape, element=matrix.type_name)

    def embed(self, table):
        return self._having(self.text.embedding(self.weight(table)), table.values[:TOKENS])

    def linear(self, x, matrix):
        product = self.text.linear(x, self.weight(matrix))
        return self._having(product, self.values[x] @ matrix.values.T)

    def norm(self, x, epsilon):
        rows = self.values[x]
        gain = Matrix.of(np.random.default_rng(1).uniform(0.5, 2, rows.shape[1]))
        normed = self.text.norm(x, self.weight(gain), epsilon=epsilon)
        root = np.sqrt(np.mean(rows**2, axis=1, keepdims=True) + epsilon)
        return self._having(normed, rows / root * gain.values)

    def combine(self, op, a, b):
        function = {"addf": np.add, "mulf": np.multiply}[op]
        return self._having(self.text.combine(op, a, b), function(self.values[a], self.values[b]))

    def compile(self, store, result, targets, *flags):
        model = store.module(self.text.finish(result), self.weights)
        return store.compile(*model, *flags, target=",".join(targets))


# The tokens of each sequence of a step.
STEPS = {
    "decode": [[5]],
    "decode_batch": [[token] for token in range(19)],
    "decode_wide": [[token] for token in range(41)],
    "prefill_short": [[1, 2, 3]],
    "prefill": [list(range(TOKENS))],
}


def _errors_by_variant(artifact, target, expected, steps):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        actions = [
            {
                "op": "step",
                "logits": str(folder / f"{index}.npy"),
                "sequences": [{"tokens": tokens} for tokens in step],
            }
            for index, step in enumerate(steps)
        ]
        script = {"device": f"sim:{target}", "pool_pages": [], "actions": actions}
        (folder / "script.json").write_text(json.dumps(script))
        printed = run(built_test_program("ingot-steps"), artifact.path, folder / "script.json")
        errors = {}
        for line, action, step in zip(printed.stdout.splitlines(), actions, steps, strict=True):
            wanted = expected[np.concatenate(step)]
            error = np.linalg.norm(np.load(action["logits"]) - wanted, axis=1)
            errors[json.loads(line)["variant"]] = float(
                np.max(error / np.linalg.norm(wanted, axis=1))
            )
        return errors


def worst_errors(artifact, target, expected, variants=STEPS):
    """The largest relative error of a row, in a step of each variant."""
    errors = _errors_by_variant(artifact, target, expected, [STEPS[name] for name in variants])
    if "prefill_wide" in errors:
        errors |= _errors_by_variant(artifact, target, expected, [STEPS["prefill"] * 4])
    assert [name for name in errors if name != "prefill_wide"] == list(variants)
    return errors


def check(store, graph, result, targets, tolerance, *flags, variants=STEPS):
    artifact = graph.compile(store, result, targets, *flags)
    for target in targets:
        errors = worst_errors(artifact, target, graph.values[result], variants)
        assert all(error <= tolerance for error in errors.values()), (target, errors)
    return artifact
