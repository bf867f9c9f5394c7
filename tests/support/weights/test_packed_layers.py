"""GPTQ and AWQ tensors give exactly the weights that they stand for, or are refused by name."""

import json
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from harness import built_test_program, run
from harness.packed_folders import Packing, random_layer, write_tensors


def write_layer(root, layer, tensors=None, **settings):
    """A tensor or a setting of None is left out."""

    def present(entries):
        return {key: value for key, value in entries.items() if value is not None}

    config = {"quantization_config": present(layer.packing.settings() | settings)}
    return write_tensors(root / "model", present(layer.tensors("w") | (tensors or {})), config)


def dump(folder, status=0):
    return run(built_test_program("dump-weights"), folder, folder, status=status)


def assert_reads_as(folder, layer):
    """Returns the input of each column."""
    dump(folder)
    expected = layer.weight()
    order_file = folder / "w.input_order.f32"
    order = np.arange(expected.shape[1])
    if order_file.exists():
        order = np.fromfile(order_file, np.float32).astype(int)
    columns = np.fromfile(folder / "w.weight.f32", np.float32).reshape(-1, len(order))
    weight = np.zeros_like(expected)
    np.add.at(weight.T, order, columns.T)
    np.testing.assert_array_equal(weight, expected)
    return order


@pytest.mark.parametrize("act_order", [False, True])
@pytest.mark.parametrize("group_size", [8, 16, 24, 32, 48, 64, 100, 128, 256, -1])
@pytest.mark.parametrize("bits", [4, 8])
def test_any_group_size_is_exact(tmp_path, bits, group_size, act_order):
    # The last group is short, and so is the last run of outputs that are transposed together.
    layer = random_layer(Packing("gptq", bits, group_size, act_order=act_order), 328, 72)
    order = assert_reads_as(write_layer(tmp_path, layer), layer)
    if group_size % 16 == 0 or group_size == -1:
        assert len(order) == 328


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("packed_format", ["gptq", "gptq_v2", "awq"])
def test_one_matrix_is_the_same_in_every_format(tmp_path, packed_format, symmetric):
    layer = random_layer(Packing(symmetric=symmetric), 96, 40).stored_as(packed_format)
    assert_reads_as(write_layer(tmp_path, layer), layer)
    assert not (tmp_path / "model/w.input_order.f32").exists()


@pytest.mark.parametrize("packed_format", ["gptq", "gptq_v2", "awq"])
def test_the_extreme_zero_points_stand_side_by_side(tmp_path, packed_format):
    layer = random_layer(Packing(packed_format), 96, 16)
    layer = replace(layer, zeros=np.resize([0, 1, 15], layer.zeros.shape))
    assert_reads_as(write_layer(tmp_path, layer), layer)


def test_the_known_words_of_symmetric_zero_points(tmp_path):
    layer = random_layer(Packing(symmetric=True), 64, 8)
    words = {"w.qzeros": np.full((2, 1), 0x77777777, np.int32)}
    assert_reads_as(write_layer(tmp_path, layer, words, checkpoint_format=None), layer)
    message = dump(write_layer(tmp_path, layer, words, checkpoint_format="gptq_v2"), 1).stderr
    assert "'w.qzeros' has the symmetric zero points of the format gptq," in message


def test_groups_may_be_uneven_or_empty(tmp_path):
    layer = random_layer(Packing(act_order=True), 160, 8)
    layer = replace(layer, groups=np.random.default_rng(1).choice([0, 2, 2, 2, 3], 160))
    assert_reads_as(write_layer(tmp_path, layer), layer)


@pytest.mark.parametrize("indices", [None, np.zeros(96, np.int32)])
def test_consecutive_groups_need_no_indices(tmp_path, indices):
    layer = random_layer(Packing(), 96, 8)
    assert_reads_as(write_layer(tmp_path, layer, {"w.g_idx": indices}), layer)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float32])
def test_scales_may_have_another_float_type(tmp_path, dtype):
    layer = random_layer(Packing(), 96, 8)
    layer = replace(layer, scales=layer.scales.astype(dtype))
    assert_reads_as(write_layer(tmp_path, layer), layer)


@pytest.mark.parametrize("indices", [{}, {"w.g_idx": None}])
def test_dynamic_overrides_are_honoured(tmp_path, indices):
    layer = random_layer(Packing(bits=8, group_size=64), 128, 32)
    overrides = {r"+:.*\.0\..*": {"bits": 8, "group_size": 64}, "-:.*gate$": {}}
    folder = write_layer(tmp_path, layer, indices, bits=4, group_size=32, dynamic=overrides)
    assert_reads_as(folder, layer)


@pytest.mark.parametrize(
    ("packing", "file", "settings"),
    [
        (Packing("gptq_v2"), "quantize_config.json", {"bits": 4, "checkpoint_format": "GPTQ_V2"}),
        (Packing("awq"), "quant_config.json", {"w_bit": 4, "q_group_size": 32, "version": "GEMM"}),
    ],
)
def test_the_quantizers_own_file_is_read(tmp_path, packing, file, settings):
    layer = random_layer(packing, 96, 8)
    folder = write_tensors(tmp_path, layer.tensors("w"), {})
    (folder / file).write_text("\ufeff" + json.dumps(settings) + "\r\n")
    assert_reads_as(folder, layer)
    assert file in dump(folder).stdout.split()


def test_files_that_disagree_on_the_format_are_refused(tmp_path):
    folder = write_layer(tmp_path, random_layer(Packing(), 96, 8))
    (folder / "quantize_config.json").write_text('{"checkpoint_format": "gptq_v2"}')
    assert "'checkpoint_format' is 'gptq_v2', but in" in dump(folder, status=1).stderr


def test_a_layer_may_span_shards(tmp_path):
    layer = random_layer(Packing(act_order=True), 96, 8)
    folder = write_layer(tmp_path, layer)
    (folder / "model.safetensors").unlink()
    shards = {}
    for index, (name, tensor) in enumerate(layer.tensors("w").items()):
        shards[name] = f"gptq_model-4bit-32g-{index}.safetensors"
        safetensors.numpy.save_file({name: tensor}, folder / shards[name])
    index = json.dumps({"weight_map": shards})
    (folder / "gptq_model-4bit-32g.safetensors.index.json").write_text(index)
    assert_reads_as(folder, layer)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"checkpoint_format": "gptq_v3"}, "'quantization_config.checkpoint_format' is 'gptq_v3'"),
        ({"checkpoint_format": None, "format": "marlin"}, "format' is 'marlin'"),
        ({"is_marlin_format": True}, "is_marlin_format"),
        ({"quant_method": "bitsandbytes"}, "quant_method' is 'bitsandbytes'"),
        ({"bits": 3}, "bits' is '3', which is not supported; 4 and 8 are"),
        ({"bits": "four"}, "quantization_config.bits"),
        ({"bits": 8}, "'w.qzeros' has the shape [3, 1]"),
        ({"group_size": 0}, "group_size' is '0'"),
        ({"adapter": {"name": "lora"}}, "quantization_config.adapter.name"),
        ({"rotation": "hadamard"}, "quantization_config.rotation"),
        ({"dynamic": {"w": {"pack_dtype": "int16"}}}, "dynamic.w.pack_dtype"),
        ({"quant_method": "awq", "checkpoint_format": None, "version": "gemv"}, "is 'gemv'"),
        ({"quant_method": "awq", "checkpoint_format": None, "bits": 8}, "AWQ files of 4 bits"),
        ({"quant_method": "awq", "checkpoint_format": None, "zero_point": False}, "zero_point"),
    ],
)
def test_a_setting_is_refused_by_name(tmp_path, settings, cause):
    folder = write_layer(tmp_path, random_layer(Packing(), 96, 8), **settings)
    assert cause in dump(folder, status=1).stderr


@pytest.mark.parametrize(
    ("tensors", "settings", "cause"),
    [
        ({"w.qzeros": None}, {}, "'w.qzeros' is missing"),
        ({"w.qweight": None}, {}, "no tensor's name ends in '.qweight'"),
        ({"w.qweight": np.zeros((11, 32), np.int32)}, {}, "'w.qweight' has the shape [11, 32]"),
        ({"w.qweight": np.zeros((12, 32), np.float32)}, {}, "'w.qweight' should hold I32"),
        ({"w.scales": np.zeros((0, 32), np.float16)}, {}, "'w.scales' has the shape [0, 32]"),
        ({"w.scales": np.full((3, 32), 1e6, np.float32)}, {}, "overflows f16"),
        ({"w.scales": np.full((3, 32), 1e-7, np.float32)}, {}, "too small for f16"),
        ({"w.g_idx": np.full(96, 3, np.int32)}, {}, "puts input 0 in group 3"),
        ({"w.g_idx": np.full(96, -1, np.int32)}, {}, "puts input 0 in group -1"),
        ({"w.g_idx": None}, {"desc_act": True}, "though 'desc_act' calls for it"),
        ({"w.g_idx": None}, {"group_size": 16}, "'w.scales' has 3 groups"),
        ({"w.weight": np.zeros((32, 96), np.float16)}, {}, "both as floats and quantized"),
        ({"other": np.zeros(2, np.int32)}, {}, "'other' has the type I32"),
        ({"w.qzeros": np.zeros((3, 2), np.int32)}, {"dynamic": {"w": {"bits": 2}}}, "'w' 2 bits"),
    ],
)
def test_a_tensor_is_refused_by_name(tmp_path, tensors, settings, cause):
    folder = write_layer(tmp_path, random_layer(Packing(), 96, 32), tensors, **settings)
    assert cause in dump(folder, status=1).stderr
