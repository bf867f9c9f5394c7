"""Every scalar op that llm.elementwise allows, compiled, against NumPy."""

import numpy as np
import pytest
from attention_rig import Rig, sequence, step, write_model
from cache_rounding import FLOAT_TYPES, round_to

from harness.decoder_text import DecoderText

WIDTH = 256
EXACT, APPROXIMATE = 0, 1e-5


def unordered(a, b):
    return np.isnan(a) | np.isnan(b)


RELATIONS = {
    "eq": np.equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "ne": lambda a, b: (a < b) | (a > b),
}
PREDICATES = {
    **{f"o{name}": holds for name, holds in RELATIONS.items()},
    **{
        f"u{name}": lambda a, b, holds=holds: holds(a, b) | unordered(a, b)
        for name, holds in RELATIONS.items()
    },
    "uno": unordered,
    "ord": lambda a, b: ~unordered(a, b),
    "true": lambda a, b: np.ones_like(a),
    "false": lambda a, b: np.zeros_like(a),
}


def scalar_ops():
    """Yields a name, lines that compute %r from %a and %b, NumPy's version, and the tolerance."""
    binary = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide}
    for name, function in (binary | {"maxnumf": np.fmax, "minnumf": np.fmin}).items():
        tolerance = APPROXIMATE if name == "divf" else EXACT
        yield name, f"%r = arith.{name} %a, %b : f32", function, tolerance
    for name, function, tolerance in [
        ("arith.negf", np.negative, EXACT),
        ("math.absf", np.abs, EXACT),
        ("math.exp", np.exp, APPROXIMATE),
        ("math.log", np.log, APPROXIMATE),
        ("math.sqrt", np.sqrt, APPROXIMATE),
        ("math.rsqrt", lambda a: 1 / np.sqrt(a), APPROXIMATE),
        ("math.tanh", np.tanh, APPROXIMATE),
    ]:
        yield name, f"%r = {name} %a : f32", lambda a, b, f=function: f(a), tolerance

    as_number = "%r = arith.select %r_bit, %one, %zero : f32"
    for name, function in PREDICATES.items():
        yield name, f"%r_bit = arith.cmpf {name}, %a, %b : f32\n{as_number}", function, EXACT
    for name, function in {"andi": np.minimum, "ori": np.maximum, "xori": np.not_equal}.items():
        lines = f"%r_bit = arith.{name} %a_positive, %b_positive : i1\n{as_number}"
        yield name, lines, lambda a, b, f=function: f(a > 0, b > 0), EXACT

    for name in list(FLOAT_TYPES)[1:]:
        lines = f"""%r_narrow = arith.truncf %a : f32 to {name}
            %r_constant = arith.constant -1.5 : {name}
            %r_chosen = arith.select %b_positive, %r_constant, %r_narrow : {name}
            %r = arith.extf %r_chosen : {name} to f32"""
        yield name, lines, lambda a, b, name=name: np.where(b > 0, -1.5, round_to(a, name)), EXACT


def operands():
    """Each pair of special values, then ties of every narrow type, then many magnitudes."""
    random = np.random.default_rng(0)
    special = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]
    ties = [(1 + odd * 2.0**-bits) * 4 for bits in (3, 4, 8, 11) for odd in (1, 3)]
    ties += [2.0**-10, 2.0**-11, 2.0**-17, 2.0**-18, 2.0**-25, -1e-9, 65519, 65520, 1e6, -1e6]
    a = np.concatenate([np.repeat(special, len(special)), ties])
    b = np.concatenate([np.tile(special, len(special)), np.full(len(ties), -3)])
    size = (2, WIDTH - len(a))
    drawn = random.choice([-1, 1], size) * 10 ** random.uniform(-4, 1.9, size)
    return np.concatenate([[a, b], drawn], axis=1).astype(np.float32)


def all_ops_module(ops):
    """Token i computes op i."""
    body = [
        "%zero = arith.constant 0.0 : f32",
        "%one = arith.constant 1.0 : f32",
        "%a_positive = arith.cmpf ogt, %a, %zero : f32",
        "%b_positive = arith.cmpf ogt, %b, %zero : f32",
    ]
    chosen = "%zero"
    for index, (_, lines, _, _) in enumerate(ops):
        name = "%scalar" if index == len(ops) - 1 else f"%chosen{index}"
        body += [
            lines.replace("%r", f"%op{index}"),
            f"%index{index} = arith.constant {index}.0 : f32",
            f"%is{index} = arith.cmpf oeq, %c, %index{index} : f32",
            f"{name} = arith.select %is{index}, %op{index}, {chosen} : f32",
        ]
        chosen = name
    text = DecoderText(context=len(ops))
    inputs = [text.lookup(name, len(ops), WIDTH) for name in "abc"]
    return text.finish(text.elementwise(inputs, "\n".join(body)))


@pytest.mark.parametrize("target", ["gfx908", "gfx950", "gfx1030", "gfx1100", "gfx1201"])
def test_scalar_ops_match_numpy(store, target):
    ops = list(scalar_ops())
    a, b = operands()
    tables = {"a": a, "b": b, "c": np.arange(len(ops), dtype=np.float32)[:, None]}
    weights = {name: np.broadcast_to(tables[name], (len(ops), WIDTH)).copy() for name in tables}
    artifact = store.compile(*write_model(store, all_ops_module(ops), weights), target=target)
    # `ingot run` refuses logits that are not finite.
    [result] = Rig(None, artifact, target).script([step(sequence(range(len(ops))))], 0, groups=0)

    for (name, _, function, tolerance), row in zip(ops, result["logits"], strict=True):
        with np.errstate(all="ignore"):
            wanted = function(a.astype(np.float64), b.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(row, wanted, rtol=tolerance, err_msg=name)
