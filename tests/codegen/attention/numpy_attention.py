"""One attention layer with its inputs, and its result in NumPy and f64."""

import functools
from dataclasses import dataclass

import numpy as np
from cache_rounding import (
    BLOCK_FORMATS,
    cached,
    largest,
    operand_type,
    rotate,
    round_to,
    steady_heads,
)
from mask_terms import Grid

# The error allowed in a head, as a share of the mean magnitude of the values that it mixes. It is
# the rounding of the probabilities, which depends on the order of the tiles, and 5e-4 for the rest.
TOLERANCES = {"f16": 2**-11 + 5e-4, "bf16": 2**-8 + 5e-4}


@dataclass(frozen=True)
class Layer:
    """An attention. Its inputs are tables with a row for each token id."""

    mask: str = "causal"
    heads: int = 2
    kv_heads: int = 1
    dim: int = 32
    k: str = "f16"
    v: str = "f16"
    positions: str = "after_cache"
    # The default gives scores a deviation of 1.5, so that several keys matter to each query.
    scale: float | None = None
    softcap: float = 0
    alibi: float = 0
    bias: str | None = None
    bias_per_head: bool = False
    sinks: tuple | None = None
    # Reads the cache of the layer before it.
    shares_cache: bool = False

    @property
    def score_scale(self):
        return 1.5 / self.dim**0.5 if self.scale is None else self.scale

    def rotations(self, enabled):
        """The sizes of the Hadamard matrices of the keys and of the values."""
        power = self.dim & -self.dim if enabled else 1
        return (
            power if self.k in BLOCK_FORMATS else 1,
            min(power, 64) if self.v in BLOCK_FORMATS else 1,
        )


@dataclass(frozen=True)
class Expected:
    """Heads of shape (rows, heads, size), and the L2 error that each may have."""

    heads: np.ndarray
    allowed: np.ndarray

    def __getitem__(self, rows):
        return Expected(self.heads[rows], self.allowed[rows])

    def __add__(self, other):
        return Expected(self.heads + other.heads, np.hypot(self.allowed, other.allowed))

    def check(self, logits):
        """A head that sees nothing is allowed no error, so it must be zeros."""
        assert np.isfinite(logits).all(), f"rows {np.unique(np.where(~np.isfinite(logits))[0])}"
        errors = np.linalg.norm(logits.reshape(self.heads.shape) - self.heads, axis=-1)
        wrong = np.argwhere(errors > self.allowed)
        assert wrong.size == 0, (
            f"{len(wrong)} of {errors.size} heads are wrong; the first is (row, head) {wrong[0]}, "
            f"off by {errors[*wrong[0]]:.3g} where {self.allowed[*wrong[0]]:.3g} is allowed"
        )


def random_tables(layer, random, tokens, context, rotation):
    key_rotation, value_rotation = layer.rotations(rotation)
    shape = (tokens, layer.kv_heads, layer.dim)
    tables = {
        "q": random.standard_normal((tokens, layer.heads, layer.dim)),
        "k": steady_heads(random, shape, layer.k, key_rotation),
        "v": steady_heads(random, shape, layer.v, value_rotation),
    }
    if "tensor" in layer.mask:
        tables["visible"] = random.random((tokens, context)) < 0.6
    if layer.bias:
        bias = random.standard_normal((tokens, layer.heads if layer.bias_per_head else 1, context))
        tables["bias"] = np.where(random.random(bias.shape) < 0.2, -np.inf, bias)
    return {name: table.astype(np.float32) for name, table in tables.items()}


@functools.cache
def alibi_slopes(heads, maximum):
    """As in the paper's own code: other counts borrow every second slope of the next power."""
    power = 1 << (heads.bit_length() - 1)
    slopes = [2 ** (-maximum * (head + 1) / power) for head in range(power)]
    if power < heads:
        slopes += alibi_slopes(2 * power, maximum)[::2][: heads - power]
    return slopes


def _change_scores(layer, products, distances, bias):
    scores = products * layer.score_scale
    if layer.softcap:
        scores = layer.softcap * np.tanh(scores / layer.softcap)
    if layer.alibi:
        slopes = np.array(alibi_slopes(layer.heads, layer.alibi))
        scores = scores + slopes[:, None, None] * distances
    if layer.bias:
        stored = round_to(bias.swapaxes(0, 1)[..., : scores.shape[-1]], layer.bias)
        scores = np.where(stored <= -largest(layer.bias) / 2, -np.inf, scores + stored)
    return scores


def attend(layer, tables, tokens, target, spans=(), start=0, rotation=True):
    """The result of a step that holds `tokens[start:]`, with the earlier ones in the cache."""
    key_rotation, value_rotation = layer.rotations(rotation)
    rows = tokens[start:]
    group = layer.heads // layer.kv_heads
    queries = round_to(rotate(tables["q"][rows], key_rotation), operand_type(layer.k))
    keys = cached(rotate(tables["k"][tokens], key_rotation), layer.k, target)
    values = cached(rotate(tables["v"][tokens], value_rotation), layer.v, target)
    keys, values = (heads.swapaxes(0, 1).repeat(group, axis=0) for heads in (keys, values))

    positions = np.arange(len(rows)) + (start if layer.positions == "after_cache" else 0)
    tensor = tables["visible"][rows, : len(tokens)] > 0 if "visible" in tables else True
    scores = _change_scores(
        layer,
        queries.swapaxes(0, 1) @ keys.swapaxes(1, 2),
        np.arange(len(tokens)) - positions[:, None],
        tables["bias"][rows] if layer.bias else None,
    )
    visible = Grid(positions, len(tokens), spans, tensor).visible(layer.mask)
    scores = np.where(visible, scores, -np.inf)

    sinks = np.array(layer.sinks or [-np.inf] * layer.heads)[:, None, None]
    peak = np.maximum(scores.max(axis=-1, keepdims=True), sinks).clip(min=-1e300)
    weights = np.exp(scores - peak)
    total = weights.sum(axis=-1, keepdims=True) + np.exp(sinks - peak)
    shares = weights / np.where(total == 0, 1, total)

    magnitudes = np.linalg.norm(shares @ np.abs(values), axis=-1)
    return Expected(
        rotate(shares @ values, value_rotation).swapaxes(0, 1),
        TOLERANCES[operand_type(layer.v)] * magnitudes.T,
    )
