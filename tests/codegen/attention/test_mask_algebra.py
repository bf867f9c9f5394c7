"""Hundreds of masks through the passes alone: simplification and key ranges against brute force."""

import random
import re

import numpy as np
import pytest
from attention_rig import sum_of
from mask_terms import Grid, random_mask, random_spans
from numpy_attention import Layer

from harness import program, run

LENGTH = 200
SEPARATOR = "// -----\n"

INTEGER_OPS = {
    "addi": np.add,
    "subi": np.subtract,
    "remsi": np.fmod,
    "minsi": np.minimum,
    "maxsi": np.maximum,
}


@pytest.fixture(scope="module")
def cases(sweep):
    draw = random.Random(0)
    tensor = np.random.default_rng(0).random((LENGTH, LENGTH)) < 0.5
    return [
        (
            random_mask(draw, depth=draw.randint(1, 3)),
            Grid(np.arange(LENGTH), LENGTH, random_spans(draw, LENGTH), tensor),
        )
        for _ in range(3000 if sweep else 300)
    ]


def after_passes(masks, *passes):
    modules = [sum_of([Layer(mask)], LENGTH, LENGTH) for mask in masks]
    flags = ["--split-input-file", "--canonicalize", *passes]
    return run(program("ingot-opt"), *flags, stdin=SEPARATOR.join(modules)).stdout.split(SEPARATOR)


def simplified(masks):
    return [re.search(r"#llm\.mask<(.*?)>", module)[1] for module in after_passes(masks)]


def test_simplification_keeps_the_meaning(cases):
    for (mask, grid), simpler in zip(cases, simplified(mask for mask, _ in cases), strict=True):
        assert (grid.visible(mask) == grid.visible(simpler)).all(), f"{mask} became {simpler}"


def test_simplification_drops_idle_terms():
    results = {
        "and(window(8), causal, window(4))": "and(causal, window(4))",
        "or(causal, and(causal, tensor))": "causal",
        "or(ahead(0), ahead(3))": "ahead(3)",
        "and(chunked(8), chunked(32), full)": "chunked(8)",
        "or(spans, full)": "full",
    }
    assert simplified(results) == list(results.values())


def key_ranges(module, grid):
    """Interprets a kernel's `ranges` region for all queries. Gives (begin, end, exact) triples."""
    header, *lines, last = re.search(r"ranges \{\n(.*?)\n *\}", module, re.DOTALL)[1].splitlines()
    spans = np.zeros((2, LENGTH), int)
    for begin, end in grid.spans:
        spans[:, begin:end] = [[begin], [end]]
    # The token, its head, its position, its index in the step, and its span.
    fields = [None, None, grid.positions, None, *spans]
    values = dict(zip(re.findall(r"%\w+", header), fields, strict=True))
    for line in lines:
        result, op, operands = re.fullmatch(
            r" *(\S+) = arith\.(\w+) (.*?)( : i32)?", line
        ).groups()[:3]
        if op == "constant":
            values[result] = np.full(LENGTH, int({"true": 1, "false": 0}.get(operands, operands)))
        else:
            values[result] = INTEGER_OPS[op](*[values[name] for name in operands.split(", ")])
    results = [values[name] for name in re.findall(r"%[\w-]+", last)]
    return np.reshape(results, (-1, 3, LENGTH, 1))


def test_key_ranges_hold_the_visible_keys_and_no_other(cases):
    passes = [
        "--llm-plan-pages",
        "--llm-fuse",
        "--kernel-configure=target=gfx1100",
        "--kernel-select",
    ]
    modules = after_passes([mask for mask, _ in cases], *passes)
    keys = np.arange(LENGTH)
    for (mask, grid), module in zip(cases, modules, strict=True):
        begin, end, exact = key_ranges(module, grid).swapaxes(0, 1)
        inside = (begin <= keys) & (keys < end)
        # Keys in a range are visited. Those in an exact one may skip the predicate.
        for tensor, ranges in [(True, inside), (False, inside & (exact != 0))]:
            wanted = Grid(grid.positions, LENGTH, grid.spans, tensor).visible(mask)
            assert (ranges.any(axis=0) == wanted).all(), mask
