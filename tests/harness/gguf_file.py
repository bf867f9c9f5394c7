"""Writes and reads models as GGUF files, through llama.cpp's `gguf` package."""

import gguf
import numpy as np

from .models import Config, Model

WEIGHT_TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0"]


def weight_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def _swap_rope_layout(config, name, values, to_adjacent):
    """A llama GGUF orders the rows of Q and K so that rope pairs neighbours."""
    if config.is_gemma or not name.endswith(("attn_q.weight", "attn_k.weight")):
        return values
    half = config.head_size // 2
    head = (2, half) if to_adjacent else (half, 2)
    return values.reshape(-1, *head, config.width).swapaxes(1, 2).reshape(values.shape)


def add_config(writer, config):
    assert config.score_scalar in (None, config.head_size), "GGUF has no key for the score scale"
    writer.add_block_count(config.layers)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.hidden)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.epsilon)
    writer.add_rope_freq_base(config.rope_base)
    writer.add_vocab_size(config.vocabulary)
    if config.rope_factor != 1:
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_factor)
    if config.window:
        writer.add_sliding_window(config.window)
    if config.logit_cap:
        writer.add_final_logit_softcapping(config.logit_cap)
    # Converted files leave these two out, so their defaults are worth testing.
    if config.window_pattern != Config.window_pattern:
        writer.add_sliding_window_pattern(config.window_pattern)
    if config.local_rope_base != Config.local_rope_base:
        writer.add_rope_freq_base_swa(config.local_rope_base)


def _add_vocabulary(writer, vocabulary):
    if vocabulary is None:
        writer.add_tokenizer_model("none")
        return
    ids = vocabulary.ids()
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in vocabulary.tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(vocabulary.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(vocabulary.tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[vocabulary.settings["bos_token"]])
    writer.add_eos_token_id(ids[vocabulary.settings["eos_token"]])
    writer.add_add_bos_token(vocabulary.settings.get("add_bos_token", False))
    writer.add_chat_template(vocabulary.settings["chat_template"])


def write_gguf(path, model, matrices="F16", tensor_types=None, keys=None):
    """Stores matrices as type `matrices` and vectors as F32; `tensor_types` names exceptions.
    `keys` are further metadata."""
    writer = gguf.GGUFWriter(path, model.config.architecture)
    add_config(writer, model.config)
    _add_vocabulary(writer, model.vocabulary)
    for key, value in (keys or {}).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, values in model.weights.items():
        usual = matrices if values.ndim == 2 else "F32"
        stored = weight_type((tensor_types or {}).get(name, usual))
        values = _swap_rope_layout(model.config, name, values, to_adjacent=True)
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_gguf(path):
    """The model in a file, dequantized, without its vocabulary."""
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
        weights[name] = _swap_rope_layout(config, name, values, to_adjacent=False)
    return Model(config, weights)


def quantized(model, type_name):
    """The model with its matrices rounded to a type, as llama.cpp rounds them."""
    stored = weight_type(type_name)
    weights = dict(model.weights)
    for name, values in weights.items():
        if values.ndim == 2:
            weights[name] = gguf.dequantize(gguf.quantize(values, stored), stored)
    return Model(model.config, weights, model.vocabulary)
