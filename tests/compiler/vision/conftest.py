"""The two pictures of most prompts here."""

from harness.image_support import two_images  # noqa: F401
