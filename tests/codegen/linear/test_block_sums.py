"""Types with minimums need the sum of each block of activations, which may not fit an f16."""

import gguf
import numpy as np
import pytest

from harness.accuracy import BOUNDS
from harness.families import Sizes, llama
from harness.gguf_file import weight_type, write_sparse

MODEL = llama(Sizes(layers=1, width=256, hidden=64, vocabulary=64))


@pytest.mark.parametrize(("name", "target"), [("Q4_K", "gfx1100"), ("Q5_K", "gfx942")])
def test_32_activations_of_3000(store, tmp_path, name, target):
    """The layer adds nothing, so the output matrix multiplies the final norm's weights."""
    path = tmp_path / "model.gguf"
    write_sparse(path, MODEL, lambda tensor: name if tensor == "output.weight" else "F16")
    reader = gguf.GGUFReader(path, "r+")
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    tensors["token_embd.weight"][:] = 1
    tensors["output_norm.weight"][:] = 3000
    blocks = tensors["output.weight"]
    blocks[:] = np.random.default_rng(0).integers(256, size=blocks.shape)
    blocks[:, :4] = np.array([1e-3, 1e-2], np.float16).view(np.uint8)
    reader.data.flush()
    expected = 3000 * gguf.dequantize(blocks, weight_type(name)).sum(axis=1, dtype=np.float64)

    artifact = store.compile(path, "--activations", "int8", target=target)
    # Steps of many tokens, of a few and of one have kernels of their own.
    for step in [1, 8, 80]:
        logits = artifact.logits([0] * step, "-ub", step)
        distances = np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected)
        assert (distances <= BOUNDS["int8"].worst_row).all()
