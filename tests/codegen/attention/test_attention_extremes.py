"""Scores and values at the edges of their types, and rows that see little or nothing."""

import json
import struct

import numpy as np
import pytest
from attention_rig import FAMILIES, PAGE, Decoder, dump, sequence, set_pages, step
from cache_rounding import FLOAT_TYPES, fp8_type, largest, round_to
from numpy_attention import Layer

from harness.decoder_text import DecoderText

NARROW = "and(causal, window(3))"


@pytest.mark.parametrize("target", FAMILIES)
def test_a_window_that_hides_whole_tiles(store, target):
    # A sink of -inf is no sink. In decode, all splits but one or two are empty.
    layer = Layer(NARROW, heads=3, sinks=(-np.inf, 2, 30))
    rig = Decoder(layer).compile(store, target)
    for step_tokens in [512, 1]:
        rig.check(range(3 * PAGE + 1), step_tokens)


@pytest.mark.parametrize("target", FAMILIES)
def test_a_row_that_sees_nothing_is_zeros(store, target):
    decoder = Decoder(Layer("and(causal, tensor)", bias="f16", sinks=(-np.inf, 3)))
    [tables] = decoder.tables
    tables["visible"][[0, 40]] = 0
    tables["bias"][[1, 41]] = -np.inf
    rig = decoder.compile(store, target)
    for step_tokens in [512, 1]:
        logits, _ = rig.read(range(70), step_tokens)
        assert not logits[[0, 1, 40, 41]].any()
        rig.expected(range(70)).check(logits)

    # In a batch, the blind row does not touch its neighbours.
    prompts = [range(2, 8), range(35, 41), range(50, 56), range(60, 66)]
    actions = [set_pages(slot, [slot]) for slot in range(4)]
    actions.append(step(*[sequence(prompt[:5]) for prompt in prompts]))
    actions.append(step(*[sequence(prompt[5:], position=5) for prompt in prompts]))
    decoded = rig.script(actions, 4)[-1]["logits"]
    assert decoded.any(axis=1).tolist() == [True, False, True, True]
    for prompt, logits in zip(prompts, decoded, strict=True):
        rig.expected(prompt)[5:].check(logits)


def far_below_zero(layer):
    """Scores are -1e5 plus small integers, which f32 holds exactly, at a scale of 1."""
    decoder = Decoder(layer)
    [tables] = decoder.tables
    for name, first in [("q", 400), ("k", -250)]:
        tables[name] = np.round(tables[name] * 0.55)
        tables[name][..., 0] = first
    return decoder


@pytest.mark.parametrize("target", FAMILIES)
def test_scores_near_minus_1e5(store, target):
    rig = far_below_zero(Layer("and(causal, window(40))", scale=1)).compile(store, target)
    rig.check_both_phases(100)


@pytest.mark.parametrize("bias", FLOAT_TYPES)
def test_a_bias_hides_a_key_however_far_its_score_leads(store, bias):
    decoder = far_below_zero(Layer(scale=1, bias=bias))
    [tables] = decoder.tables
    # Every third key leads by 2e5, more than an f16 or an fp8 could take away.
    tables["k"][1::3, :, 0] = 250
    tables["bias"] = np.round(tables["bias"])
    tables["bias"][..., 1::6] = -np.inf
    tables["bias"][..., 4::6] = -largest(bias) / 2
    decoder.compile(store, "gfx942" if "FNUZ" in bias else "gfx1201").check_both_phases(70)


# Hides keys as exported models do: by selecting a constant -inf, and adding another.
SELECTED_BIAS = """%hidden = arith.constant 0xFF800000 : f32
    %zero = arith.constant 0.0 : f32
    %bound = arith.constant -100.0 : f32
    %hides = arith.cmpf olt, %a, %bound : f32
    %kept = arith.select %hides, %hidden, %a : f32
    %more = arith.select %hides, %hidden, %zero : f32
    %sum = arith.addf %kept, %more : f32
    %scalar = arith.truncf %sum"""


@pytest.mark.parametrize("bias", ["bf16", "f8E4M3FNUZ"])
def test_a_constant_minus_infinity_hides(store, bias):
    decoder = Decoder(Layer(bias=bias))
    text = decoder.text().replace("%scalar = arith.truncf %a", SELECTED_BIAS)
    assert SELECTED_BIAS in text
    decoder.compile(store, text=text).check_both_phases(70)


@pytest.mark.parametrize("target", FAMILIES)
def test_a_product_past_the_range_of_f16(store, target):
    decoder = Decoder(Layer(dim=128))
    decoder.tables[0]["q"][:] = decoder.tables[0]["k"][:] = 40
    decoder.compile(store, target).check_both_phases(40)


@pytest.mark.parametrize("target", ["gfx908", "gfx1100"])
def test_alibi_one_key_past_a_page(store, target):
    rig = Decoder(Layer(heads=6, kv_heads=2, alibi=8)).compile(store, target)
    rig.check(range(PAGE + 1))
    rig.check(range(PAGE + 1), 1)


FP8_TARGETS = ["gfx942", "gfx950", "gfx1201", "gfx1100"]


def finite_ocp_values():
    """All 254, and two zeros in place of the NaNs."""
    codes = np.arange(256, dtype=np.uint8)
    codes[[0x7F, 0xFF]] = 0
    return codes.view(FLOAT_TYPES["f8E4M3FN"])


@pytest.mark.parametrize("target", FP8_TARGETS)
def test_an_fp8_cache_rounds_and_saturates_in_its_own_flavour(store, target):
    exact = finite_ocp_values().astype(np.float32)
    halfway = (exact[:126] + exact[1:127]) / 2
    edges = [-1e-9, -0.0, 240, 448, 1e6, -1e6, 247, 249, 465, -3e38]
    values = np.resize(np.concatenate([edges, exact, halfway, -halfway]), (PAGE, 1, 32))
    decoder = Decoder(Layer("and(causal, window(1))", heads=1, k="fp8", v="fp8"), vocabulary=PAGE)
    decoder.tables[0]["k"] = decoder.tables[0]["v"] = values.astype(np.float32)
    rig = decoder.compile(store, target)

    wanted = round_to(values[:, 0], fp8_type(target))
    limit = 240 if target == "gfx942" else 448
    assert wanted[0, :6].tolist() == [0, 0, 240, limit, limit, -limit]
    # Each token sees itself alone, so its result is its cached value.
    for step_tokens in [512, 1]:
        np.testing.assert_array_equal(rig.read(range(PAGE), step_tokens)[0], wanted)
    stored = rig.script([set_pages(0, [0]), step(sequence(range(PAGE))), dump()], 1)[-1]["bytes"]
    decoded = stored.view(FLOAT_TYPES[fp8_type(target)]).astype(np.float64)
    np.testing.assert_array_equal(decoded.reshape(2, PAGE, 32), [wanted, wanted])


@pytest.mark.parametrize("target", FP8_TARGETS)
def test_imported_fp8_codes_mean_the_same_on_every_target(store, tmp_path, target):
    codes = np.resize(finite_ocp_values(), (32, 32))
    header = {
        "codes": {"dtype": "F8_E4M3", "shape": [32, 32], "data_offsets": [0, 1024]},
        "identity": {"dtype": "F32", "shape": [32, 32], "data_offsets": [1024, 5120]},
    }
    described = json.dumps(header).encode()
    data = codes.tobytes() + np.eye(32, dtype=np.float32).tobytes()
    (tmp_path / "w.safetensors").write_bytes(struct.pack("<Q", len(described)) + described + data)

    # A token's row of the matrix, plus its column: once looked up, and once multiplied.
    text = DecoderText(context=32)
    matrix = text.weight("codes", 32, 32, element="f8_e4m3")
    row = text.embedding(matrix)
    column = text.linear(text.lookup("identity", 32, 32), matrix)
    (tmp_path / "m.mlir").write_text(text.finish(text.combine("addf", row, column)))

    weights = ["--weights", tmp_path / "w.safetensors"]
    artifact = store.compile(tmp_path / "m.mlir", *weights, target=target)
    wanted = codes.astype(np.float32) + codes.astype(np.float32).T
    for step_tokens in [32, 1]:
        np.testing.assert_array_equal(artifact.logits(range(32), "-ub", step_tokens), wanted)
