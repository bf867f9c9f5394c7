"""Steps of published models in a Q4_K_M mix, and the estimates by which they are judged."""

import re
from dataclasses import dataclass

from benched import Benched

from harness.families import with_draft_layer
from harness.gguf_file import write_sparse
from harness.once import make_once
from harness.published_models import PUBLISHED

# Clock, peak bandwidth, and the bandwidth that others' kernels have reached.
CARDS = {
    "gfx1100": (2.5e9, 960, 880),
    "gfx1151": (2.9e9, 256, 228),
    "gfx1201": (2.97e9, 640, 590),
    "gfx942": (2.1e9, 5300, 4000),
}
# A kernel is hot if it has this share of a step's modelled time.
HOT = 0.05
# The aim for a hot kernel's modelled time over its bound.
STALL = 1.4


def q4_k_m(blueprint):
    def type_of(name):
        if blueprint.tensors[name].shape[-1] % 256:
            return "Q5_0"
        more_bits = re.match(r"output\.|blk\.\d*[02468]\.(attn_v|ffn_down)", name)
        return "Q6_K" if more_bits else "Q4_K"

    return type_of


@dataclass(frozen=True)
class Published(Benched):
    store: object
    name: str
    target: str
    has_draft_layer: bool = False

    def artifact(self):
        blueprint, stem = PUBLISHED[self.name], f"{self.name}-q4_k_m"
        if self.has_draft_layer:
            blueprint, stem = with_draft_layer(blueprint), f"{stem}-drafted"
        path = self.store.root / f"{stem}.gguf"
        model = make_once(path, lambda new: write_sparse(new, blueprint, q4_k_m(blueprint)))
        return self.store.compile(model, "--synthetic-weights", target=self.target)


def yardstick(test, target):
    """Seconds, as docs/performance.md defines them."""
    clock, peak, reached = CARDS[target]

    def cycles(kernel):
        memory = kernel["memory_time"] * peak / reached / min(1, 2 * kernel["fill"])
        return max(memory, kernel["issue_time"] / kernel["fill"])

    work = sum(map(cycles, test["kernels"])) / clock
    return work + test["launch_seconds"] + test["meeting_seconds"]


def worst_stall(test):
    """The hot kernel whose modelled time lies furthest above its bound, and that ratio."""
    ratios = {
        kernel["name"]: kernel["modelled_seconds"] / kernel["bound_seconds"]
        for kernel in test["kernels"]
        if kernel["modelled_seconds"] >= HOT * test["modelled_seconds"]
    }
    return max(ratios.items(), key=lambda pair: pair[1])


@dataclass(frozen=True)
class Step:
    model: str
    target: str
    prompt: int
    sequences: int
    depth: int
    # These lie about 3% above the figures, or at the aim. Lower one when its step improves.
    most_milliseconds: float
    most_stall: float = STALL

    def counts(self, store):
        model = Published(store, self.model, self.target)
        if self.prompt:
            return model.prefill(self.prompt, self.depth)
        return model.decode(self.sequences, self.depth)


STEPS = [
    Step("llama-3.1-8b", "gfx1100", 0, 1, 4096, 6.96),
    Step("llama-3.1-8b", "gfx1100", 512, 1, 4096, 105),
    Step("llama-3.1-8b", "gfx942", 0, 1, 128, 2.16, 57.3),
    Step("llama-3.1-8b", "gfx942", 0, 16, 1024, 2.75, 3.28),
    Step("llama-3.1-8b", "gfx942", 0, 64, 1024, 4.73, 2.44),
    Step("llama-3.1-8b", "gfx942", 0, 256, 1024, 16.2, 2.38),
    Step("llama-3.1-8b", "gfx942", 16, 1, 32768, 3.8, 3.28),
    Step("llama-3.1-8b", "gfx942", 128, 1, 0, 4.34, 2.53),
    Step("llama-3.1-8b", "gfx942", 512, 1, 0, 10.8, 1.93),
    Step("qwen3-30b-a3b", "gfx1100", 0, 1, 128, 3.82, 13.4),
    Step("qwen3-30b-a3b", "gfx1100", 0, 16, 4096, 24.1, 1.47),
    Step("qwen3-30b-a3b", "gfx1100", 512, 1, 0, 53.8),
    Step("qwen3-30b-a3b", "gfx1201", 0, 1, 128, 4.76),
    Step("qwen3-30b-a3b", "gfx1201", 0, 1, 32768, 10.4),
    Step("qwen3-30b-a3b", "gfx1201", 512, 1, 0, 52.7),
    Step("qwen3.6-35b-a3b", "gfx1100", 0, 1, 128, 3.61, 2.04),
    Step("qwen3.6-35b-a3b", "gfx1100", 0, 16, 4096, 15.3),
    Step("qwen3.6-35b-a3b", "gfx1100", 512, 1, 32768, 87.7, 1.47),
    Step("qwen3.6-35b-a3b", "gfx1151", 0, 1, 128, 10.4),
    Step("qwen3.6-35b-a3b", "gfx1151", 512, 1, 0, 174),
    Step("qwen3.8-27b", "gfx1100", 0, 1, 128, 20.2),
    Step("qwen3.8-27b", "gfx1100", 4, 1, 32768, 23.4),
    Step("qwen3.8-27b", "gfx1100", 512, 1, 32768, 384),
]

# The most plain steps that a round of three drafts may cost, at each of ROUND_DEPTHS.
ROUNDS = {
    ("qwen3.8-27b", "gfx1100"): 1.25,
    ("qwen3.8-27b", "gfx1201"): 1.25,
    ("qwen3.6-35b-a3b", "gfx1100"): 2.1,
    ("qwen3.6-35b-a3b", "gfx1201"): 2.2,
}
ROUND_DEPTHS = [128, 32768]

# What docs/performance.md sets beside a step. It names the sources.
PEERS = {
    ("llama-3.1-8b", "gfx1100", "tg1 @ d4096"): "llama.cpp 99",
    ("llama-3.1-8b", "gfx1100", "pp512 @ d4096"): "llama.cpp 2693",
    ("llama-3.1-8b", "gfx942", "tg1 @ d128"): "llama.cpp 233",
    ("llama-3.1-8b", "gfx942", "pp512"): "llama.cpp 11946",
    ("qwen3-30b-a3b", "gfx1201", "tg1 @ d128"): "llama.cpp 103, with Vulkan 113",
    ("qwen3-30b-a3b", "gfx1201", "tg1 @ d32768"): "llama.cpp 65",
    ("qwen3-30b-a3b", "gfx1201", "pp512"): "llama.cpp 2971",
    ("qwen3.6-35b-a3b", "gfx1100", "tg1 @ d128"): "hipfire 253",
    ("qwen3.6-35b-a3b", "gfx1151", "tg1 @ d128"): "hipfire 115; llama.cpp 52, with Vulkan 60",
    ("qwen3.6-35b-a3b", "gfx1151", "pp512"): "llama.cpp 1120",
    ("qwen3.8-27b", "gfx1100", "tg1 @ d128"): "llama.cpp 41, and 85 with draft layers",
}
