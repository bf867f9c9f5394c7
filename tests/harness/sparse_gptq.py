"""Writes an act-order GPTQ folder of any size in no time, by leaving its weights as holes."""

import json
import math
import struct

import numpy as np

GROUP_SIZE = 128
ELEMENT_BYTES = {"F16": 2, "I32": 4}

# Published models: their billions of weights, and their settings.
LARGE = {"num_key_value_heads": 8, "max_position_embeddings": 131072, "tie_word_embeddings": False}
GPTQ_MODELS = {
    "command-r-plus": (
        104,
        LARGE
        | {
            "model_type": "cohere",
            "num_hidden_layers": 64,
            "hidden_size": 12288,
            "intermediate_size": 33792,
            "num_attention_heads": 96,
            "vocab_size": 256000,
            "rope_theta": 75e6,
            "logit_scale": 5 / 6,
            "use_qk_norm": True,
            "tie_word_embeddings": True,
        },
    ),
    "llama-3.1-70b": (
        70.6,
        LARGE
        | {
            "model_type": "llama",
            "num_hidden_layers": 80,
            "hidden_size": 8192,
            "intermediate_size": 28672,
            "num_attention_heads": 64,
            "vocab_size": 128256,
            "rope_theta": 5e5,
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 8192,
            },
        },
    ),
    "mistral-large": (
        123,
        LARGE
        | {
            "model_type": "mistral",
            "num_hidden_layers": 88,
            "hidden_size": 12288,
            "intermediate_size": 28672,
            "num_attention_heads": 96,
            "vocab_size": 32768,
            "rope_theta": 1e6,
            "sliding_window": None,
        },
    ),
}


def _layer_shapes(config):
    """Each projection's outputs and inputs, and each norm's shape."""
    width, hidden = config["hidden_size"], config["intermediate_size"]
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    head_size = width // heads
    projections = {
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (kv_heads * head_size, width),
        "self_attn.v_proj": (kv_heads * head_size, width),
        "self_attn.o_proj": (width, width),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    norms = {"input_layernorm": [width]}
    if config["model_type"] == "cohere":
        norms |= {"self_attn.q_norm": [heads, head_size], "self_attn.k_norm": [kv_heads, head_size]}
    else:
        norms["post_attention_layernorm"] = [width]
    return projections, norms


def _tensors(config):
    """Yields each tensor's name, type and shape, and its bytes unless they are all zero."""
    table = [config["vocab_size"], config["hidden_size"]]
    yield "model.embed_tokens.weight", "F16", table, b""
    yield "model.norm.weight", "F16", table[1:], b""
    if not config["tie_word_embeddings"]:
        yield "lm_head.weight", "F16", table, b""

    projections, norms = _layer_shapes(config)
    for layer in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{layer}"
        for name, shape in norms.items():
            yield f"{prefix}.{name}.weight", "F16", shape, b""
        for name, (outputs, inputs) in projections.items():
            # GPTQ gives one order to the projections that read one input.
            seed = [layer, name.startswith("mlp"), name.endswith(("o_proj", "down_proj"))]
            groups = np.random.default_rng(seed).permutation(inputs).astype(np.int32) // GROUP_SIZE
            yield f"{prefix}.{name}.g_idx", "I32", [inputs], groups.tobytes()
            yield f"{prefix}.{name}.qweight", "I32", [inputs // 8, outputs], b""
            yield f"{prefix}.{name}.qzeros", "I32", [inputs // GROUP_SIZE, outputs // 8], b""
            yield f"{prefix}.{name}.scales", "F16", [inputs // GROUP_SIZE, outputs], b""


def write_sparse_gptq(folder, config):
    quantization = {"bits": 4, "group_size": GROUP_SIZE, "desc_act": True, "sym": False}
    settings = config | {"quantization_config": {"quant_method": "gptq"} | quantization}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(settings))

    header, contents, end = {}, {}, 0
    for name, dtype, shape, data in _tensors(config):
        start, end = end, end + math.prod(shape) * ELEMENT_BYTES[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
        contents[start] = data
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        first = file.write(struct.pack("<Q", len(text)) + text)
        for start, data in contents.items():
            file.seek(first + start)
            file.write(data)
        file.truncate(first + end)
    return folder
