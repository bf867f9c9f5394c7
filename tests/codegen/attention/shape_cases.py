"""The layers that every main target must compile and get right."""

from attention_rig import Decoder
from numpy_attention import Layer

# Compiling is the cost, so each layer varies everything at once. Together they have every format
# as K and as V.
SHAPES = [
    Layer(dim=32, heads=20, kv_heads=1, k="q4_0", v="q5_0"),
    Layer(dim=40, heads=14, kv_heads=2, k="fp8", v="bf16"),
    Layer(dim=64, heads=7, kv_heads=1, k="q8_0", v="q5_1"),
    Layer(dim=72, heads=6, kv_heads=2, k="bf16", v="fp8"),
    Layer(dim=80, heads=4, kv_heads=4),
    Layer(dim=96, heads=2, kv_heads=1, k="q5_1", v="q4_1"),
    Layer(dim=112, heads=3, kv_heads=1, k="bf16", v="bf16"),
    Layer(dim=128, heads=4, kv_heads=2, k="iq4_nl", v="q8_0"),
    Layer(dim=160, heads=1, kv_heads=1, k="q5_0", v="q4_0"),
    Layer(dim=256, heads=2, kv_heads=1, k="q4_1", v="iq4_nl"),
    Layer(dim=512, heads=2, kv_heads=1),
]


def describe(layer):
    return f"{layer.dim}-{layer.heads}on{layer.kv_heads}-{layer.k}-{layer.v}"


def check_shape(store, layer, target):
    """Compiles for a long context, so that decoding takes its widest split."""
    rig = Decoder(layer, context=32768, vocabulary=70).compile(store, target)
    rig.check_both_phases(70, decoded=2)
    return rig
