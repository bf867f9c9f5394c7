"""A GGUF that is split, damaged or beyond what is supported is read, or refused with the cause."""

import struct

import gguf
import numpy as np
import pytest

from harness import need_shared
from harness.gguf_file import copy_gguf, write_entries, write_gguf
from harness.importing import dump_weights, interpret, refusal
from harness.models import random_model

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 145000000\n"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("gguf") / "whole.gguf", random_model())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.gguf"


@pytest.fixture
def parts(whole, path):
    copy_gguf(whole, path, split_max_tensors=8)
    return [path.with_name(f"m-0000{number}-of-00003.gguf") for number in (1, 2, 3)]


def header(tensors=0, keys=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def string(text):
    return struct.pack("<Q", len(text)) + text


def tensor_info(dims, ggml_type=0, offset=0):
    layout = f"<I{len(dims)}QIQ"
    return string(b"w") + struct.pack(layout, len(dims), *dims, ggml_type, offset)


BAD_FILES = {
    "empty file": b"",
    "Git LFS pointer": LFS_POINTER,
    "HTML page": b"\xef\xbb\xbf\r\n<!DOCTYPE HTML><html><body>Sign in</body></html>",
    "not a GGUF file": b"PK\x03\x04" + bytes(100),
    "big-endian": b"GGUF" + struct.pack(">IQQ", 3, 0, 0),
    "version 1": header(version=1),
    f"claims {2**60} tensors": header(tensors=2**60),
    f"claims {2**64 - 1} keys": header(keys=2**64 - 1),
    f"claims {2**40} bytes for a name": header(keys=1) + struct.pack("<Q", 2**40) + bytes(9),
    "'k' claims 999 items": header(keys=1) + string(b"k") + struct.pack("<IIQ", 9, 8, 999),
    f"'k' needs {2**63} bytes": header(keys=1) + string(b"k") + struct.pack("<IQ", 8, 2**63),
    "unknown value type 13": header(keys=1) + string(b"k") + struct.pack("<II", 13, 0),
    "array of arrays": header(keys=1) + string(b"k") + struct.pack("<IIQ", 9, 9, 0),
    "'k' appears twice": header(keys=2) + 2 * (string(b"k") + struct.pack("<II", 4, 1)),
    "power of two": header(keys=1) + string(b"general.alignment") + struct.pack("<II", 4, 0),
    "'w' has 5 axes": header(tensors=1) + tensor_info([1] * 5),
    "'w' has the offset 4": header(tensors=1) + tensor_info([1], offset=4),
    "'w' has the impossible shape": header(tensors=1) + tensor_info([2**32, 2**32]),
    "q8_0 needs a multiple of 32": header(tensors=1) + tensor_info([48], ggml_type=8),
    "'w' has the weight type 1000": header(tensors=1) + tensor_info([1], ggml_type=1000),
    "'w' appears twice": header(tensors=2) + 2 * tensor_info([1]) + bytes(64),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    message = dump_weights(path, status=1).stderr
    assert cause in message
    assert "m.gguf" in message


def test_a_file_cut_anywhere_is_called_truncated(whole, path):
    contents = whole.read_bytes()
    data_start = gguf.GGUFReader(whole).data_offset
    for size in [*range(1, data_start, 29), data_start, len(contents) - 1]:
        path.write_bytes(contents[:size])
        message = dump_weights(path, status=1).stderr
        assert "truncated" in message
        assert f"{size} bytes" in message


def test_a_damaged_header_never_ends_in_a_signal(whole, path):
    random = np.random.default_rng(3)
    data_start = gguf.GGUFReader(whole).data_offset
    refused = 0
    for _ in range(60):
        contents = bytearray(whole.read_bytes())
        contents[random.integers(data_start)] = random.choice([0, 1, 0x7F, 0x80, 0xFF])
        path.write_bytes(contents)
        result = dump_weights(path, status=None)
        assert result.returncode in (0, 1)
        refused += result.returncode
    assert refused > 10


def test_any_part_of_a_split_file_opens_the_whole(whole, parts):
    expected = interpret(whole)
    for part in parts[:2]:
        np.testing.assert_array_equal(interpret(part), expected)
    assert dump_weights(parts[2]).stdout.split() == [part.name for part in parts]


def test_a_missing_part_is_named(parts):
    parts[2].unlink()
    assert parts[2].name in refusal(parts[0])


def test_a_misplaced_part_is_named(parts):
    parts[2].write_bytes(parts[1].read_bytes())
    assert f"{parts[2].name} holds part 2 of 3" in refusal(parts[0])


def test_a_renamed_part_is_explained(parts, path):
    assert "-00001-of-00003.gguf" in refusal(parts[0].rename(path))


def move_tensor(path, index, shift):
    """Returns the names of the file's tensors."""
    tensors = gguf.GGUFReader(path, "r+").tensors
    offset = tensors[index].field.parts[-1]
    offset[0] = int(offset[0]) + shift
    return [tensor.name for tensor in tensors]


@pytest.mark.parametrize(("shift", "earlier"), [(-32, 2), (32, 3)])
def test_overlapping_tensors_are_named(whole, path, parts, shift, earlier):
    for damaged, opened in [(copy_gguf(whole, path), path), (parts[1], parts[0])]:
        first, second, *_ = move_tensor(damaged, 3, shift)[earlier:]
        expected = f"{damaged.name} is damaged: its tensors overlap; '{first}' and '{second}'"
        assert expected in refusal(opened)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("prism.hadamard.version", 1),
        ("prism.later.scheme", "other"),
        ("adapter.type", "lora"),
        ("xielu.beta", 0.5),
        ("diffusion.shift_logits", True),
        ("lilicorr.num_heads", 2),
    ],
)
def test_a_key_outside_the_architecture_is_refused_by_name(whole, path, key, value):
    copy_gguf(whole, path, {key: value})
    assert f"the key '{key}' describes" in refusal(path)
    # A module's own text does not make such weights usable either.
    interpret(whole, "--save-module", path.with_suffix(".mlir"))
    assert f"'{key}'" in refusal(path.with_suffix(".mlir"), "--weights", path)


def test_the_notes_of_quantizers_change_nothing(whole, path):
    notes = {
        "quantize.imatrix.chunks_count": 76,
        "prismatic.version": "2",
        "general.tensor_extra.name": ["output.weight"],
        "general.tensor_extra.prec_a4": [False],
    }
    np.testing.assert_array_equal(interpret(copy_gguf(whole, path, notes)), interpret(whole))


def test_the_alignment_is_honoured(whole, path):
    copy_gguf(whole, path, {"general.alignment": 4096})
    np.testing.assert_array_equal(interpret(path), interpret(whole))


def test_every_ggml_type_is_read_or_refused_by_its_name(path):
    for ggml_type, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        write_entries(path, tensors={"w": (np.zeros(block_bytes, np.uint8), ggml_type)})
        result = dump_weights(path, status=None)
        refused = f"'w' has the weight type {ggml_type.name}," in result.stderr
        assert refused == (result.returncode != 0)


def test_a_vocabulary_opens_but_is_no_model(path):
    path.symlink_to(need_shared("testdata/vocab/llama-spm.gguf"))
    assert dump_weights(path).stdout == "m.gguf\n"
    assert "has no tensors" in refusal(path)


def test_an_unknown_architecture_lists_the_supported_ones(whole, path):
    message = refusal(copy_gguf(whole, path, {"general.architecture": "mamba"}))
    assert "'mamba'" in message
    assert "llama, gemma2, gemma3" in message


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("block_count", None, "is missing"),
        ("block_count", "2", "is a string, expected an integer"),
        ("block_count", 2**30, "expected 1 to 4096"),
        ("attention.head_count", 0, "is 0"),
        ("attention.head_count_kv", 3, "does not divide"),
        ("attention.head_count_kv", [2, 2, 2], "3 values for 2 layers"),
        ("attention.value_length", 16, "is 16"),
        ("attention.layer_norm_rms_epsilon", float("nan"), "is nan"),
        ("attention.causal", False, "not supported"),
        ("attention.max_alibi_bias", 8.0, "not supported"),
        ("rope.dimension_count", 34, "expected 1 to 32"),
        ("rope.dimension_count", 7, "even"),
        ("rope.scaling.type", "longrope", "'longrope'"),
        ("expert_count", 8, "not supported"),
        ("tensor_data_layout", "transposed", "'transposed'"),
        ("residual_scale", 0.5, "not supported"),
    ],
)
def test_a_key_is_refused_by_name(whole, path, key, value, complaint):
    message = refusal(copy_gguf(whole, path, {f"llama.{key}": value}))
    assert f"'llama.{key}'" in message
    assert complaint in message


def test_another_version_of_the_blocks_is_refused(whole, path):
    message = refusal(copy_gguf(whole, path, {"general.quantization_version": 3}))
    assert "'general.quantization_version' is 3" in message


def test_keys_that_change_nothing_are_accepted(whole, path):
    keys = {
        "llama.expert_count": 0,
        "llama.attention.causal": True,
        "llama.attention.head_count_kv": [2, 2],
        "llama.attention.key_length": None,
        "llama.attention.value_length": None,
        "llama.rope.freq_base": None,
        "llama.rope.scaling.type": "none",
        "llama.rope.scaling.factor": 4.0,
        "llama.tensor_data_layout": "Meta AI original pth",
        "llama.vocab_size": None,
        "quantize.imatrix.file": "imatrix.dat",
    }
    np.testing.assert_array_equal(interpret(copy_gguf(whole, path, keys)), interpret(whole))


@pytest.mark.parametrize(
    ("name", "values", "complaint"),
    [
        ("blk.1.ffn_up.weight", None, "is missing"),
        ("token_embd.weight", None, "is missing"),
        ("blk.0.attn_k.weight", np.ones((128, 128), np.float32), "call for [64, 128]"),
        ("rope_freqs.weight", np.ones(4, np.float32), "call for [16]"),
        ("blk.0.attn_q_norm.weight", np.ones(32, np.float32), "has no place"),
        ("blk.2.attn_norm.weight", np.ones(128, np.float32), "of 2 layers"),
    ],
)
def test_a_tensor_is_refused_by_name(whole, path, name, values, complaint):
    message = refusal(copy_gguf(whole, path, tensors={name: values}))
    assert f"'{name}'" in message
    assert complaint in message
