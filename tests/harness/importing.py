"""What the tests of the importers and of the reference interpreter share."""

import json

import numpy as np
import safetensors.numpy

from . import built_test_program, program, run
from .blueprint import merged

TOKENS = np.random.default_rng(0).integers(320, size=40).tolist()


def run_reference(model, *flags, tokens=TOKENS, logits, status=0):
    prompt = ",".join(map(str, tokens))
    command = [program("ingot-reference"), model, "--tokens", prompt, "--logits", logits, *flags]
    return run(*command, status=status)


def interpret(model, *flags, tokens=TOKENS):
    """The logits of a model in a test's own folder."""
    logits = model.with_name("logits.npy")
    run_reference(model, *flags, tokens=tokens, logits=logits)
    return np.load(logits)


def refusal(model, *flags, tokens=TOKENS, status=1):
    """The message with which a model is refused."""
    logits = model.with_name("refused.npy")
    message = run_reference(model, *flags, tokens=tokens, logits=logits, status=status).stderr
    assert not logits.exists()
    return message


def assert_close(values, expected, tolerance=2e-5):
    """Each row must be within a relative L2 distance that suits f32 arithmetic."""
    assert values.shape == expected.shape
    distances = np.linalg.norm(values - expected, axis=-1)
    assert (distances <= tolerance * np.linalg.norm(expected, axis=-1)).all(), distances.max()


def dump_weights(path, *weight_type, status=0):
    """Leaves NAME.bytes and NAME.f32 for each tensor beside `path`."""
    return run(built_test_program("dump-weights"), path, path.parent, *weight_type, status=status)


def edit_config(folder, remove=(), **changes):
    path = folder / "config.json"
    config = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: config[key] for key in config if key not in remove}))
    return folder


def edit_tensors(folder, changes=None, rename=lambda name: name):
    path = folder / "model.safetensors"
    tensors = merged(safetensors.numpy.load_file(path), changes)
    safetensors.numpy.save_file({rename(name): tensors[name] for name in tensors}, path)
    return folder
