"""Weight types as in Unsloth's dynamic 4-bit mixes, which differ from tensor to tensor."""

import re

import gguf
import numpy as np

from harness import need_peer, run
from harness.gguf_file import write_entries

# A matrix belongs to the first pattern that its name holds. Layers take its types in turn.
TYPES = {
    r"^output": ["Q6_K"],
    r"token_embd": ["Q4_K"],
    r"_shexp": ["Q8_0"],
    r"ssm_(alpha|beta)": ["F32", "Q8_0", "Q8_0", "Q8_0"],
    r"ssm_out": ["Q8_0", "Q5_K"],
    r"attn_qkv": ["Q5_K", "IQ3_S", "IQ4_XS", "Q5_K"],
    r"attn_gate": ["Q5_K", "Q4_K"],
    r"attn_q": ["IQ3_XXS"],
    r"attn_k": ["Q5_K"],
    r"attn_v": ["Q6_K"],
    r"attn_output": ["Q5_K"],
    r"ffn_gate": ["IQ3_S", "IQ3_XXS", "IQ4_XS", "Q3_K"],
    r"ffn_up": ["IQ3_S", "Q4_K", "IQ3_XXS", "Q5_K"],
    r"ffn_down": ["Q6_K", "IQ3_S", "IQ4_NL", "IQ3_XXS"],
}


def dynamic_type(name):
    types = next(types for pattern, types in TYPES.items() if re.search(pattern, name))
    layer = int(name.split(".")[1]) if name.startswith("blk.") else 0
    return types[layer % len(types)]


def _write_even_importance(path, shapes):
    """llama-quantize writes no IQ3_XXS without an importance matrix."""
    keys = {"imatrix.datasets": ["none"], "imatrix.chunk_count": 1, "imatrix.chunk_size": 1}
    tensors = {}
    for name, (*stack, _, inputs) in shapes.items():
        matrices = int(np.prod(stack))
        tensors[f"{name}.in_sum2"] = np.ones((matrices, inputs), np.float32)
        tensors[f"{name}.counts"] = np.ones((matrices, 1), np.float32)
    return write_entries(path, keys, tensors, "imatrix")


def quantize_dynamically(source, blueprint):
    """Has llama-quantize give the GGUF of `blueprint` these types."""
    shapes = {name: weight.shape for name, weight in blueprint.tensors.items() if weight.is_matrix}
    flags = ["--imatrix", _write_even_importance(source.with_name("importance.gguf"), shapes)]
    for name in shapes:
        flags += ["--tensor-type", f"^{re.escape(name)}$={dynamic_type(name)}"]
    path = source.with_name("dynamic.gguf")
    run(need_peer("bin/llama-quantize"), *flags, source, path, "Q4_K_M", 1)
    for tensor in gguf.GGUFReader(path).tensors:
        assert tensor.name not in shapes or tensor.tensor_type.name == dynamic_type(tensor.name)
    return path
