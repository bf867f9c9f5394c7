"""Causal attention for one head, as Triton writes it."""

import triton
import triton.language as tl


@triton.jit
def attention(q, k, v, out, keys, size: tl.constexpr, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    elements = tl.arange(0, size)
    query = tl.load(q + rows[:, None] * size + elements[None, :])
    top = tl.full((tile,), -float("inf"), tl.float32)
    total = tl.zeros((tile,), tl.float32)
    sums = tl.zeros((tile, size), tl.float32)
    for start in range(0, keys, tile):
        columns = start + tl.arange(0, tile)
        places = columns[:, None] * size + elements[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + places))) * size**-0.5
        scores = tl.where(columns[None, :] <= rows[:, None], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + places), sums * fade[:, None])
        top = new_top
    tl.store(out + rows[:, None] * size + elements[None, :], sums / total[:, None])
