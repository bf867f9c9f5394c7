"""Runs `ingot run` with images, and has the two pictures of most prompts."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from . import ingot
from .accuracy import BOUNDS, assert_accurate
from .pictures import picture, saved
from .vision import MARKER, TINY_TOWER, logits_with_images, prompt_tokens

TARGETS = ["gfx1201", "gfx942"]
TWO_IMAGE_PROMPT = f"Is\n{MARKER} like {MARKER}?"
STEP_SIZES = [*range(1, TINY_TOWER.tokens + 3), 512]


def run_with(artifact, images, *flags, **options):
    named = [word for path in images for word in ("--image", path)]
    return ingot("run", *named, artifact.path, "--device", "sim", *flags, **options)


def logits_of(artifact, images, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "logits.npy"
        run_with(artifact, images, "-n", 0, "--logits", path, *flags)
        return np.load(path)


def expected_logits(text, images, **options):
    files = [path.read_bytes() for path in images]
    return logits_with_images(prompt_tokens(text), files, **options)


def assert_matches(logits, expected):
    assert_accurate(logits, expected, BOUNDS["f16"])


@pytest.fixture(scope="session")
def two_images(tmp_path_factory):
    """A PNG with alpha that must grow, and a photo on its side that must shrink."""
    folder = tmp_path_factory.mktemp("images")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (folder / "first.png").write_bytes(saved(picture(20, 31, 1, "RGBA")))
    (folder / "second.jpg").write_bytes(saved(picture(160, 90, 2), "JPEG", exif=exif))
    return [folder / "first.png", folder / "second.jpg"]
