"""Prints a decoder of one attention, for tests that vary a single thing about it."""

import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--mask", default="causal")
parser.add_argument("--score", default="scale(1)")
parser.add_argument("--positions", default="after_cache")
parser.add_argument("--context", type=int, default=32)
parser.add_argument("--heads", type=int, default=2)
parser.add_argument("--head-size", type=int, default=32)
options = parser.parse_args()
width = options.heads * options.head_size

print(f"""
!table = !llm.weight<f16, 8x{width}>
!rows = tensor<?x{width}xf32>
!logits = tensor<?x{width}xf32, #llm.outputs>
!heads = tensor<?x{options.heads}x{options.head_size}xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = {options.heads}, dim = {options.head_size}>

module attributes {{llm.context_length = {options.context}}} {{
  func.func @decoder(%batch: !llm.batch) -> !logits {{
    %table = llm.weight "table" : !table
    %x = llm.embedding %table, %batch : !table -> !rows
    %heads = llm.reshape %x : !rows -> !heads
    %old = llm.cache : !kv
    %kv = llm.append %old, %heads, %heads, %batch : !kv, !heads
    %context = llm.attention %heads, %kv, %batch {options.positions}
        mask(#llm.mask<{options.mask}>) score(#llm.score<{options.score}>) : !heads, !kv
    %merged = llm.reshape %context : !heads -> !rows
    %logits = llm.output_rows %merged, %batch : !rows -> !logits
    return %logits : !logits
  }}
}}""")
