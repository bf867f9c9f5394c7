"""Writes Hugging Face folders of a given shape, with random weights or with none."""

import json
import math
import random
import struct
from pathlib import Path
from typing import Any

Config = dict[str, Any]
Shape = tuple[int, ...]

F16_BYTES = 2


def tensor_shapes(config: Config) -> dict[str, Shape]:
    width, hidden, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    layer: dict[str, Shape] = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    if is_gemma(config):
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
        layer |= {"pre_feedforward_layernorm": (width,), "post_feedforward_layernorm": (width,)}

    table = (config["vocab_size"], width)
    shapes: dict[str, Shape] = {
        "model.embed_tokens": table,
        "model.norm": (width,),
        "lm_head": table,
    }
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def is_gemma(config: Config) -> bool:
    return bool(config["model_type"] == "gemma3_text")


def random_tensor(config: Config, name: str, shape: Shape) -> bytes:
    """Scaled so that every layer's output, and every score, has a deviation near 1."""
    if len(shape) == 1:
        # Gemma's norms multiply by one plus the stored weight.
        mean, deviation = 0 if is_gemma(config) else 1, 0.2
    elif "embed_tokens" in name and not is_gemma(config):
        mean, deviation = 0, 1
    else:
        mean, deviation = 0, 1 / math.sqrt(shape[1])
    generator = random.Random(name)
    count = math.prod(shape)
    return struct.pack(f"<{count}e", *(generator.gauss(mean, deviation) for _ in range(count)))


def write_folder(folder: Path, config: Config, *, sparse: bool) -> None:
    """A sparse model's weights are a hole in its file, which takes no space."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    shapes = tensor_shapes(config)
    entries, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + math.prod(shape) * F16_BYTES
        entries[name] = {"dtype": "F16", "shape": shape, "data_offsets": [begin, end]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)

    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        if sparse:
            file.truncate(file.tell() + end)
        else:
            file.writelines(random_tensor(config, name, shape) for name, shape in shapes.items())
