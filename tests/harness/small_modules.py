"""Writes small modules of the `llm` dialect around given inputs."""

import numpy as np
import safetensors.numpy

ROWS = 24
QUERY, KEY = np.ogrid[:ROWS, :ROWS]
RANDOM = np.random.default_rng(5)
HEADS, KV_HEADS, HEAD_SIZE = 6, 2, 32
QUERIES = RANDOM.standard_normal((ROWS, HEADS, HEAD_SIZE))
KEYS, VALUES = RANDOM.standard_normal((2, ROWS, KV_HEADS, HEAD_SIZE))
NOISE = RANDOM.standard_normal((ROWS, HEADS, ROWS))


def tensor_type(shape, element="f32"):
    return f"tensor<?x{'x'.join(map(str, shape[1:]))}x{element}>"


def write_module(folder, body, shape, inputs):
    """Writes a module that defines `%NAME` for each input, and in which `body` defines `%result`.

    An input with a row for each token is an embedding's table; a vector is a weight.
    """
    lines, tensors = [], {}
    for name, values in inputs.items():
        stored = values.reshape(ROWS, -1) if values.ndim > 1 else values
        tensors[name] = stored.astype(np.float32)
        weight = f"!llm.weight<f32, {'x'.join(map(str, stored.shape))}>"
        if values.ndim == 1:
            lines.append(f'%{name} = llm.weight "{name}" : {weight}')
            continue
        rows = tensor_type(stored.shape)
        lines += [
            f'%{name}_table = llm.weight "{name}" : {weight}',
            f"%{name}_rows = llm.embedding %{name}_table, %batch : {weight} -> {rows}",
            f"%{name} = llm.reshape %{name}_rows : {rows} -> {tensor_type(values.shape)}",
        ]
    safetensors.numpy.save_file(tensors, folder / "inputs.safetensors")
    path = folder / "m.mlir"
    path.write_text(f"""
      module attributes {{llm.context_length = {ROWS}, llm.source = "inputs.safetensors"}} {{
        func.func @decoder(%batch: !llm.batch) -> {tensor_type(shape)} {{
          {" ".join(lines)}
          {body}
          return %result : {tensor_type(shape)}
        }}
      }}""")
    return path


def write_attention(folder, mask, score="scale(0.25)", formats=("f16", "f16"), **parts):
    """`parts` are further inputs, IR that comes `before` the op, and its further `operands`."""
    before, operands = parts.pop("before", ""), parts.pop("operands", "")
    cache = f"!llm.kv_cache<k = {formats[0]}, v = {formats[1]}, heads = 2, dim = 32>"
    body = f"""
      {before}
      %empty = llm.cache : {cache}
      %cache = llm.append %empty, %k, %v, %batch : {cache}, {tensor_type(KEYS.shape)}
      %result = llm.attention %q, %cache, %batch after_cache mask(#llm.mask<{mask}>)
          score(#llm.score<{score}>) {operands} : {tensor_type(QUERIES.shape)}, {cache}"""
    return write_module(folder, body, QUERIES.shape, {"q": QUERIES, "k": KEYS, "v": VALUES} | parts)


def expected_attention(visible, change=lambda scores: scores, sinks=None, keys=KEYS):
    """`visible` and the scores are indexed by head, query and key."""
    keys, values = keys.repeat(3, axis=1), VALUES.repeat(3, axis=1)
    shares = np.exp(change(np.einsum("qhd,khd->hqk", QUERIES, keys) * 0.25)) * visible
    totals = shares.sum(axis=-1, keepdims=True)
    if sinks is not None:
        totals += np.exp(sinks)[:, None, None]
    return np.einsum("hqk,khd->qhd", shares / np.where(totals == 0, 1, totals), values)
