"""Mask expressions by brute force: draws them, and evaluates them for every query and key."""

import re
from dataclasses import dataclass

import numpy as np

# Sizes on both sides of a page of 32 keys, and some that divide each other.
SIZES = [1, 2, 3, 8, 16, 24, 31, 32, 33, 48, 64, 65, 96]


@dataclass(frozen=True)
class Grid:
    """Query positions down the rows, and keys 0 to `keys` - 1 along the columns."""

    positions: np.ndarray
    keys: int
    spans: tuple = ()
    tensor: np.ndarray | bool = True

    def term(self, name, size):
        q, k = self.positions[:, None], np.arange(self.keys)[None, :]
        meanings = {
            "full": lambda: True,
            "causal": lambda: k <= q,
            "window": lambda: q - k < size,
            "ahead": lambda: k - q <= size,
            "chunked": lambda: q // size == k // size,
            "first": lambda: k < size,
            "spans": lambda: np.any(
                [(a <= q) & (q < b) & (a <= k) & (k < b) for a, b in self.spans], axis=0
            ),
            "tensor": lambda: self.tensor,
        }
        return np.broadcast_to(meanings[name](), (len(self.positions), self.keys))

    def visible(self, mask):
        return self._evaluate(iter(re.findall(r"\w+(?:\(\d+\))?|\)", mask)))

    def _evaluate(self, words):
        """The next expression of `words`, or None at a closing parenthesis."""
        word = next(words)
        if word == ")":
            return None
        if word not in ("and", "or"):
            name, _, size = word.rstrip(")").partition("(")
            return self.term(name, int(size or 0))
        operands = []
        while (operand := self._evaluate(words)) is not None:
            operands.append(operand)
        return np.all(operands, axis=0) if word == "and" else np.any(operands, axis=0)


def random_term(random):
    sized = [f"{name}({random.choice(SIZES)})" for name in ["window", "ahead", "chunked", "first"]]
    terms = [*sized, "causal", "spans", "tensor", "full"]
    return random.choices(terms, weights=[4, 2, 3, 3, 3, 2, 2, 1])[0]


def random_mask(random, depth=2, operator=None):
    """At most nine terms at depth 2, which stays within the limit of 16 alternatives."""
    operator = operator or random.choice(["and", "or"])
    inner = "or" if operator == "and" else "and"
    count = 2 if depth > 2 else random.randint(2, 3)
    operands = [
        random_mask(random, depth - 1, inner)
        if depth > 1 and index < 2 and random.random() < 0.6
        else random_term(random)
        for index in range(count)
    ]
    return f"{operator}({', '.join(operands)})"


def random_spans(random, length):
    """Two or three spans, of which the first two may touch."""
    a, b, c, d, e, f = sorted(random.sample(range(length + 1), 6))
    return ((a, b), (random.choice([b, c]), d), (e, f))[: random.randint(2, 3)]


def legal_cuts(visible, spans):
    """The positions outside spans at or after which no earlier query sees a key."""
    return [
        cut
        for cut in range(1, len(visible))
        if not visible[:cut, cut:].any() and not any(a < cut < b for a, b in spans)
    ]
