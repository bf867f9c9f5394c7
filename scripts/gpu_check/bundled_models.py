"""The models of a bundle. Together they span the weight types, activations, formats and masks."""

from dataclasses import dataclass

from model_folders import Config


@dataclass(frozen=True)
class Case:
    name: str
    config: Config
    quantize: str | None = None
    activations: str = "f16"
    keys: str = "f16"
    values: str = "f16"
    # One for each layer, in place of the architecture's own. A `tensor` term brings a bias along.
    masks: tuple[str, ...] = ()
    # Follows the scale in each layer's score changes.
    score: str | None = None


def tiny(heads: int, kv_heads: int, head_size: int, **changes: object) -> Config:
    """The context equals the width, so that a row of the embedding can serve as a mask tensor."""
    return {
        "model_type": "llama",
        "num_hidden_layers": 2,
        "hidden_size": 128,
        "intermediate_size": 192,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_size,
        "vocab_size": 300,
        "max_position_embeddings": 128,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
        **changes,
    }


GEMMA = {
    "model_type": "gemma3_text",
    "sliding_window": 40,
    "sliding_window_pattern": 2,
    "query_pre_attn_scalar": 256,
}

SELF_TESTS = [
    # Its down projection is long enough for the mat-vec's batched loop.
    Case("causal", tiny(8, 2, 128, intermediate_size=4160), quantize="q8_0", activations="int8"),
    Case(
        "gemma3",
        tiny(2, 1, 256, **GEMMA),
        quantize="q4_0",
        activations="int8",
        keys="q8_0",
        values="q5_1",
    ),
    Case(
        "sinks-chunks",
        tiny(18, 1, 32),
        keys="q5_0",
        values="q4_1",
        masks=("and(causal, or(window(20), first(4)))", "and(causal, chunked(24))"),
        score="softcap(2)",
    ),
    Case(
        "prefix-alibi",
        tiny(3, 3, 72),
        quantize="q8_0",
        activations="bf16",
        keys="bf16",
        values="fp8",
        masks=("or(causal, spans)", "or(causal, spans)"),
        score="alibi(8)",
    ),
    Case(
        "look-ahead",
        tiny(2, 1, 512),
        quantize="q4_0",
        values="iq4_nl",
        masks=("or(causal, and(ahead(3), first(24)))", "or(causal, first(24))"),
    ),
    Case(
        "tensor-bias",
        tiny(4, 2, 96),
        activations="bf16",
        keys="q4_0",
        values="bf16",
        masks=("and(causal, tensor)", "and(causal, tensor)"),
    ),
]

LLAMA_3_1_8B: Config = {
    "model_type": "llama",
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "rope_theta": 500000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
}

# They run in this order.
BENCHMARKS = [
    Case("1-llama-8b-q8_0", LLAMA_3_1_8B, quantize="q8_0", activations="int8"),
    Case(
        "2-llama-8b-q4_0",
        LLAMA_3_1_8B,
        quantize="q4_0",
        activations="int8",
        keys="q8_0",
        values="q5_1",
    ),
    Case("3-llama-8b-f16", LLAMA_3_1_8B),
]
