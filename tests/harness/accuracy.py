"""How far logits are from a reference, and how far they may be."""

from dataclasses import dataclass

import numpy as np

# Rounding may decide between two logits that are closer than this.
NEAR_TIE = 0.1


@dataclass(frozen=True)
class Error:
    """The worst row's relative L2 distance, and the rows' mean KL divergence."""

    worst_row: float
    mean_kl: float

    def __str__(self):
        return f"worst row {self.worst_row:.3g}, mean KL {self.mean_kl:.3g}"


# By the type of the activations, with an f16 cache. bf16 keeps eight bits of a value, as int8 does.
BOUNDS = {"f16": Error(0.015, 5e-5), "bf16": Error(0.08, 0.01), "int8": Error(0.08, 0.01)}


def _log_softmax(logits):
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def measure(logits, reference):
    assert logits.shape == reference.shape
    for name, values in [("logits", logits), ("reference", reference)]:
        bad_rows = np.flatnonzero(~np.isfinite(values).all(axis=-1))
        assert bad_rows.size == 0, f"{name}: rows {bad_rows} are not finite"
    logits, reference = logits.astype(np.float64), reference.astype(np.float64)
    distances = np.linalg.norm(logits - reference, axis=-1) / np.linalg.norm(reference, axis=-1)
    expected = _log_softmax(reference)
    divergences = (np.exp(expected) * (expected - _log_softmax(logits))).sum(axis=-1)
    return Error(float(distances.max()), float(divergences.mean()))


def peer_bound(peer_error, floor):
    """1.5 times llama.cpp's own error on the same file, or `floor` where that is larger."""
    return Error(
        max(floor.worst_row, 1.5 * peer_error.worst_row),
        max(floor.mean_kl, 1.5 * peer_error.mean_kl),
    )


def assert_accurate(logits, reference, bound):
    error = measure(logits, reference)
    print(f"{error}; allowed: {bound}")
    within = error.worst_row <= bound.worst_row and error.mean_kl <= bound.mean_kl
    assert within, f"{error}; allowed: {bound}"


def decided_rows(reference):
    """How many rows come before the first near tie."""
    top_two = np.partition(reference, -2, axis=-1)[:, -2:]
    ties = np.flatnonzero(top_two[:, 1] - top_two[:, 0] < NEAR_TIE)
    return int(ties[0]) if ties.size else len(reference)
