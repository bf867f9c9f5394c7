"""Prints a decoder of one attention, for tests that vary a single thing about it."""

import argparse

from decoder_text import DecoderText

parser = argparse.ArgumentParser()
parser.add_argument("--mask", default="causal")
parser.add_argument("--score", default="scale(1)")
parser.add_argument("--positions", default="after_cache")
parser.add_argument("--context", type=int, default=32)
parser.add_argument("--heads", type=int, default=2)
parser.add_argument("--head-size", type=int, default=32)
options = parser.parse_args()
width = options.heads * options.head_size

text = DecoderText(options.context)
rows = text.embedding(text.weight("table", 8, width, element="f16"))
heads = text.reshape(rows, options.heads, options.head_size)
cache = text.cache(heads, heads)
mixed = text.attention(heads, cache, options.mask, options.score, positions=options.positions)
print(text.finish(text.reshape(mixed, width)))
