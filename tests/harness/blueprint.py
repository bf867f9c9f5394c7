"""A model of any architecture, given as its GGUF keys and the shapes of its tensors.

Every model that the tests generate starts as a blueprint. Its weights are drawn only on request.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Weight:
    """`shape` has the slowest axis first. Only a matrix takes the type that a writer asks for."""

    shape: tuple[int, ...]
    draw: Callable[[np.random.Generator], np.ndarray]
    is_matrix: bool = False


def matrix(*shape, gain=1.0):
    """It multiplies the size of its input's elements by about `gain`."""
    return replace(normal(*shape, deviation=gain / math.sqrt(shape[-1])), is_matrix=True)


def normal(*shape, deviation=0.3):
    return Weight(shape, lambda random: random.standard_normal(shape) * deviation)


def norm(*shape, gain=1.0):
    return Weight(shape, lambda random: random.uniform(0.6, 1.4, shape) * gain)


def signed_norm(*shape):
    """A final norm that keeps a tied model from always predicting the token it has just read."""
    return Weight(shape, lambda random: norm(*shape).draw(random) * random.choice([-1, 1], shape))


def fixed(values, is_matrix=False):
    return Weight(np.shape(values), lambda _: np.asarray(values), is_matrix)


def merged(entries, changes):
    """A change to None removes its entry."""
    return {key: value for key, value in (entries | (changes or {})).items() if value is not None}


@dataclass(frozen=True)
class Blueprint:
    """Keys lack the architecture's prefix. Tensors have their whole names."""

    architecture: str
    keys: dict
    tensors: dict[str, Weight]
    vocabulary: Vocabulary | None = None

    def changed(self, keys=None, tensors=None):
        return replace(self, keys=merged(self.keys, keys), tensors=merged(self.tensors, tensors))

    def joined(self, whole, *parts, axis=0):
        """With the modules `parts` as one tensor, in each layer that has them all."""
        changes = {}
        for name in [name for name in self.tensors if f".{parts[0]}." in name]:
            names = [name.replace(parts[0], part) for part in parts]
            if all(part in self.tensors for part in names):
                values = np.concatenate([self.values(part) for part in names], axis)
                weight = fixed(values, self.tensors[name].is_matrix)
                changes |= dict.fromkeys(names) | {name.replace(parts[0], whole): weight}
        return self.changed(tensors=changes)

    def values(self, name):
        """A tensor's values depend on its name alone, so they survive changes to the others."""
        random = np.random.default_rng(zlib.crc32(name.encode()))
        return self.tensors[name].draw(random).astype(np.float32)


def in_layers(layers):
    """Whole names for a list with each layer's tensors. A name without a dot gets ".weight"."""
    return {
        f"blk.{index}.{name}" + ("" if "." in name else ".weight"): weight
        for index, tensors in enumerate(layers)
        for name, weight in tensors.items()
    }
