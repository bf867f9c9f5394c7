"""Head sizes, head ratios and cache formats on each target."""

import pytest
from attention_rig import FAMILIES, Decoder, cache_bytes_loaded
from cache_rounding import FORMATS
from numpy_attention import Layer
from shape_cases import SHAPES, check_shape, describe

from harness.artifact import BOTH_VENDORS, NVIDIA
from harness.cases import cases


def test_the_shapes_have_every_format():
    assert {layer.k for layer in SHAPES} == {layer.v for layer in SHAPES} == set(FORMATS)


EVERY_SHAPE = [(target, layer) for target in BOTH_VENDORS for layer in SHAPES]
QUICK_SHAPES = [case for case in EVERY_SHAPE if case[0] != NVIDIA or case[1].dim in (40, 64)]


@pytest.mark.parametrize(
    ("target", "layer"),
    cases(EVERY_SHAPE, quick=QUICK_SHAPES),
    ids=lambda value: describe(value) if isinstance(value, Layer) else value,
)
def test_a_shape_fits_and_is_right(store, target, layer):
    kernels = check_shape(store, layer, target).artifact.inspect()["kernels"]
    assert sum(kernel["role"] == "attention" for kernel in kernels) == 3
    for kernel in kernels:
        assert kernel["lds_bytes"] <= {"gfx950": 160, NVIDIA: 48}.get(target, 64) * 1024, kernel
        assert kernel["scratch_bytes"] == 0, kernel


@pytest.mark.parametrize(
    ("layer", "target"),
    [
        (Layer(dim=1), "gfx1100"),
        (Layer(dim=33, heads=3, k="fp8"), "gfx1201"),
        (Layer(dim=100, heads=4, kv_heads=2, v="bf16"), "gfx90a"),
        (Layer(dim=260, heads=17), "gfx1100"),
        (Layer(dim=64, heads=71, k="q8_0", v="q8_0"), "gfx942"),
        (Layer(dim=32, heads=260, kv_heads=2, alibi=8), "gfx1201"),
        (Layer(dim=512, heads=20, k="q8_0", v="q4_0"), "gfx950"),
    ],
    ids=lambda value: describe(value) if isinstance(value, Layer) else value,
)
def test_an_odd_shape(store, layer, target):
    check_shape(store, layer, target)


def with_everything(dim, cache_format):
    """The layer that needs the most registers for its head size."""
    mask = "and(or(causal, spans), or(window(40), first(2), chunked(48)), tensor)"
    changes = {"softcap": 20, "alibi": 8, "bias": "f8E5M2", "bias_per_head": True, "sinks": (0, 1)}
    return Decoder(Layer(mask, dim=dim, k=cache_format, v=cache_format, **changes))


@pytest.mark.parametrize("target", ["gfx1030", "gfx1100", "gfx1201"])
def test_the_largest_head_fits_with_every_option(store, target):
    with_everything(512, "f16").compile(store, target).check_both_phases(70)


@pytest.mark.sweep
@pytest.mark.parametrize("cache_format", ["f16", "q5_1"])
@pytest.mark.parametrize("dim", range(96, 513, 32))
def test_every_head_size_fits_where_registers_are_scarcest(store, dim, cache_format):
    with_everything(dim, cache_format).compile(store, "gfx1100").check_both_phases(70)


@pytest.mark.parametrize("target", FAMILIES)
def test_a_context_of_one_page_needs_no_split(store, target):
    rig = Decoder(Layer(sinks=(1, -1)), context=32).compile(store, target)
    rig.check_both_phases(32)
    # One each for decode, for prefill, and for deterministic rounds.
    assert sum(kernel["role"] == "attention" for kernel in rig.artifact.inspect()["kernels"]) == 3


def test_decoding_reads_the_cache_once_for_71_query_heads(store):
    layer = Layer(dim=64, heads=71, k="q8_0", v="q8_0")
    steps = check_shape(store, layer, "gfx942").check(range(34), 33)
    assert cache_bytes_loaded(steps[-1:]) == 34 * 2 * (64 // 32 * 34)


def test_flags_override_the_formats_of_a_module(store):
    text = Decoder(Layer()).text()
    decoder = Decoder(Layer(k="q8_0", v="q4_1"))
    decoder.compile(store, "gfx1100", "-ctk", "Q8_0", "-ctv", "q4_1", text=text).check(range(40))
