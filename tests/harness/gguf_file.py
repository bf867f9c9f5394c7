"""Writes and reads GGUF files, through llama.cpp's `gguf` package."""

import math

import gguf
import numpy as np

from .blueprint import merged
from .models import Config, Model

WEIGHT_TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0"]


def weight_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def _start(path, architecture, keys, **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    for key, value in keys.items():
        if key == "general.alignment":
            writer.add_custom_alignment(value)
        elif type(value) is int:
            writer.add_uint32(key, value)
        elif type(value) is np.int32:
            writer.add_int32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    return writer


def write_entries(path, keys=None, tensors=None, architecture="llama", **options):
    """A GGUF of just these keys and tensors. A tensor is an array, or `(blocks, ggml type)`."""
    writer = _start(path, architecture, keys or {}, **options)
    for name, tensor in (tensors or {}).items():
        values, stored = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, values, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    # As in the vocabularies that llama.cpp converts, no padding follows the keys of a bare file.
    if tensors:
        writer.write_tensors_to_file()
    writer.close()
    return path


def copy_gguf(source, path, keys=None, tensors=None, **options):
    """Copies a GGUF of float tensors with changes, in which None removes an entry."""
    reader = gguf.GGUFReader(source)
    fields = {
        name: field.contents()
        for name, field in reader.fields.items()
        if not name.startswith("GGUF.")
    }
    fields = merged(fields, keys)
    architecture = fields.pop("general.architecture")
    stored = {tensor.name: np.array(tensor.data) for tensor in reader.tensors}
    return write_entries(path, fields, merged(stored, tensors), architecture, **options)


def _vocabulary_keys(vocabulary):
    if vocabulary is None:
        return {"tokenizer.ggml.model": "none"}
    ids, settings = vocabulary.ids(), vocabulary.settings
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in vocabulary.tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": vocabulary.pre_tokenizer,
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [
            kinds.CONTROL if token in special else kinds.NORMAL for token in tokens
        ],
        "tokenizer.ggml.merges": vocabulary.tokenizer["model"]["merges"],
        "tokenizer.ggml.bos_token_id": ids[settings["bos_token"]],
        "tokenizer.ggml.eos_token_id": ids[settings["eos_token"]],
        "tokenizer.ggml.add_bos_token": settings.get("add_bos_token", False),
        "tokenizer.chat_template": settings["chat_template"],
    }


def _keys(blueprint):
    table = blueprint.tensors.get("token_embd.weight")
    keys = ({"vocab_size": table.shape[0]} if table else {}) | blueprint.keys
    keys = {f"{blueprint.architecture}.{name}": value for name, value in keys.items()}
    return keys | _vocabulary_keys(blueprint.vocabulary)


def _type_of(blueprint, name, matrices):
    if not blueprint.tensors[name].is_matrix:
        return "F32"
    return matrices(name) if callable(matrices) else matrices


def write_gguf(path, model, matrices="F16", tensor_types=None, keys=None):
    """Writes a `Blueprint` or a `Model`.

    `matrices` is a type's name, or a function that gives one for a tensor's name. Other tensors are
    F32, and `tensor_types` names exceptions. `keys` are further metadata, under their whole names;
    their integers are signed, as a converted file's sampling settings are.
    """
    blueprint = model.blueprint() if isinstance(model, Model) else model
    tensors = {}
    for name in blueprint.tensors:
        stored = weight_type((tensor_types or {}).get(name) or _type_of(blueprint, name, matrices))
        tensors[name] = gguf.quantize(blueprint.values(name), stored), stored
    further = {
        key: np.int32(value) if type(value) is int else value for key, value in (keys or {}).items()
    }
    return write_entries(path, _keys(blueprint) | further, tensors, blueprint.architecture)


def stored_bytes(shape, type_name):
    return math.prod(gguf.quant_shape_to_byte_shape(shape, weight_type(type_name)))


def write_sparse(path, blueprint, matrices):
    """As `write_gguf`, but the matrices are holes in the file, which read as zeros."""
    writer = _start(path, blueprint.architecture, _keys(blueprint))
    sizes = {}
    for name, weight in blueprint.tensors.items():
        stored = _type_of(blueprint, name, matrices)
        sizes[name] = stored_bytes(weight.shape, stored)
        writer.add_tensor_info(name, weight.shape, np.float32, sizes[name], weight_type(stored))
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


def read_gguf(path):
    """The llama or gemma3 model in a file, dequantized, without its vocabulary."""
    reader = gguf.GGUFReader(path)
    architecture = reader.fields["general.architecture"].contents()
    weights = {
        tensor.name: np.array(gguf.dequantize(tensor.data, tensor.tensor_type))
        for tensor in reader.tensors
    }

    def key(name, default=None):
        field = reader.get_field(f"{architecture}.{name}")
        return field.contents() if field else default

    config = Config(
        architecture=architecture,
        layers=key("block_count"),
        width=key("embedding_length"),
        heads=key("attention.head_count"),
        kv_heads=key("attention.head_count_kv"),
        head_size=key("attention.key_length"),
        hidden=key("feed_forward_length"),
        vocabulary=len(weights["token_embd.weight"]),
        context=key("context_length"),
        epsilon=key("attention.layer_norm_rms_epsilon"),
        tied="output.weight" not in weights,
        rope_base=key("rope.freq_base"),
        rope_factor=key("rope.scaling.factor", 1.0),
        window=key("attention.sliding_window"),
        window_pattern=key("attention.sliding_window_pattern", Config.window_pattern),
        local_rope_base=key("rope.freq_base_swa", Config.local_rope_base),
        logit_cap=key("final_logit_softcapping"),
    )
    for name, values in weights.items():
        weights[name] = config.swap_rope_layout(name, values, to_adjacent=False)
    return Model(config, weights)


def quantized(model, type_name):
    """The model with its matrices rounded to a type, as llama.cpp rounds them."""
    stored = weight_type(type_name)
    weights = dict(model.weights)
    for name, values in weights.items():
        if values.ndim == 2:
            weights[name] = gguf.dequantize(gguf.quantize(values, stored), stored)
    return Model(model.config, weights, model.vocabulary)
