"""Ops whose answer is exact or an error: doubles, integers, branches and cumulative sums."""

import numpy as np
import pytest

from harness.artifact import BOTH_VENDORS
from harness.cases import cases
from harness.plain_graphs import (
    TARGETS,
    PlainGraph,
    assert_close,
    compile_error,
    normal,
    parse,
    runtime_outputs,
)

DOUBLE = "Cast<to = 11>"
FLOAT = "Cast<to = 1>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"d = {DOUBLE}(i) [gap] e = Sub(d, epoch) y = {FLOAT}(e)", "'gap' computes in double"),
        (f"d = {DOUBLE}(x) s = Mul(d, d) [gap] e = Sub(s, d) y = {FLOAT}(e)", "'gap' computes in"),
        (f"d = {DOUBLE}(x) [test] y = Less(d, tenth)", "'test' computes in double"),
        (f"d = {DOUBLE}(i) [back] y = Cast<to = 7>(d)", "'back' computes in double"),
        (f"d = {DOUBLE}(x) [norm] e = ReduceL2(d) y = {FLOAT}(e)", "'norm' computes in double"),
        (f"y = {DOUBLE}(x)", "the output 'y' is double"),
        ("y = LayerNormalization<stash_type = 11>(x, x)", "stash_type is float64"),
        ("y = Pow(i, half)", "only for a whole exponent"),
        ("y = Div(i, zero)", "divides an integer by 0"),
        ("y = ReduceL2(i)", "sqrt is not defined on int64"),
        ("y = Gemm<alpha = 0.5>(i, i)", "integers need whole factors"),
    ],
)
def test_what_cannot_be_exact_is_refused(body, expected, tmp_path):
    constants = {"epoch": 1.7e9, "tenth": 0.1, "half": np.float32(0.5), "zero": 0}
    model = parse(f"g (float[2, 2] x, int64[2, 2] i) => (y) {{ {body} }}", **constants)
    assert expected in compile_error(model, tmp_path)


def test_doubles_that_can_be_exact(tmp_path):
    model = parse(
        f"""g (float[3] x) => (shifted, squares, picked) {{
            gap = Sub(later, epoch)
            narrow = {FLOAT}(gap)
            shifted = Add(x, narrow)
            wide = {DOUBLE}(x)
            product = Mul(wide, wide)
            squares = {FLOAT}(product)
            largest = Max(wide, table)
            picked = {FLOAT}(largest)
        }}""",
        later=1700000030.0,
        epoch=1700000001.0,
        table=[0.1, 0.2, 0.3],
    )
    inputs = {"x": normal(0, 3)}
    assert_close(PlainGraph(model, tmp_path).run(inputs), runtime_outputs(model, inputs), 0)


def test_a_size_may_be_a_double(tmp_path):
    model = parse(
        f"""g (float[n, m] x) => (y) {{
        size = Shape<start = 1>(x)
        [widen] wide = {DOUBLE}(size)
        root = Sqrt(wide)
        scale = {FLOAT}(root)
        y = Div(one, scale)
    }}""",
        one=np.float32(1),
    )
    graph, inputs = PlainGraph(model, tmp_path), {"x": normal(0, 2, 7)}
    assert_close(graph.run(inputs), runtime_outputs(model, inputs), 0)
    assert "'widen': it makes a double of a size" in graph.error({"x": normal(0, 0, 2**24 + 1)})


def test_angles_of_every_magnitude(tmp_path):
    model = parse("g (float[n] x) => (sine, cosine) { sine = Sin(x) cosine = Cos(x) }")
    signs = np.float32([[1], [-1]])
    x = (signs * np.float32(2.0 ** np.arange(0, 128, 0.37))).ravel()
    found = PlainGraph(model, tmp_path).run({"x": x})
    np.testing.assert_allclose(found["sine"], np.sin(np.float64(x)), 0, 1e-6)
    np.testing.assert_allclose(found["cosine"], np.cos(np.float64(x)), 0, 1e-6)


def test_integer_arithmetic(tmp_path):
    model = parse("""g (int64[2] base, float[2] times, float[2] x, int64[2] count, int64[1, 1] a)
                       => (power, signed, quotient, tripled) {
        [raise] power = Pow(base, times)
        signed = Pow(x, count)
        [share] quotient = Div(base, count)
        tripled = Gemm<alpha = 3.0>(a, a)
    }""")
    inputs = {
        "base": np.int64([3, -16777217]),
        "times": np.float32([39, 2]),
        "x": np.float32([-1, -1]),
        "count": np.int64([2**40 + 1, 2]),
        "a": np.int64([[100001]]),
    }
    graph = PlainGraph(model, tmp_path)
    assert {name: value.tolist() for name, value in graph.run(inputs).items()} == {
        "power": [3**39, 16777217**2],
        "signed": [-1, 1],
        "quotient": [0, -8388608],
        "tripled": [[3 * 100001**2]],
    }
    assert "'raise': an integer's power" in graph.error({**inputs, "times": np.float32([1, 0.5])})
    assert "'share': it divides an" in graph.error({**inputs, "count": np.int64([1, 0])})


def test_functions_at_the_ends_of_float32(tmp_path):
    model = parse("""g (float[5] x) => (clipped, logarithm, root, soft, sine) {
        clipped = Clip(x)
        logarithm = Log(x)
        root = Sqrt(x)
        soft = Softplus(x)
        sine = Sin(x)
    }""")
    inputs = {"x": np.float32([np.inf, -np.inf, 1e-40, -20, 1e-6])}
    found = PlainGraph(model, tmp_path).run(inputs)
    with np.errstate(invalid="ignore"):
        x = np.float64(inputs["x"])
        expected = {"logarithm": np.log(x), "root": np.sqrt(x), "sine": np.sin(x)}
    expected |= {"soft": np.logaddexp(x, 0), "clipped": runtime_outputs(model, inputs)["clipped"]}
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, 2e-6, err_msg=name)


def test_a_computed_size_of_zero_is_not_taken_for_zero(tmp_path):
    text = """g (float[a, b] x) => (y) {
        columns = Shape<start = 1>(x)
        rows = Shape<end = 1>(x)
        shape = Concat<axis = 0>(columns, rows)
        y = Reshape(x, shape)
    }"""
    graph = PlainGraph(parse(text), tmp_path)
    assert graph.run({"x": normal(0, 2, 3)})["y"].shape == (3, 2)
    assert "without allowzero would stand for 2" in graph.error({"x": normal(0, 2, 0)})


BRANCHES = """g (float[n] x, int64[2] ids, float[1] level) => (y) {
    positive = Greater(level, zero)
    y = If<then_branch = first () => (a) {
        [lookup] picked = Gather(x, ids)
        high = Greater(level, one)
        a = If<then_branch = inner () => (c) {
            [pairs] paired = Reshape(x, two_by_three)
            sums = ReduceSum<keepdims = 0>(paired, last)
            c = Add(sums, picked)
        }, else_branch = other () => (d) { d = Neg(picked) }>(high)
    }, else_branch = second () => (b) {
        [quads] square = Reshape(x, two_by_two)
        b = MatMul(square, pair)
    }>(positive)
}"""


def test_a_branch_that_is_not_taken_cannot_fail(tmp_path):
    constants = {"zero": np.float32(0), "one": np.float32(1), "pair": np.float32([2, 3])}
    model = parse(BRANCHES, two_by_three=[2, 3], two_by_two=[2, 2], last=[1], **constants)
    graph = PlainGraph(model, tmp_path)

    def inputs(size, index, level):
        return {"x": normal(0, size), "ids": np.int64([0, index]), "level": np.float32([level])}

    for fitting in [inputs(4, 99, -1), inputs(1, 0, 0.5), inputs(6, 5, 2)]:
        assert_close(graph.run(fitting), runtime_outputs(model, fitting), 1e-6)
    assert "'lookup': an index is out of range" in graph.error(inputs(4, 99, 0.5))
    assert "'pairs': cannot reshape [4] to [2, 3]" in graph.error(inputs(4, 0, 2))
    assert "'quads': cannot reshape [1] to [2, 2]" in graph.error(inputs(1, 0, -1))


NEVER_FITS = {
    "Reshape(x, three)": "cannot reshape [4] to [3]",
    "Div(x, zero)": "it divides an integer by 0",
}


@pytest.mark.parametrize(("op", "reason"), NEVER_FITS.items())
def test_a_branch_that_can_never_fit_fails_only_when_taken(op, reason, tmp_path):
    def branch(name, op):
        return f"{name} () => ({name}_y) {{ [{name}] {name}_t = {op} {name}_y = Abs({name}_t) }}"

    def choices(other):
        text = f"""g (int64[4] x, bool c, bool d) => (y, z) {{
            y = If<then_branch = {branch("a", op)}, else_branch = {branch("b", other)}>(c)
            z = If<then_branch = {branch("e", "Neg(x)")}, else_branch = {branch("f", op)}>(d)
        }}"""
        return parse(text, three=[3], zero=0)

    def inputs(c, d):
        return {"x": np.int64([1, -2, 3, -4]), "c": np.array(c), "d": np.array(d)}

    graph = PlainGraph(choices("Mul(x, x)"), tmp_path)
    found = graph.run(inputs(False, True))
    assert (found["y"].tolist(), found["z"].tolist()) == ([1, 4, 9, 16], [1, 2, 3, 4])
    assert f"'a': {reason}" in graph.error(inputs(True, True))
    assert f"'f': {reason}" in graph.error(inputs(False, False))
    assert f"'a': {reason}" in compile_error(choices(op), tmp_path)


def test_equal_ops_of_both_branches_do_not_run_on_sizes_that_do_not_fit(tmp_path):
    def branch(name, op):
        return f"""{name} () => ({name}_y) {{
            [{name}] {name}_rows = Reshape(x, shape)
            {name}_sum = ReduceSum({name}_rows)
            {name}_y = {op}({name}_sum)
        }}"""

    text = f"""g (float[n] x, bool c) => (y) {{
        y = If<then_branch = {branch("a", "Neg")}, else_branch = {branch("b", "Abs")}>(c)
    }}"""
    graph = PlainGraph(parse(text, shape=[300, 300]), tmp_path)
    assert "'b': cannot reshape [1]" in graph.error({"x": normal(0, 1), "c": np.array(False)})


@pytest.mark.parametrize("target", cases(TARGETS, quick=TARGETS))
def test_cumulative_sums(target, tmp_path):
    model = parse(
        """g (float[a, b] x, int64[a, b] i) => (along, down, counts) {
            along = CumSum(x, one)
            down = CumSum<exclusive = 1, reverse = 1>(x, zero)
            counts = CumSum<reverse = 1>(i, one)
        }""",
        zero=0,
        one=1,
    )
    graph = PlainGraph(model, tmp_path, targets=[target])
    for shape in [(1, 1), (70, 131), (2, 0)]:
        inputs = {"x": normal(0, *shape), "i": np.int64(normal(1, *shape) * 1e12)}
        found, expected = graph.run(inputs), runtime_outputs(model, inputs)
        assert np.array_equal(found["counts"], expected["counts"])
        assert_close(found, expected, 2e-6)


def test_a_cumulative_sum_takes_linear_work(tmp_path):
    graph = PlainGraph(parse("g (int32[n] x) => (y) { y = CumSum(x, axis) }", axis=0), tmp_path)
    work = []
    for size in (1000, 8000):
        x = np.arange(size, dtype=np.int32)
        assert np.array_equal(graph.run({"x": x})["y"], np.cumsum(x))
        work.append(sum(sum(launch["instructions"].values()) for launch in graph.launches))
    assert work[1] < 10 * work[0]


@pytest.mark.parametrize("target", cases(BOTH_VENDORS, quick=["gfx942"]))
def test_many_workgroups_report_a_fault_at_once(target, tmp_path):
    text = """g (int64[n] ids) => (y) {
        [lookup] rows = Gather(table, ids)
        y = MatMul(rows, weights)
    }"""
    model = parse(text, table=normal(0, 50, 512), weights=normal(1, 512, 80))
    graph = PlainGraph(model, tmp_path, targets=[target])
    assert "'lookup': an index is out of range" in graph.error({"ids": np.full(200, 99)})
