"""The onnx package's backend cases: a seeded sample, and with --sweep all of them."""

import random

import pytest
from backend_cases import claimed_cases, joined, mismatches

from harness.plain_graphs import TARGETS, PlainGraph

BATCHES = 8


def cases_of(kind):
    is_attention = kind == "attention"
    return [c for c in claimed_cases() if c.name.startswith("test_attention_") == is_attention]


def check(cases, folder):
    model, inputs = joined(cases)
    graph = PlainGraph(model, folder, targets=TARGETS)
    wrong = []
    for target in TARGETS:
        outputs = graph.run(inputs, target)
        wrong += [f"{target}: {line}" for case in cases for line in mismatches(case, outputs)]
    assert not wrong, "\n".join(wrong)
    print(f"{len(cases)} cases")


@pytest.mark.parametrize(("kind", "count"), [("attention", 6), ("other", 60)])
def test_sample(kind, count, tmp_path):
    check(random.Random(5).sample(cases_of(kind), count), tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("batch", range(BATCHES))
@pytest.mark.parametrize("kind", ["attention", "other"])
def test_all(kind, batch, tmp_path):
    # Neighbours stay together, since they often share their kernels.
    cases = cases_of(kind)
    check(cases[batch * len(cases) // BATCHES : (batch + 1) * len(cases) // BATCHES], tmp_path)
