"""Counts one causal attention in f16, in a decoder and in a plain graph.

It is one KV head of Llama 3.1 8B on 512 tokens. Both run whole and on random data, since a sample's
softmax never has to raise a maximum.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from harness.commands import ingot
from harness.models import Config
from harness.plain_graphs import PlainGraph, assert_close, normal, parse, runtime_outputs

TOKENS = 512
CONFIG = Config(layers=1, heads=4, kv_heads=1, head_size=128, context=TOKENS)


def paged_kernel(store, target):
    artifact = store.compile(store.gguf(CONFIG, "Q8_0"), target=target)
    flags = ["--device", "sim", "-p", TOKENS, "-n", 0, "--exact", "--json"]
    [test] = json.loads(ingot("bench", artifact.path, *flags).stdout)["tests"]
    attention = [kernel for kernel in test["kernels"] if kernel["role"] == "attention"]
    [kernel] = [each for each in attention if each["bytes_loaded"]["cache"]]
    return kernel


def plain_kernel(target):
    """The graph's only launch. Its result is checked against ONNX Runtime."""
    heads = {"q": CONFIG.heads, "k": CONFIG.kv_heads, "v": CONFIG.kv_heads}
    inputs = {
        name: normal(seed, 1, count, TOKENS, CONFIG.head_size).astype(np.float16)
        for seed, (name, count) in enumerate(heads.items())
    }
    declared = [f"float16[b, {heads[name]}, tokens, {CONFIG.head_size}] {name}" for name in heads]
    model = parse(f"g ({', '.join(declared)}) => (y) {{ y = Attention<is_causal = 1>(q, k, v) }}")
    with tempfile.TemporaryDirectory() as folder:
        graph = PlainGraph(model, Path(folder), targets=[target])
        assert_close(graph.run(inputs), runtime_outputs(model, inputs), 3e-3)
    [kernel] = graph.launches
    return kernel
