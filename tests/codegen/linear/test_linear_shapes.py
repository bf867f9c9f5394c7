"""The shapes that only large layers get, or only a tuning file, against NumPy."""

import pytest
from linear_rig import Graph, Matrix, check, exact_inputs

from harness.artifact import BOTH_VENDORS, NVIDIA
from harness.cases import cases
from harness.tuning import emit_tuning, kind_of, write_tuning

# No multiple of a thin matmul's round, so that some waves sit the last one out.
COLUMNS = 1280
# Enough that wider tiles still fill the GPU. The last tile is not full.
ROWS = {"gfx1150": 504, "gfx1200": 1016, "gfx1033": 248, "gfx90a": 1656, "gfx942": 4856}
TOLERANCE = 2e-5


def wishes(entry, target):
    if kind_of(entry) == "matvec":
        return ["nonTemporal=true"]
    if kind_of(entry) == "matmul":
        return ["cuMode=true" if target == "gfx1200" else "splits=2"]
    if "tokens=16" in entry["problem"]:
        return ["loadsAhead=true"]
    return ["tokenTiles=2", *(["loadsAhead=true"] if target in {"gfx90a", "gfx942"} else [])]


@pytest.mark.parametrize(
    ("type_name", "target"),
    cases(
        [(name, target) for name in ["Q4_K", "Q6_K", "Q4_1", "IQ3_XXS"] for target in ROWS],
        quick=[("Q4_K", "gfx90a"), ("Q4_K", "gfx1150"), ("Q6_K", "gfx1200")],
    ),
)
def test_each_field_of_a_shape(store, tmp_path, type_name, target):
    graph = Graph()
    x = graph.embed(Matrix.of(exact_inputs(COLUMNS)))
    y = graph.linear(x, Matrix(type_name, ROWS[target], COLUMNS))
    model, *flags = store.module(graph.text.finish(y), graph.weights)
    entries = emit_tuning(model, target, *flags)
    assert sorted(map(kind_of, entries)) == ["matmul", "matvec", "thin", "thin"]
    for entry in entries:
        entry["choice"] = next(
            candidate
            for candidate in entry["candidates"]
            if all(wish in candidate.split() for wish in wishes(entry, target))
        )
    file = write_tuning(tmp_path / "tuning.json", entries)
    check(store, graph, y, [target], TOLERANCE, "--tuning", file)


@pytest.mark.parametrize(
    ("type_name", "target"),
    cases(
        [(name, target) for name in ["Q4_K", "IQ3_XXS", "F16"] for target in BOTH_VENDORS],
        quick=[("Q4_K", "gfx942"), ("IQ3_XXS", "gfx1201"), ("F16", NVIDIA)],
    ),
)
def test_workgroups_share_the_long_rows_of_a_narrow_layer(store, type_name, target):
    # The last round is not full. A gated pair and a lone matrix make two segments.
    columns, rows = 8448, 72
    graph = Graph()
    x = graph.embed(Matrix.of(exact_inputs(columns)))
    gate, up, third = (graph.linear(x, Matrix(type_name, rows, columns, seed)) for seed in range(3))
    y = graph.combine("addf", graph.combine("mulf", gate, up), third)
    artifact = check(store, graph, y, [target], 2e-3 if type_name == "F16" else TOLERANCE)
    # In the first case memory is too slow for parts to gain, and in the second they spill.
    is_whole = (type_name, target) in {("F16", "gfx1151"), ("Q4_K", "gfx1201")}
    assert any("_parts" in kernel["name"] for kernel in artifact.inspect()["kernels"]) != is_whole
