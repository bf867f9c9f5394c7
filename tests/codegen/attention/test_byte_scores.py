"""--byte-scores multiplies K as int8 or fp8: exactly so, and at a measured cost in accuracy."""

import numpy as np
import pytest
from attention_rig import Decoder, matrix_instructions, write_model
from cache_rounding import fp8_type, largest, rotate, round_to
from numpy_attention import Layer

from harness import ingot_error
from harness.cases import cases

BYTE_PRODUCTS = ("i8", "iu8", "fp8")
EVERY_CASE = [
    *[
        (key, target)
        for key in ["q8_0", "q5_0", "q4_0", "iq4_nl"]
        for target in ["gfx942", "gfx1201"]
    ],
    *[("q8_0", target) for target in ["gfx90a", "gfx1030", "gfx1100"]],
    *[("fp8", target) for target in ["gfx942", "gfx950", "gfx1201"]],
]
QUICK = [("q5_0", "gfx1201"), ("iq4_nl", "gfx942"), ("q8_0", "gfx1100"), ("fp8", "gfx942")]


def representable(queries, layer, target):
    """The queries that rounding to bytes, with a scale for each head, leaves as they are."""
    rotation, _ = layer.rotations(True)
    heads = rotate(queries, rotation)
    top = largest(fp8_type(target)) if layer.k == "fp8" else 127
    scaled = heads / np.abs(heads).max(axis=-1, keepdims=True) * top
    codes = round_to(scaled, fp8_type(target)) if layer.k == "fp8" else np.round(scaled)
    # A power of two keeps them exact in f16 too, as the expected values have them.
    return rotate(codes / 2 ** np.round(np.log2(top / 2.7)), rotation).astype(np.float32)


@pytest.mark.parametrize(("key", "target"), cases(EVERY_CASE, QUICK))
def test_only_the_rounding_of_queries_changes_the_result(store, key, target):
    layer = Layer(heads=4, dim=128, k=key)
    decoder = Decoder(layer)
    [tables] = decoder.tables
    # The first 70 tokens have queries that lose nothing; the others show what rounding costs.
    tables["q"][:70] = representable(tables["q"][:70], layer, target)
    rig = decoder.compile(store, target, "--byte-scores")
    rig.check_both_phases(70)

    tokens = range(70, 128)
    logits, steps = rig.read(tokens)
    assert any(name.endswith(BYTE_PRODUCTS) for name in matrix_instructions(steps))
    expected = rig.expected(tokens).heads
    error = np.linalg.norm(logits.reshape(expected.shape) - expected) / np.linalg.norm(expected)
    print(f"{key} on {target}: byte scores change attention's result by {error:.2%}")
    # Rounding errs by 0.7% of a typical element in int8, and by 2.7% in E4M3. Scores spread by 1.5.
    assert 0.001 < error < 1.5 * (0.027 if key == "fp8" else 0.007)


@pytest.mark.parametrize(
    ("key", "target", "cause"),
    [
        ("f16", "gfx942", "keys are f16"),
        ("q4_1", "gfx942", "keys are q4_1"),
        ("fp8", "gfx1100", "none for gfx1100"),
    ],
)
def test_keys_that_are_not_bytes_are_refused(store, tmp_path, key, target, cause):
    decoder = Decoder(Layer(k=key))
    model = write_model(store, decoder.text(), decoder.weights())
    flags = ["--target", target, "--byte-scores", "-o", tmp_path / "out.ingot"]
    assert cause in ingot_error("compile", *model, *flags)
