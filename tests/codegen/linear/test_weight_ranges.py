"""A product in f16 is as accurate for weights outside f16's range as for any others."""

import numpy as np
import pytest
from linear_rig import FACTOR_OFFSETS, Graph, Matrix, check, exact_inputs

from harness.cases import cases

# The first flushes f16 denormals.
TARGETS = ["gfx90a", "gfx1100"]
TOLERANCE = 2e-3
FLOATS = [("F16", -14), ("BF16", -11), ("BF16", -40), ("BF16", 25), ("F32", -70), ("MXFP4", -40)]


@pytest.mark.parametrize(
    ("type_name", "exponent"),
    cases(
        FLOATS + [(name, exponent) for name in FACTOR_OFFSETS for exponent in [-12, 22]],
        quick=[("F16", -14), ("BF16", -40), ("BF16", 25), ("MXFP4", -40), ("Q4_K", -12)],
    ),
)
def test_small_and_large_weights(store, type_name, exponent):
    graph = Graph()
    x = graph.embed(Matrix.of(exact_inputs(256)))
    y = graph.linear(x, Matrix(type_name, 48, 256, exponent=exponent))
    check(store, graph, y, TARGETS, TOLERANCE, "--activations", "f16")


def test_small_quantized_weights_that_share_an_input_with_floats(store):
    graph = Graph()
    x = graph.embed(Matrix.of(exact_inputs(256)))
    gate = graph.linear(x, Matrix("Q4_0", 48, 256, exponent=-10))
    up = graph.linear(x, Matrix("BF16", 48, 256, exponent=-30))
    check(store, graph, graph.combine("mulf", gate, up), TARGETS, 2 * TOLERANCE)


def test_small_rows_among_usual_ones(store):
    values = np.random.default_rng(0).normal(0, 0.1, (64, 64))
    sizes = np.where(np.arange(64) % 3 == 0, 2.0**-18, 1)
    graph = Graph()
    x = graph.linear(graph.embed(Matrix.of(exact_inputs(64))), Matrix.of(values * sizes[:, None]))
    y = graph.combine("mulf", x, graph.embed(Matrix.of(np.tile(1 / sizes, (70, 1)))))
    check(store, graph, y, TARGETS, TOLERANCE)
