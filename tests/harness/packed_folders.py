"""Quantizes a Hugging Face folder to GPTQ or AWQ, as those formats' own packers lay them out."""

import json
import shutil
from dataclasses import dataclass, replace

import ml_dtypes  # noqa: F401 (lets safetensors read bf16)
import numpy as np
import safetensors.numpy

# AWQ's field i of a word holds this one of eight outputs.
AWQ_OUTPUTS = [0, 2, 4, 6, 1, 3, 5, 7]

# Layers that read the same input, to which GPTQ therefore gives the same order.
SAME_INPUT = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}


@dataclass(frozen=True)
class Packing:
    """`format` is gptq, gptq_v2 or awq."""

    format: str = "gptq"
    bits: int = 4
    group_size: int = 32
    symmetric: bool = False
    act_order: bool = False

    def settings(self):
        sizes = {"bits": self.bits, "group_size": self.group_size}
        if self.format == "awq":
            return sizes | {"quant_method": "awq", "version": "gemm", "zero_point": True}
        return sizes | {
            "quant_method": "gptq",
            "checkpoint_format": self.format,
            "sym": self.symmetric,
            "desc_act": self.act_order,
        }

    def groups(self, inputs, random):
        size = inputs if self.group_size == -1 else self.group_size
        groups = np.arange(inputs) // size
        return random.permutation(groups) if self.act_order else groups


def pack_rows(fields, bits):
    """Packs along the last axis, lowest bits first."""
    per_word = 32 // bits
    fields = np.pad(fields.astype(np.uint32), [(0, 0), (0, -fields.shape[1] % per_word)])
    shifted = fields.reshape(len(fields), -1, per_word) << np.arange(0, 32, bits, dtype=np.uint32)
    return np.bitwise_or.reduce(shifted, axis=-1).view(np.int32)


@dataclass(frozen=True)
class Layer:
    """`codes` is inputs x outputs; `zeros` and `scales` are groups x outputs."""

    packing: Packing
    codes: np.ndarray
    zeros: np.ndarray
    scales: np.ndarray
    groups: np.ndarray

    def weight(self):
        levels = (self.codes - self.zeros[self.groups]).astype(np.float32)
        return np.ascontiguousarray((self.scales[self.groups].astype(np.float32) * levels).T)

    def tensors(self, name):
        bits = self.packing.bits
        if self.packing.format == "awq":
            outputs = np.arange(self.codes.shape[1]).reshape(-1, 8)[:, AWQ_OUTPUTS].ravel()
            parts = {
                "qweight": pack_rows(self.codes[:, outputs], bits),
                "qzeros": pack_rows(self.zeros[:, outputs], bits),
            }
        else:
            zeros = (self.zeros - (self.packing.format == "gptq")) % 2**bits
            parts = {
                "qweight": pack_rows(self.codes.T, bits).T,
                "qzeros": pack_rows(zeros, bits),
                "g_idx": self.groups.astype(np.int32),
            }
        parts["scales"] = self.scales
        return {f"{name}.{part}": np.ascontiguousarray(parts[part]) for part in parts}

    def stored_as(self, packed_format):
        return replace(self, packing=replace(self.packing, format=packed_format))


def random_layer(packing, inputs, outputs, seed=0):
    random = np.random.default_rng(seed)
    groups = packing.groups(inputs, random)
    shape = (groups.max() + 1, outputs)
    zeros = random.integers(2**packing.bits, size=shape)
    if packing.symmetric:
        zeros[:] = 2 ** (packing.bits - 1)
    codes = random.integers(2**packing.bits, size=(inputs, outputs))
    return Layer(packing, codes, zeros, random.standard_normal(shape).astype(np.float16), groups)


def rounded_layer(packing, weight, groups):
    """Rounds each weight to the nearest level of its group."""
    values = weight.T.astype(np.float32)
    members = [values[groups == group] for group in range(groups.max() + 1)]
    lowest = np.minimum([group.min(axis=0) for group in members], 0)
    highest = np.maximum([group.max(axis=0) for group in members], 1e-3)
    top = 2**packing.bits - 1
    if packing.symmetric:
        highest = np.maximum(highest, -lowest)
        lowest = -highest
    scales = ((highest - lowest) / top).astype(np.float16)
    zeros = np.full(scales.shape, (top + 1) / 2) if packing.symmetric else -lowest / scales
    zeros = np.clip(np.rint(zeros), 0, top).astype(np.int32)
    codes = np.clip(np.rint(values / scales[groups]) + zeros[groups], 0, top).astype(np.int32)
    return Layer(packing, codes, zeros, scales, groups)


def write_tensors(folder, tensors, config):
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def quantize_folder(source, root, packing, shares_orders=True, suffixes=("_proj",)):
    """Writes root/packed, and root/floats with the same weights dequantized."""
    random = np.random.default_rng(0)
    floats = safetensors.numpy.load_file(source / "model.safetensors")
    packed = dict(floats)
    orders = {}
    for name in sorted(floats):
        layer_name = name.removesuffix(".weight")
        if not layer_name.endswith(suffixes):
            continue
        block, _, role = layer_name.rpartition(".")
        key = (block, SAME_INPUT.get(role, role) if shares_orders else role)
        groups = orders.setdefault(key, packing.groups(floats[name].shape[1], random))
        layer = rounded_layer(packing, packed.pop(name), groups)
        packed |= layer.tensors(layer_name)
        floats[name] = layer.weight()

    config = json.loads((source / "config.json").read_bytes())
    write_tensors(root / "floats", floats, config)
    write_tensors(root / "packed", packed, config | {"quantization_config": packing.settings()})
    for path in [*source.glob("tokenizer*.json"), *source.glob("generation_config.json")]:
        shutil.copyfile(path, root / "packed" / path.name)
    return root / "packed", root / "floats"
