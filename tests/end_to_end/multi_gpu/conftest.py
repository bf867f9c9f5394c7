"""The split artifacts that several tests share."""

import pytest

from harness.image_support import two_images  # noqa: F401
from harness.models import TINY_LLAMA


@pytest.fixture(scope="session")
def model(store):
    return store.gguf(TINY_LLAMA, tokenizer=True)


@pytest.fixture(scope="session")
def by_tensors(store, model):
    return store.compile(model, "--tensor-parallel", 2, "--self-test")


@pytest.fixture(scope="session")
def by_layers(store, model):
    return store.compile(model, "--layer-split", "1,1", "--self-test")
