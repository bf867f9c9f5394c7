"""The llama and gemma3 blueprints as weights in memory, which NumPy runs and tests change."""

from dataclasses import dataclass, replace

import numpy as np

from . import families
from .blueprint import fixed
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
class Config(families.Sizes):
    """Sizes, and the options that the NumPy reference has. The defaults are a tiny llama."""

    architecture: str = "llama"
    width: int = 128
    hidden: int = 192
    rope_base: float = 10000.0
    score_gain: float = 1.3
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

    def blueprint(self):
        assert self.tied or not self.is_gemma, "gemma3 has no output matrix"
        family = families.gemma3(self, self.window) if self.is_gemma else families.llama(self)
        is_scaled = self.rope_factor != 1
        keys = {
            "vocab_size": self.vocabulary,
            "rope.scaling.type": "linear" if is_scaled else None,
            "rope.scaling.factor": float(self.rope_factor) if is_scaled else None,
            "attention.sliding_window": self.window or None,
            "final_logit_softcapping": float(self.logit_cap) if self.logit_cap else None,
        }
        # Converted files leave these two out, so their defaults are worth testing.
        if self.window_pattern != Config.window_pattern:
            keys["attention.sliding_window_pattern"] = self.window_pattern
        if self.local_rope_base != Config.local_rope_base:
            keys["rope.freq_base_swa"] = float(self.local_rope_base)
        tensors = {}
        if self.rope_llama3:
            divisors = self.rope_llama3.divisors(self.rope_base, self.head_size)
            tensors["rope_freqs.weight"] = fixed(divisors)
        return replace(family, architecture=self.architecture).changed(keys, tensors)

    def swap_rope_layout(self, name, values, to_adjacent):
        """A llama GGUF orders the rows of Q and K so that rope pairs neighbours."""
        if self.is_gemma or not name.endswith(("attn_q.weight", "attn_k.weight")):
            return values
        half = self.head_size // 2
        head = (2, half) if to_adjacent else (half, 2)
        return values.reshape(-1, *head, self.width).swapaxes(1, 2).reshape(values.shape)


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

    def blueprint(self):
        config = self.config
        assert config.score_scalar in (None, config.head_size), "GGUF has no key for it"
        tensors = {
            name: fixed(config.swap_rope_layout(name, values, to_adjacent=True), values.ndim == 2)
            for name, values in self.weights.items()
        }
        return replace(config.blueprint(), tensors=tensors, vocabulary=self.vocabulary)


def random_model(config=TINY_LLAMA, seed=0, tokenizer=False):
    """A model in which attention and rope weigh enough for their faults to show in the logits.

    One stream draws the tensors in order. The logits in tests/released depend on that order.
    """
    random = np.random.default_rng(seed)
    tensors = config.blueprint().tensors
    weights = {name: weight.draw(random).astype(np.float32) for name, weight in tensors.items()}
    return Model(config, weights, small_vocabulary(config.vocabulary) if tokenizer else None)


def random_tokens(config, count, seed=0):
    return np.random.default_rng(seed).integers(config.vocabulary, size=count).tolist()
