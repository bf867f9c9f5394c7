"""Inputs for the reference interpreter, and modules that put ops written by hand on them."""

import numpy as np
import safetensors.numpy

from .decoder_text import DecoderText

ROWS = 24
QUERY, KEY = np.ogrid[:ROWS, :ROWS]
RANDOM = np.random.default_rng(5)
HEADS, KV_HEADS, HEAD_SIZE = 6, 2, 32
QUERIES = RANDOM.standard_normal((ROWS, HEADS, HEAD_SIZE))
KEYS, VALUES = RANDOM.standard_normal((2, ROWS, KV_HEADS, HEAD_SIZE))
NOISE = RANDOM.standard_normal((ROWS, HEADS, ROWS))


def _with_inputs(folder, inputs):
    """An input with a row for each token is an embedding's table; a vector is a weight."""
    text, tensors, found = DecoderText(ROWS, source="inputs.safetensors"), {}, {}
    for name, values in inputs.items():
        stored = values.reshape(ROWS, -1) if values.ndim > 1 else values
        tensors[name] = stored.astype(np.float32)
        if values.ndim == 1:
            found[name] = text.weight(name, *stored.shape, name=name)
        else:
            rows = text.embedding(text.weight(name, *stored.shape, name=f"{name}_table"))
            found[name] = text.reshape(rows, *values.shape[1:], name=name)
    safetensors.numpy.save_file(tensors, folder / "inputs.safetensors")
    return text, found


def _write(folder, text, result):
    (folder / "m.mlir").write_text(text.returning(result))
    return folder / "m.mlir"


def write_module(folder, body, shape, inputs):
    """A module that defines `%NAME` for each input, and in which `body` defines `%result`."""
    text, _ = _with_inputs(folder, inputs)
    return _write(folder, text, text.by_hand(body, *shape[1:]))


def write_attention(folder, mask, score="scale(0.25)", formats=("f16", "f16"), **parts):
    """`parts` are further inputs, IR that comes `before` the op, and its further `operands`."""
    before, operands = parts.pop("before", ""), parts.pop("operands", "")
    text, found = _with_inputs(folder, {"q": QUERIES, "k": KEYS, "v": VALUES} | parts)
    text.lines.append(before)
    cache = text.cache(found["k"], found["v"], *formats)
    return _write(folder, text, text.attention(found["q"], cache, mask, score, operands))


def expected_attention(visible, change=lambda scores: scores, sinks=None, keys=KEYS):
    """`visible` and the scores are indexed by head, query and key."""
    keys, values = keys.repeat(3, axis=1), VALUES.repeat(3, axis=1)
    shares = np.exp(change(np.einsum("qhd,khd->hqk", QUERIES, keys) * 0.25)) * visible
    totals = shares.sum(axis=-1, keepdims=True)
    if sinks is not None:
        totals += np.exp(sinks)[:, None, None]
    return np.einsum("hqk,khd->qhd", shares / np.where(totals == 0, 1, totals), values)
