"""From image files to logits, as transformers' own processor and model compute them."""

import pytest
from PIL import Image, ImageOps

from harness.accuracy import Error, assert_accurate
from harness.image_support import (
    STEP_SIZES,
    TARGETS,
    TWO_IMAGE_PROMPT,
    assert_matches,
    expected_logits,
    logits_of,
)
from harness.once import make_once
from harness.vision import MARKER, SOFT_TOKEN, TINY_TOWER, vision_folder

pytestmark = [pytest.mark.heavy, pytest.mark.sweep]


def load(folder):
    import torch
    import transformers

    names = {"boi_token": MARKER, "eoi_token": "<end_of_image>", "image_token": SOFT_TOKEN}
    processor = transformers.Gemma3Processor(
        transformers.Gemma3ImageProcessorPil.from_pretrained(folder, do_convert_rgb=True),
        transformers.PreTrainedTokenizerFast(
            tokenizer_file=str(folder / "tokenizer.json"), extra_special_tokens=names
        ),
        image_seq_length=TINY_TOWER.tokens,
    )
    model, report = transformers.Gemma3ForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not any(report.values()), report
    return processor, model


@pytest.fixture(scope="module")
def resaved(store):
    """The folder as this version of transformers writes it."""

    def save(path):
        for part in load(vision_folder(store)):
            part.save_pretrained(path)

    return make_once(store.root / "gemma3-vision-resaved", save)


@pytest.fixture(scope="module")
def theirs(store, two_images):
    import torch

    processor, model = load(vision_folder(store))
    images = [ImageOps.exif_transpose(Image.open(path)) for path in two_images]
    inputs = processor(images=images, text=TWO_IMAGE_PROMPT, return_tensors="pt")
    with torch.no_grad():
        return model(**inputs, use_cache=False).logits[0].numpy()


def test_the_numpy_model(two_images, theirs):
    assert_accurate(expected_logits(TWO_IMAGE_PROMPT, two_images), theirs, Error(1e-4, 1e-8))


@pytest.mark.parametrize("ubatch", STEP_SIZES)
@pytest.mark.parametrize("target", TARGETS)
def test_two_images_at_every_step_size(store, resaved, two_images, theirs, target, ubatch):
    artifact = store.compile(resaved, target=target)
    assert_matches(logits_of(artifact, two_images, "-p", TWO_IMAGE_PROMPT, "-ub", ubatch), theirs)
