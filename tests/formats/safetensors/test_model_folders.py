"""A Hugging Face folder is read as transformers writes it, or refused with the cause."""

import dataclasses
import json
import struct

import numpy as np
import pytest
import safetensors.numpy

from harness.hf_folder import write_folder
from harness.importing import (
    TOKENS,
    assert_close,
    dump_weights,
    edit_config,
    edit_tensors,
    interpret,
    refusal,
)
from harness.models import TINY_GEMMA3, Config, random_model
from harness.reference import reference_logits

LLAMA = random_model()
GEMMA = random_model(TINY_GEMMA3)


@pytest.fixture
def llama(tmp_path):
    return write_folder(tmp_path / "llama", LLAMA, "F32")


@pytest.fixture
def gemma(tmp_path):
    return write_folder(tmp_path / "gemma", GEMMA, "F32")


def shard(folder, **index_changes):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    files = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for file in set(files.values()):
        held = {name: tensors[name] for name in tensors if files[name] == file}
        safetensors.numpy.save_file(held, folder / file)
    index = {"metadata": {}, "weight_map": files | index_changes}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def test_shards_are_read_through_their_index(llama):
    shard(llama)
    # Mistral's folders hold the weights a second time, under other names.
    safetensors.numpy.save_file({"w": np.zeros(1)}, llama / "consolidated.safetensors")
    assert_close(interpret(llama), reference_logits(LLAMA, TOKENS))
    assert dump_weights(llama).stdout.split() == [
        "model.safetensors.index.json",
        "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors",
    ]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("absent.safetensors", "absent.safetensors: No such file"),
        ("../model.safetensors", "not in the model's folder"),
        ("model-00001-of-00002.safetensors", "lists the tensor 'extra'"),
        (7, "'weight_map'"),
    ],
)
def test_a_wrong_index_is_refused(llama, file, cause):
    assert cause in refusal(shard(llama, extra=file))


def safetensors_bytes(**changes):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes
    header = json.dumps({"w": entry}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(8)


BAD_FILES = {
    "empty file": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\r\nsize 1\r\n",
    "not a safetensors file": b"PK\x03\x04" + bytes(100),
    "only 5 bytes": safetensors_bytes()[:5],
    "its header needs": safetensors_bytes()[:30],
    "'w' needs 8 bytes": safetensors_bytes()[:-1],
    "not valid JSON": struct.pack("<Q", 2) + b"{]",
    "'w' needs a string as its 'dtype'": struct.pack("<Q", 7) + b'{"w":1}',
    "'w' has the type I32": safetensors_bytes(dtype="I32"),
    "array of sizes as its 'shape'": safetensors_bytes(shape=[-2]),
    "impossible shape": safetensors_bytes(shape=[2**40, 2**40]),
    "has 1 'data_offsets'": safetensors_bytes(data_offsets=[0]),
    "has 4 bytes, but its shape and type need 8": safetensors_bytes(data_offsets=[0, 4]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_safetensors_file_is_named_with_the_cause(tmp_path, cause):
    path = tmp_path / "m.safetensors"
    path.write_bytes(BAD_FILES[cause])
    message = dump_weights(path, status=1).stderr
    assert cause in message
    assert "m.safetensors" in message


@pytest.mark.parametrize("padding", [b"   ", b"\0\0\0"])
def test_a_header_may_be_padded(tmp_path, padding):
    header = safetensors_bytes()[8:-8] + padding
    path = tmp_path / "m.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2f", 1, 2))
    dump_weights(path)
    assert np.fromfile(tmp_path / "w.f32", np.float32).tolist() == [1, 2]


@pytest.mark.parametrize("shift", [-4, 4])
def test_overlapping_tensors_are_named(llama, shift):
    """The sizes still add up to the file's."""
    path = shard(llama) / "model-00002-of-00002.safetensors"
    contents = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(contents[8:end])
    names = sorted(header, key=lambda name: header[name]["data_offsets"])
    header[names[3]]["data_offsets"] = [x + shift for x in header[names[3]]["data_offsets"]]
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + contents[end:])
    first, second = names[2:4] if shift < 0 else names[3:5]
    message = refusal(llama)
    assert f"{path.name} is damaged: its tensors overlap; '{first}' and '{second}'" in message


@pytest.mark.parametrize(
    "name",
    [
        "hadamard_packing.json",
        "adapter_config.json",
        "hf_quant_config.json",
        "decision_config.json",
    ],
)
def test_a_file_that_changes_the_model_is_refused_by_name(llama, name):
    (llama / name).write_text("{}")
    assert f"{name} describes" in refusal(llama)


def test_keys_that_only_other_models_read_change_nothing(llama):
    edit_config(llama, query_pre_attn_scalar=4, final_logit_softcapping=1.0)
    assert_close(interpret(llama), reference_logits(LLAMA, TOKENS))
    edit_config(llama, model_type="mistral", sliding_window=4)
    edit_config(llama, use_sliding_window=False, max_window_layers=1)
    windowed = dataclasses.replace(LLAMA, config=Config(window=4))
    assert_close(interpret(llama), reference_logits(windowed, TOKENS))


@pytest.mark.parametrize(
    "keys",
    [
        {"sliding_window": 512, "max_position_embeddings": 512},
        {"sliding_window": 4, "use_sliding_window": False},
        {"sliding_window": 4, "layer_types": ["full_attention"] * 2},
    ],
)
def test_a_llama_may_name_a_window_that_hides_nothing(llama, keys):
    assert_close(interpret(edit_config(llama, **keys)), reference_logits(LLAMA, TOKENS))


@pytest.mark.parametrize(
    ("file", "cause"), [("config.json", "no config.json"), ("model.safetensors", "no .safetensors")]
)
def test_an_incomplete_folder_is_explained(llama, file, cause):
    assert "name the folder" in refusal(llama / file)
    (llama / file).unlink()
    assert cause in refusal(llama)


BAD_CONFIGS = {
    "line 2": '{"model_type": "llama",\n}',
    "expected an object": "[]",
    "'model_type' is missing": "{}",
    "nested deeper than the limit": '{"a":' * 100000 + "1" + "}" * 100000,
    "is too long": json.dumps({'\\"[' * 500: 1}),
}


@pytest.mark.parametrize("cause", BAD_CONFIGS)
def test_a_bad_config_is_named_with_the_cause(llama, cause):
    (llama / "config.json").write_text(BAD_CONFIGS[cause])
    message = refusal(llama)
    assert cause in message
    assert "config.json" in message


def test_a_config_edited_on_windows_is_read(llama):
    edit_config(llama, ["rope_theta"], Rope_Theta=500)
    text = json.dumps(json.loads((llama / "config.json").read_text()), indent="\t") + "\n\n"
    (llama / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    model = dataclasses.replace(LLAMA, config=Config(rope_base=500.0))
    assert_close(interpret(llama), reference_logits(model, TOKENS))


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("model_type", "mamba", "llama, mistral, gemma2, gemma3_text, gemma3"),
        ("hidden_size", None, "is missing"),
        ("hidden_size", "128", "is a string"),
        ("hidden_act", "relu", "'relu'"),
        ("head_dim", 33, "even"),
        ("num_key_value_heads", 3, "does not divide"),
        ("rope_scaling", {"rope_type": "longrope", "factor": 4}, "'longrope'"),
        ("rope_scaling", {"type": "dynamic", "factor": 4}, "'dynamic'"),
        ("rope_scaling", {"type": "linear"}, "factor' is missing"),
        ("rope_scaling", {"type": "linear", "factor": 2, "mscale": 2}, "mscale"),
        ("rope_scaling", "linear", "not supported"),
        ("partial_rotary_factor", 0.5, "not supported"),
        ("use_bidirectional_attention", True, "not supported"),
        ("attn_logit_softcapping", 50.0, "not supported"),
        ("layer_types", ["full_attention", "linear_attention"], "'linear_attention'"),
        ("layer_types", ["full_attention"], "1 values for 2 layers"),
        ("sliding_window", 4, "'llama' has no window"),
        ("quantization", {"bits": 4}, "quantized"),
        ("auto_map", {"AutoModelForCausalLM": "own.Model"}, "Python"),
        ("auto_map", {"AutoModelForImageTextToText": "own.Model"}, "Python"),
        ("transformers_weights", "other.safetensors", "not supported"),
        ("configuration_files", ["config.5.0.0.json"], "not supported"),
        ("attention_bias", True, "model.layers.0.self_attn.q_proj.bias"),
    ],
)
def test_a_key_is_refused_by_name(llama, key, value, complaint):
    message = refusal(edit_config(llama, **{key: value}))
    assert f"'{key}" in message
    assert complaint in message


@pytest.mark.parametrize(
    ("name", "values", "complaint"),
    [
        ("lm_head.weight", None, "tie_word_embeddings"),
        ("model.layers.1.mlp.up_proj.weight", None, "is missing"),
        ("model.layers.0.self_attn.k_proj.weight", np.ones((65, 128)), "call for [64, 128]"),
        ("model.layers.0.mlp.up_proj.weight_scale", np.ones(1), "has no place"),
        ("score.weight", np.ones((2, 128)), "has no place"),
    ],
)
def test_a_tensor_is_refused_by_its_name_in_the_folder(llama, name, values, complaint):
    values = None if values is None else values.astype(np.float32)
    message = refusal(edit_tensors(llama, {name: values}))
    assert f"'{name}'" in message
    assert complaint in message


def test_an_old_folder_is_read(tmp_path):
    model = random_model(Config(kv_heads=4, epsilon=1e-6, rope_factor=2.0))
    folder = write_folder(tmp_path / "old", model, "F32")
    omitted = ["head_dim", "num_key_value_heads", "rope_theta", "rms_norm_eps"]
    edit_config(folder, omitted, rope_scaling={"type": "linear", "factor": 2})
    edit_tensors(folder, {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(16, np.float32)})
    assert_close(interpret(folder), reference_logits(model, TOKENS))


@pytest.mark.parametrize("window", [5, None])
def test_a_mistral_window_covers_every_layer(llama, window):
    edit_config(llama, model_type="mistral", sliding_window=window)
    windowed = dataclasses.replace(LLAMA, config=Config(window=window))
    assert_close(interpret(llama), reference_logits(windowed, TOKENS))


def test_the_keys_of_transformers_5_are_read(gemma):
    rope = {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 5e5},
        "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
    }
    older = ["rope_theta", "rope_scaling", "rope_local_base_freq", "sliding_window_pattern"]
    layer_types = ["sliding_attention", "full_attention"]
    edit_config(gemma, older, rope_parameters=rope, layer_types=layer_types)
    config = dataclasses.replace(TINY_GEMMA3, rope_base=5e5, local_rope_base=300.0)
    model = dataclasses.replace(GEMMA, config=config)
    assert_close(interpret(gemma), reference_logits(model, TOKENS))


@pytest.mark.parametrize(
    ("outer", "text"), [("", "language_model.model."), ("model.", "model.language_model.")]
)
def test_the_text_model_of_a_multimodal_folder_is_read(gemma, outer, text):
    omitted = ["rope_theta", "rope_local_base_freq", "rms_norm_eps", "query_pre_attn_scalar"]
    edit_config(gemma, [*omitted, "tie_word_embeddings", "hidden_activation", "vocab_size"])
    config = {
        "model_type": "gemma3",
        "text_config": json.loads((gemma / "config.json").read_text()),
        "vision_config": {"hidden_size": 8, "model_type": "siglip_vision_model"},
    }
    (gemma / "config.json").write_text(json.dumps(config))
    edit_tensors(gemma, rename=lambda name: name.replace("model.", text))
    image_tensors = ["vision_tower.post_layernorm.weight", "multi_modal_projector.norm.weight"]
    edit_tensors(gemma, {outer + name: np.ones(8, np.float32) for name in image_tensors})

    model = dataclasses.replace(GEMMA, config=dataclasses.replace(TINY_GEMMA3, score_scalar=256))
    assert_close(interpret(gemma), reference_logits(model, TOKENS))
