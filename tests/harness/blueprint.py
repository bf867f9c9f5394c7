"""A GGUF of any architecture, given as its keys and the shapes of its tensors.

One blueprint is written with seeded random weights, for llama.cpp to judge, or with none at all,
as a sparse file of a model's true size.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import gguf
import numpy as np

from .gguf_file import weight_type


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


def fixed(values):
    return Weight(np.shape(values), lambda _: np.asarray(values))


@dataclass(frozen=True)
class Blueprint:
    """Keys lack the architecture's prefix. Tensors have their whole names."""

    architecture: str
    keys: dict
    tensors: dict[str, Weight]

    def changed(self, keys=None, tensors=None):
        """A change to None removes its entry."""

        def merged(entries, changes):
            return {
                k: value for k, value in (entries | (changes or {})).items() if value is not None
            }

        return Blueprint(self.architecture, merged(self.keys, keys), merged(self.tensors, tensors))

    def joined(self, whole, *parts, axis=0):
        """With the modules `parts` as one tensor, in each layer that has them all."""
        changes = {}
        for name in [name for name in self.tensors if f".{parts[0]}." in name]:
            names = [name.replace(parts[0], part) for part in parts]
            if all(part in self.tensors for part in names):
                values = fixed(np.concatenate([self.values(part) for part in names], axis))
                weight = replace(values, is_matrix=self.tensors[name].is_matrix)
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


def _start(path, blueprint):
    writer = gguf.GGUFWriter(path, blueprint.architecture)
    table = blueprint.tensors.get("token_embd.weight")
    for name, value in (({"vocab_size": table.shape[0]} if table else {}) | blueprint.keys).items():
        key = f"{blueprint.architecture}.{name}"
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.add_tokenizer_model("none")
    return writer


def _type_of(blueprint, name, matrices):
    if not blueprint.tensors[name].is_matrix:
        return weight_type("F32")
    return weight_type(matrices(name) if callable(matrices) else matrices)


def write_random(path, blueprint, matrices="F16"):
    """`matrices` is a type's name, or a function that gives one for a tensor's name."""
    writer = _start(path, blueprint)
    for name in blueprint.tensors:
        stored = _type_of(blueprint, name, matrices)
        writer.add_tensor(name, gguf.quantize(blueprint.values(name), stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_sparse(path, blueprint, matrices):
    """As `write_random`, but the matrices are holes in the file, which read as zeros."""
    writer = _start(path, blueprint)
    sizes = {}
    for name, weight in blueprint.tensors.items():
        stored = _type_of(blueprint, name, matrices)
        sizes[name] = math.prod(gguf.quant_shape_to_byte_shape(weight.shape, stored))
        writer.add_tensor_info(name, weight.shape, np.float32, sizes[name], raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()

    with path.open("r+b") as file:
        offset = writer.ggml_pad(path.stat().st_size, writer.data_alignment)
        for name, weight in blueprint.tensors.items():
            if not weight.is_matrix:
                file.seek(offset)
                file.write(blueprint.values(name).tobytes())
            offset += writer.ggml_pad(sizes[name], writer.data_alignment)
        file.truncate(offset)
    return path
