"""Counts Triton's and IREE's kernels on Llama 3.1 8B's shapes, and checks their results.

The counts are kept in peer_counts.json, because compiling the candidates takes minutes.
"""

import json
from pathlib import Path

import llama_8b
import numpy as np

from harness.simulated_gpu import CYCLES

RECORD = Path(__file__).with_suffix(".json")
TOKENS = 512
MATMUL_DEPTHS = [llama_8b.CONFIG.width, llama_8b.CONFIG.hidden]


def recorded():
    """By target, task and peer: the configuration with the fewest issue cycles, and its counts."""
    return json.loads(RECORD.read_text())["targets"]


def best(target, task):
    return min(peer["cycles"]["issue"] for peer in recorded()[target][task].values())


def random_halves(*shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(np.float16)


def summary(tiling, counts, divisor):
    """A kernel that spills is kept, although its loads and stores cost it nothing here."""
    spills = any(name.startswith("scratch_") for name in counts.instructions)
    cycles = {unit: round(getattr(counts.costs, unit) / divisor, 3) for unit in CYCLES}
    return {"configuration": f"{tiling}{', spills' * spills}", "cycles": cycles}


class MatMul:
    """Cycles are for each 16x16x16 product."""

    def __init__(self, depth):
        self.name = f"matmul_{depth}"
        self.inputs = random_halves(TOKENS, depth, seed=1)
        self.weights = random_halves(llama_8b.CONFIG.width, depth, seed=2)

    def count(self, peer, target, tiling):
        outputs = np.zeros((TOKENS, len(self.weights)), np.float32)
        counts = peer.run_matmul(target, tiling, self.inputs, self.weights, outputs)
        # A sample always has the first workgroup.
        expected = self.inputs[:16].astype(np.float64) @ self.weights[:16].T
        np.testing.assert_allclose(outputs[:16, :16], expected, rtol=0, atol=0.01)
        return summary(tiling, counts, TOKENS * self.weights.size / 16**3)


class Attention:
    """Causal, over contiguous keys, with queries that are already rotated. Cycles are a layer's."""

    name = "attention"

    def __init__(self):
        config = llama_8b.CONFIG
        self.queries = random_halves(config.heads, TOKENS, config.head_size, seed=1)
        self.keys = random_halves(config.kv_heads, TOKENS, config.head_size, seed=2)
        self.values = random_halves(config.kv_heads, TOKENS, config.head_size, seed=3)

    def count(self, peer, target, tiling):
        outputs = np.zeros(self.queries.shape, np.float32)
        counts = peer.run_attention(target, tiling, self.queries, self.keys, self.values, outputs)
        scores = self.queries[0].astype(np.float64) @ self.keys[0].T / self.keys.shape[-1] ** 0.5
        weights = np.tril(np.exp(scores))
        expected = weights / weights.sum(axis=1, keepdims=True) @ self.values[0]
        np.testing.assert_allclose(outputs[0, :16, :16], expected[:16, :16], rtol=0, atol=0.01)
        return summary(tiling, counts, 1)


def fewest_cycles(task, peer, target, tilings):
    results = [(task.count(peer, target, tiling), tiling) for tiling in tilings]
    for result, _ in results:
        print(target, task.name, peer.VERSION, result, flush=True)
    return min(results, key=lambda pair: (pair[0]["cycles"]["issue"], pair[0]["cycles"]["lds"]))


def measure(peer, target):
    """One peer's best counts, by task."""
    shallow, deep = (MatMul(depth) for depth in MATMUL_DEPTHS)
    result, tiling = fewest_cycles(shallow, peer, target, peer.matmul_tilings(target))
    attention, _ = fewest_cycles(Attention(), peer, target, peer.attention_tilings(target))
    return {
        shallow.name: result,
        deep.name: deep.count(peer, target, tiling),
        "attention": attention,
    }


def record(peers):
    targets = {target: {} for target in llama_8b.TARGETS}
    for target, tasks in targets.items():
        for peer in peers:
            for task, result in measure(peer, target).items():
                tasks.setdefault(task, {})[peer.VERSION] = result
    about = "Written by scripts/performance-report --peers."
    RECORD.write_text(json.dumps({"about": about, "targets": targets}, indent=1) + "\n")
