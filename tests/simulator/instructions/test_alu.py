"""Whatever instructions clang picks for an expression, the simulator must give NumPy's value.

Each expression runs on values that differ by lane, and on values that are the same in a whole
wave, for which clang picks the scalar ALU.
"""

import ml_dtypes
import numpy as np
import pytest
from alu_cases import DTYPES, cases_for

from harness.simulated_gpu import MAIN_TARGETS, Gpu, KernelError, compile_hip

COUNT = 1000  # No multiple of a wave, so that the last one has inactive lanes.


def kernel_source(index, case):
    def spell(name):
        return name if case.width == 1 else f"Vector<{name}, {case.width}>"

    operand, result = spell(case.type), spell(case.result or case.type)
    return f"""
DEVICE static {result} compute{index}({operand} a, {operand} b, {operand} c) {{
  return {case.expression};
}}
KERNEL void case{index}(const {operand} *__restrict in, {result} *__restrict out) {{
  u32 at = GROUP;
  out[{COUNT} + at] = compute{index}(in[at], in[{COUNT} + at], in[{2 * COUNT} + at]);
  if (at == 0)
    for (at = THREAD; at < {COUNT}; at += 64)
      out[at] = compute{index}(in[at], in[{COUNT} + at], in[{2 * COUNT} + at]);
}}
"""


def draw(random, dtype, count, limit):
    """A third each of arbitrary bits, ordinary values and edge values."""
    arbitrary = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        ordinary = random.integers(-50, 50, count).astype(dtype)
        edges = np.array([0, 1, info.min, info.max, info.max - 1, info.max // 2 + 1], dtype)
    else:
        info = ml_dtypes.finfo(dtype)
        ordinary = (random.normal(size=count) * 10 ** random.uniform(-3, 2, count)).astype(dtype)
        edges = np.array(
            [0, 0.5, 1, 2.5, info.max, info.tiny, info.smallest_subnormal, np.inf], dtype
        )
        edges = np.concatenate([edges, -edges])
    kinds = [arbitrary, ordinary, random.choice(edges, count)]
    values = np.stack(kinds)[random.integers(0, 3, count), np.arange(count)]
    if dtype.kind not in "iu":
        # Quiet NaNs only: C leaves open what minnum makes of a signalling one.
        values[np.isnan(values)] = np.nan
    if limit:
        values[~(abs(values) <= limit)] = 1.5
    return values


def agrees(actual, expected, ulps):
    same = actual == expected
    if expected.dtype.kind in "iu":
        return same
    if ulps:
        same |= abs(actual - expected) <= ulps * abs(np.spacing(expected))
    return same | (np.isnan(actual) & np.isnan(expected))


def find_mismatch(gpu, index, case):
    inputs = draw(
        np.random.default_rng(index), DTYPES[case.type], 3 * COUNT * case.width, case.limit
    )
    inputs = inputs.reshape(3, -1)
    expected = np.asarray(case.meaning(*inputs)).astype(DTYPES[case.result or case.type])
    outputs = np.zeros((2, expected.size), expected.dtype)
    gpu.launch(f"case{index}", inputs, outputs, grid=COUNT)
    for mode, actual in zip(("by lane", "uniform"), outputs, strict=True):
        for at in np.flatnonzero(~agrees(actual, expected, case.ulps)):
            return f"{mode}: {inputs[:, at]} gives {actual[at]}, expected {expected[at]}"
    return None


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_expressions_match_numpy(target):
    cases = cases_for(target)
    source = "".join(kernel_source(*entry) for entry in enumerate(cases))
    image = compile_hip(source, target, "-ffp-contract=off", "-fno-unroll-loops")
    gpu = Gpu(target, image)
    failures = []
    for index, case in enumerate(cases):
        try:
            with np.errstate(all="ignore"):
                problem = find_mismatch(gpu, index, case)
        except KernelError as error:
            problem, gpu = error, Gpu(target, image)
        if problem:
            failures.append(f"case{index}, {case.type} `{case.expression}`: {problem}")
    assert not failures, "\n".join(failures)
