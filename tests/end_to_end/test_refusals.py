"""Bad input gets a message that names the cause, and costs the user no file."""

import re
from dataclasses import replace

import gguf
import numpy as np
import pytest

from harness import ingot, ingot_error, simulator_library
from harness.artifact import Artifact
from harness.gguf_file import write_gguf
from harness.models import TINY_LLAMA, Model, random_model


@pytest.fixture
def model(store):
    return store.gguf(TINY_LLAMA, "Q8_0")


@pytest.fixture
def refusal(tmp_path):
    """Compiles something that must be refused, and returns the message."""

    def compile_badly(model, *flags, target="gfx1100", status=1, env=None):
        folder = tmp_path / "output"
        folder.mkdir()
        output = folder / "model.ingot"
        output.write_text("an earlier artifact")
        arguments = ["compile", model, "--target", target, *flags, "-o", output]
        result = ingot(*arguments, status=status, env=env)
        assert result.stdout == ""
        assert list(folder.iterdir()) == [output]
        assert output.read_text() == "an earlier artifact"
        return result.stderr

    return compile_badly


@pytest.mark.parametrize("place", ["header", "tensor table", "last byte"])
def test_truncated_gguf(model, refusal, tmp_path, place):
    data = model.read_bytes()
    size = {"header": 14, "tensor table": data.index(b"blk.1."), "last byte": len(data) - 1}[place]
    (tmp_path / "cut.gguf").write_bytes(data[:size])
    message = refusal(tmp_path / "cut.gguf")
    assert "cut.gguf" in message
    assert str(size) in message
    assert re.search("truncated|cut short", message)


LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 145000000\n"


@pytest.mark.parametrize(
    ("contents", "expected"),
    [(LFS_POINTER, "LFS"), ("<!DOCTYPE html>\n<html></html>", "HTML"), ("", "empty")],
    ids=["pointer", "page", "nothing"],
)
def test_a_failed_download_is_named_for_what_it_is(refusal, tmp_path, contents, expected):
    (tmp_path / "m.gguf").write_text(contents)
    message = refusal(tmp_path / "m.gguf")
    assert "m.gguf" in message
    assert expected in message


def test_missing_file(refusal, tmp_path):
    assert "absent.gguf" in refusal(tmp_path / "absent.gguf")


def test_unknown_architecture(refusal, tmp_path):
    model = random_model(replace(TINY_LLAMA, architecture="alpaca9"))
    message = refusal(write_gguf(tmp_path / "m.gguf", model))
    assert "alpaca9" in message
    assert "llama" in message


def test_unknown_weight_type(refusal, tmp_path):
    types = {"blk.1.ffn_down.weight": gguf.GGMLQuantizationType.TQ2_0.name}
    model = random_model(replace(TINY_LLAMA, hidden=256))
    message = refusal(write_gguf(tmp_path / "m.gguf", model, tensor_types=types))
    assert "blk.1.ffn_down" in message
    assert "tq2_0" in message.lower()


def test_missing_tensor(refusal, tmp_path):
    model = random_model()
    del model.weights["blk.1.attn_v.weight"]
    assert "blk.1.attn_v" in refusal(write_gguf(tmp_path / "m.gguf", model))


def test_misshapen_tensor(refusal, tmp_path):
    weights = random_model().weights | {"blk.0.ffn_up.weight": np.ones((160, 128), np.float32)}
    message = refusal(write_gguf(tmp_path / "m.gguf", Model(TINY_LLAMA, weights)))
    for expected in ["blk.0.ffn_up", "160", "192"]:
        assert expected in message


def test_unknown_target(model, refusal):
    message = refusal(model, target="gfx1100,gfx803", status=2)
    assert "gfx803" in message
    assert "gfx942" in message


def test_the_native_target_needs_a_gpu(model, refusal, tmp_path):
    no_hip = {"INGOT_HIP_LIBRARY": tmp_path / "absent.so"}
    assert "--target" in refusal(model, target="native", env=no_hip)


def test_the_native_target_is_the_gpu_that_hip_reports(model, tmp_path):
    hip = {"INGOT_HIP_LIBRARY": simulator_library(), "INGOT_SIM_DEVICES": "gfx1201"}
    ingot("compile", model, "-o", tmp_path / "m.ingot", env=hip)
    assert Artifact(tmp_path / "m.ingot").inspect()["targets"] == ["gfx1201"]


@pytest.mark.parametrize(
    "flag", ["-ctk", "-ctv", "--activations", "--quantize", "--toolchain", "--emit"]
)
def test_unknown_value_of_a_flag(model, refusal, flag):
    message = refusal(model, flag, "q7_7", status=2)
    assert "q7_7" in message


def test_a_block_format_refuses_a_head_that_is_no_multiple_of_its_block(store, refusal):
    message = refusal(store.gguf(replace(TINY_LLAMA, head_size=80)), "-ctv", "q4_0")
    for expected in ["q4_0", "80", "32"]:
        assert expected in message


def test_the_output_may_not_be_the_model(model, tmp_path):
    copy = tmp_path / "m.gguf"
    copy.write_bytes(model.read_bytes())
    result = ingot("compile", copy, "--target", "gfx1100", "-o", copy, status=None)
    assert result.returncode in (1, 2)
    assert copy.read_bytes() == model.read_bytes()


def test_a_prompt_longer_than_the_compiled_context(store, model):
    artifact = store.compile(model, "-c", 40)
    assert len(artifact.logits([1] * 40)) == 40
    message = artifact.run([1] * 41, "-n", 0, status=1).stderr
    assert "41" in message
    assert "40" in message


@pytest.mark.parametrize("share", [0.001, 0.2, 0.9])
def test_damaged_artifact(store, model, tmp_path, share):
    data = bytearray(store.compile(model).path.read_bytes())
    place = int(len(data) * share)
    data[place : place + 4096] = bytes(byte ^ 0xFF for byte in data[place : place + 4096])
    (tmp_path / "bad.ingot").write_bytes(data)
    message = ingot_error("run", tmp_path / "bad.ingot", "--device", "sim", "--tokens", "1,2")
    assert "bad.ingot" in message
    assert "damaged" in message
