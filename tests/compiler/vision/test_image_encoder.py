"""What `ingot compile` makes of an image encoder, and which ones it refuses."""

import json
import re
from dataclasses import replace

import gguf
import pytest

from harness import ingot, ingot_error
from harness.accuracy import BOUNDS, assert_accurate, measure
from harness.artifact import BOTH_VENDORS, MAIN_TARGETS, Artifact
from harness.artifact_file import ArtifactFile
from harness.blueprint import fixed, normal
from harness.cases import cases
from harness.checks import assert_no_scratch
from harness.gguf_file import write_gguf, write_sparse
from harness.image_support import (
    TWO_IMAGE_PROMPT,
    assert_matches,
    expected_logits,
    logits_of,
    run_with,
)
from harness.models import TINY_LLAMA
from harness.vision import TINY_TOWER, Tower, vision_folder, vision_ggufs, write_vision_folder

SIGLIP = Tower(size=896, patch=14, pooling=4, layers=27, width=1152, heads=16, hidden=4304)


def evaluate(expression, dimensions):
    """An expression of the artifact, which here only adds."""
    terms = expression["terms"]
    assert {term["op"] for term in terms} <= {"Constant", "Dimension", "Add"}
    return sum(dimensions[t["value"]] if t["op"] == "Dimension" else t["value"] for t in terms)


@pytest.mark.parametrize("target", cases(MAIN_TARGETS, quick=["gfx1201"]))
def test_the_true_shape(store, tmp_path, target):
    assert (SIGLIP.side**2, SIGLIP.tokens) == (4096, 256)
    mmproj = write_sparse(tmp_path / "mmproj.gguf", SIGLIP.blueprint(), "F16")
    flags = ["--mmproj", mmproj, "--synthetic-weights"]
    artifact = store.compile(vision_ggufs(store)[0], *flags, target=target)
    assert_no_scratch(artifact)

    file = ArtifactFile(artifact.path)
    (encoder,) = [e for e in file.target["ranks"][0]["entry_points"] if e["name"] == "image"]
    assert [layer["mask"] for layer in encoder["graph"]["attentions"]] == ["full"] * SIGLIP.layers
    (variant,) = encoder["variants"]
    roles = [file.target["kernels"][launch["kernel"]]["role"] for launch in variant["launches"]]
    assert roles.count("attention") == SIGLIP.layers
    # One layer's scores would take 512 MiB even as f16.
    dimensions = []
    for source in encoder["graph"]["sources"]:
        dimensions.append(evaluate(source["value"], dimensions))
    working = evaluate(variant["scratch_bytes"], dimensions)
    print(f"{len(roles)} launches, {working / 2**20:.0f} MiB of working memory")
    assert working < 256 << 20


def test_the_check_fails_without_the_span_term(store, two_images, tmp_path):
    text = ingot("compile", vision_folder(store), "--emit", "llm", "-o", "-").stdout
    term = re.compile(r"or\(causal, spans\)")
    assert len(term.findall(text)) == 2
    command = ["compile", tmp_path / "m.mlir", "--target", "gfx1201", "-o", tmp_path / "m.ingot"]

    (tmp_path / "m.mlir").write_text(term.sub("causal", text))
    assert "no mask has a `spans` term" in ingot_error(*command)

    (tmp_path / "m.mlir").write_text(term.sub("causal", text, count=1))
    ingot(*command)
    logits = logits_of(Artifact(tmp_path / "m.ingot"), two_images, "-p", TWO_IMAGE_PROMPT)
    expected = expected_logits(TWO_IMAGE_PROMPT, two_images)
    print(measure(logits, expected))
    with pytest.raises(AssertionError, match="allowed"):
        assert_matches(logits, expected)


@pytest.mark.sweep
@pytest.mark.parametrize("target", BOTH_VENDORS)
def test_a_folders_filter_on_each_target(store, two_images, tmp_path, target):
    artifact = store.compile(write_vision_folder(tmp_path, resample=3), target=target)
    expected = expected_logits(TWO_IMAGE_PROMPT, two_images, resample="bicubic")
    assert_matches(logits_of(artifact, two_images, "-p", TWO_IMAGE_PROMPT), expected)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "flags", [["--quantize", "q8_0"], ["--tensor-parallel", 2], ["--layer-split", "1,1"]]
)
def test_other_forms_of_the_text_model(store, two_images, flags):
    artifact = store.compile(vision_folder(store), *flags)
    logits = logits_of(artifact, two_images, "-p", TWO_IMAGE_PROMPT)
    bound = BOUNDS["int8" if "--quantize" in flags else "f16"]
    assert_accurate(logits, expected_logits(TWO_IMAGE_PROMPT, two_images), bound)


def test_small_weights_where_denormals_are_flushed(store, two_images, tmp_path):
    """The same function, with tiny values whose projection makes up for them."""
    blueprint = TINY_TOWER.blueprint()

    def gain(name):
        return 2.0**-24 if ".attn_v." in name else 2.0**24 if "attn_out.weight" in name else 1

    scaled = {name: fixed(blueprint.values(name) * gain(name)) for name in blueprint.tensors}
    mmproj = write_gguf(tmp_path / "mmproj.gguf", replace(blueprint, tensors=scaled))
    artifact = store.compile(vision_ggufs(store)[0], "--mmproj", mmproj, target="gfx90a")
    logits = logits_of(artifact, two_images, "-p", TWO_IMAGE_PROMPT)
    assert_matches(logits, expected_logits(TWO_IMAGE_PROMPT, two_images))


def test_an_early_mmproj_with_swapped_names(store, two_images, tmp_path):
    blueprint = TINY_TOWER.blueprint()
    other = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
    swapped = {
        re.sub("|".join(other), lambda found: other[found[0]], name): fixed(blueprint.values(name))
        for name in blueprint.tensors
    }
    mmproj = write_gguf(tmp_path / "mmproj.gguf", replace(blueprint, tensors=swapped))
    artifact = store.compile(vision_ggufs(store)[0], "--mmproj", mmproj, target="gfx942")
    logits = logits_of(artifact, two_images, "-p", TWO_IMAGE_PROMPT)
    assert_matches(logits, expected_logits(TWO_IMAGE_PROMPT, two_images))


def test_a_folder_without_its_tower(store, two_images):
    artifact = store.compile(vision_folder(store), "--no-mmproj", target="gfx1201")
    assert "takes only text" in run_with(artifact, two_images, "-p", "Hi", status=1).stderr


def compile_error(model, *flags):
    return ingot_error("compile", model, *flags, "--emit", "llm", "-o", "-")


@pytest.mark.parametrize(
    ("keys", "tensors", "words"),
    [
        ({"projector_type": "mlp"}, {}, "only gemma3"),
        ({"vision.image_size": 40}, {}, "no whole number of tokens"),
        ({"vision.patch_size": 0}, {}, "patch_size"),
        ({"vision.attention.head_count": 5}, {}, "5 heads"),
        ({"vision.block_count": 1}, {}, "v.blk.1"),
        ({"vision.image_std": [0.0, 1.0, 1.0]}, {}, "image_std"),
        ({"vision.image_mean": [0.5]}, {}, "image_mean"),
        ({}, {"v.blk.1.attn_k.bias": None}, "'v.blk.1.attn_k.bias' is missing"),
        ({}, {"mm.input_projection.weight": normal(144, 64)}, "calls for [144, 96]"),
    ],
)
def test_a_wrong_mmproj(store, tmp_path, keys, tensors, words):
    mmproj = write_gguf(tmp_path / "mmproj.gguf", TINY_TOWER.blueprint().changed(keys, tensors))
    assert words in compile_error(vision_ggufs(store)[0], "--mmproj", mmproj)


def test_an_mmproj_whose_tensors_overlap(store, tmp_path):
    mmproj = write_gguf(tmp_path / "mmproj.gguf", TINY_TOWER.blueprint())
    first, second, *_ = gguf.GGUFReader(mmproj, "r+").tensors
    second.field.parts[-1][0] = 0
    message = compile_error(vision_ggufs(store)[0], "--mmproj", mmproj)
    assert "its tensors overlap" in message
    assert all(f"'{tensor.name}'" in message for tensor in [first, second])


def test_files_that_do_not_belong_together(store):
    model, mmproj = vision_ggufs(store)
    assert "not an image encoder" in compile_error(model, "--mmproj", model)
    assert "--mmproj" in compile_error(store.gguf(TINY_LLAMA), "--mmproj", mmproj)
    assert "--mmproj" in compile_error(mmproj)


@pytest.mark.parametrize(
    "change",
    [{"do_pan_and_scan": True}, {"resample": 1}, {"size": {"height": 48, "width": 48}}],
    ids=json.dumps,
)
def test_processing_that_is_not_built(tmp_path, change):
    message = compile_error(write_vision_folder(tmp_path, **change))
    assert next(iter(change)) in message and "--no-mmproj" in message
