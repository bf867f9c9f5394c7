"""A decoder model in memory, and seeded tiny random ones."""

from dataclasses import dataclass

import numpy as np

from .vocabulary import Vocabulary, small_vocabulary


@dataclass(frozen=True)
class Llama3Rope:
    """Llama 3.1's stretching of the slow rope frequencies."""

    factor: float
    low_freq_factor: float
    high_freq_factor: float
    original_max_position_embeddings: int

    def divisors(self, base, head_size):
        wavelengths = 2 * np.pi * base ** (np.arange(0, head_size, 2) / head_size)
        turns = self.original_max_position_embeddings / wavelengths
        kept = (turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)
        kept = np.clip(kept, 0, 1)
        return (1 / (kept + (1 - kept) / self.factor)).astype(np.float32)


@dataclass(frozen=True)
class Config:
    """A model's shape. The defaults are a tiny llama."""

    architecture: str = "llama"
    layers: int = 2
    width: int = 128
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 32
    hidden: int = 192
    vocabulary: int = 320
    context: int = 256
    epsilon: float = 1e-5
    tied: bool = False
    rope_base: float = 10000.0
    rope_factor: float = 1.0
    rope_llama3: Llama3Rope | None = None

    # The rest is for gemma3. Every `window_pattern`th layer is global.
    window: int | None = None
    window_pattern: int = 6
    local_rope_base: float = 10000.0
    logit_cap: float | None = None
    # Scores are divided by its square root; None is the head size. GGUF cannot express another.
    score_scalar: int | None = None

    @property
    def is_gemma(self):
        return self.architecture == "gemma3"

    def is_windowed(self, layer):
        return self.window is not None and (layer + 1) % self.window_pattern != 0


TINY_LLAMA = Config()

# Its heads are together wider than the model, as in the published sizes.
TINY_GEMMA3 = Config(
    architecture="gemma3",
    width=96,
    heads=2,
    kv_heads=1,
    head_size=64,
    hidden=128,
    epsilon=1e-6,
    tied=True,
    rope_base=1e6,
    rope_factor=8.0,
    window=8,
    window_pattern=2,
)


@dataclass
class Model:
    """Weights are f32, under their GGUF names, and in neither file format's peculiar form:
    rope pairs the two halves of a head, and a norm's weight is the whole factor."""

    config: Config
    weights: dict[str, np.ndarray]
    vocabulary: Vocabulary | None = None


def random_model(config=TINY_LLAMA, seed=0, tokenizer=False):
    """A model in which attention and rope weigh enough for their faults to show in the logits."""
    random = np.random.default_rng(seed)

    def matrix(rows, columns, gain=1.0):
        return random.standard_normal((rows, columns)) * gain / np.sqrt(columns)

    def norm(size, gain=1.0):
        return random.uniform(0.6, 1.4, size) * gain

    # Scores get a deviation near 2: a few keys matter to each query, and not just one.
    score_gain = 1.3
    logit_gain = 1.5
    width = config.width
    query_width = config.heads * config.head_size
    key_width = config.kv_heads * config.head_size

    # Random signs keep a tied model from always predicting the token that it has just read.
    weights = {"output_norm.weight": norm(width) * random.choice([-1, 1], width)}
    embedding_gain = logit_gain if config.tied else np.sqrt(width)
    weights["token_embd.weight"] = matrix(config.vocabulary, width, embedding_gain)
    if not config.tied:
        weights["output.weight"] = matrix(config.vocabulary, width, logit_gain)
    if config.rope_llama3:
        divisors = config.rope_llama3.divisors(config.rope_base, config.head_size)
        weights["rope_freqs.weight"] = divisors

    for layer in range(config.layers):
        tensors = {
            "attn_norm": norm(width),
            "attn_q": matrix(query_width, width, score_gain),
            "attn_k": matrix(key_width, width, score_gain),
            "attn_v": matrix(key_width, width),
            "attn_output": matrix(width, query_width, 1.5),
            "ffn_norm": norm(width),
            "ffn_gate": matrix(config.hidden, width),
            "ffn_up": matrix(config.hidden, width),
            "ffn_down": matrix(width, config.hidden),
        }
        if config.is_gemma:
            tensors["attn_q_norm"] = norm(config.head_size, score_gain)
            tensors["attn_k_norm"] = norm(config.head_size, score_gain)
            tensors["post_attention_norm"] = norm(width)
            tensors["post_ffw_norm"] = norm(width)
        weights |= {f"blk.{layer}.{name}.weight": value for name, value in tensors.items()}

    weights = {name: value.astype(np.float32) for name, value in weights.items()}
    return Model(config, weights, small_vocabulary(config.vocabulary) if tokenizer else None)


def random_tokens(config, count, seed=0):
    return np.random.default_rng(seed).integers(config.vocabulary, size=count).tolist()
