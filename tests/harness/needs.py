"""Finds what tests need from outside the checkout. Without it they skip, and in CI they fail."""

import functools
import importlib.util
import os
from pathlib import Path

import pytest

from .paths import ROOT

DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"
SHARED = Path(os.environ.get("INGOT_SHARED", ROOT.parent / "shared"))
PEERS = Path(os.environ.get("INGOT_PEERS", CACHE / "peers"))


def missing(reason):
    """Ends the running test, because something that it needs is absent."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason} (CI must run every test)", pytrace=False)
    pytest.skip(reason)


def need_shared(relative):
    """A path in the folder of public test files, such as `testdata/vocab/gpt-2.gguf`."""
    path = SHARED / relative
    if not path.exists():
        missing(f"needs the shared file {path}; INGOT_SHARED names the folder")
    return path


def need_peer(relative):
    """A path in the conda-forge environment, such as `lib/libamdhip64.so` or `bin/llama-cli`."""
    path = PEERS / relative
    if not path.exists():
        missing(f"needs {path} from conda-forge: run scripts/peers, or set INGOT_PEERS")
    return path


def need_transformers():
    for package in ["torch", "transformers"]:
        if importlib.util.find_spec(package) is None:
            missing(f"needs {package}: run scripts/peers, then this test through scripts/test")


def demo_model_folder():
    return hub_model_folder(DEMO_MODEL)


@functools.cache
def hub_model_folder(name):
    """A model's Hugging Face folder, downloaded on first use."""
    # Importing the hub's client takes a while, and most tests do without it.
    import huggingface_hub

    patterns = ["*.json", "*.safetensors", "merges.txt"]
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except OSError as error:
        missing(f"needs the model {name}: {error}")
