"""Numbers at the ends of f16's range give the right result or an error, never a silent loss."""

import numpy as np
import pytest
from attention_rig import Decoder, write_model
from numpy_attention import Layer

from harness import ingot_error
from harness.accuracy import measure
from harness.decoder_text import DecoderText


def assert_reported(rig, tokens):
    for step_tokens in [512, 1]:
        flags = ["--device", "sim", "--tokens", tokens, "-ub", step_tokens, "-n", 1]
        message = ingot_error("run", rig.artifact.path, *flags)
        assert "not finite" in message and "-ctk bf16" in message


@pytest.mark.parametrize("stored", ["fp8", "q8_0", "q4_1", "iq4_nl"])
def test_a_nan_in_an_earlier_token_survives_the_cache(store, stored):
    decoder = Decoder(Layer(k=stored, v=stored), rotation=False)
    decoder.tables[0]["v"][1, 0, 5] = np.nan
    rig = decoder.compile(store)
    rig.check([0, 2, 3])
    assert_reported(rig, "0,1,2")


@pytest.mark.parametrize(("large", "stored"), [("q", "f16"), ("k", "f16"), ("k", "q8_0")])
def test_an_overflow_does_not_hide_its_key(store, large, stored):
    # As infinity it would give the score -inf. The true product is -70.
    decoder = Decoder(Layer(k=stored), rotation=False)
    for name in "qk":
        decoder.tables[0][name][..., 0] = 7e4 if name == large else -1e-3
    assert_reported(decoder.compile(store), "0,1,2")


def test_faint_keys_beside_a_strong_one_count_on_gfx90a(store):
    # The others have e^-10 of the first key's weight, a denormal in f16. They alone have values.
    decoder = Decoder(Layer(scale=1))
    [tables] = decoder.tables
    for name in "qk":
        tables[name][:] = 0
    tables["q"][..., 0] = 1
    tables["k"][0, :, 0] = 10
    tables["v"][0] = 0
    logits, _ = decoder.compile(store, "gfx90a").read(range(40))
    faint = np.exp(-10)
    expected = faint * tables["v"][:40, 0].sum(axis=0) / (1 + 39 * faint)
    np.testing.assert_allclose(logits[-1, : len(expected)], expected, rtol=0, atol=faint / 50)


@pytest.mark.parametrize("magnitude", [3e-7, 2e-4, 1e7])
def test_f16_activations_keep_their_precision_at_any_magnitude(store, magnitude):
    random = np.random.default_rng(0)
    rows = random.normal(size=(8, 64)).astype(np.float32) * np.float32(magnitude)
    matrix = random.normal(size=(32, 64)).astype(np.float32)
    text = DecoderText(context=8)
    product = text.linear(text.lookup("rows", 8, 64), text.weight("matrix", 32, 64))
    model = write_model(store, text.finish(product), {"rows": rows, "matrix": matrix})
    artifact = store.compile(*model, target="gfx90a")
    expected = rows.astype(np.float64) @ matrix.T
    for step_tokens in [8, 1]:
        logits = artifact.logits(range(8), "-ub", step_tokens)
        assert measure(logits / magnitude, expected / magnitude).worst_row < 2e-3
