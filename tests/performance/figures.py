"""The figures that speed is judged by, each with its limit. Tests and the report share them."""

from dataclasses import dataclass

import llama_8b
import peer_counts
from llama_8b import CONFIG, kernels

from harness.simulated_gpu import wave_size

DEPTH = 4096
BATCH = 16
CACHE_FORMATS = ["f16", "bf16", "fp8", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
# Compiling is the cost, so a cache format is counted with each weight type. They are the formats
# that cost most to decode.
PAIRED_CACHES = {"F16": "f16", "Q8_0": "q8_0", "Q4_0": "iq4_nl", "Q4_K": "q5_0"}
CODEBOOKS = ["IQ3_S", "IQ3_XXS"]
VECTOR_INSTRUCTION_LIMITS = {"Q4_0": 1.5, "Q4_K": 1.7}
QUANTIZED_MATMUL_LIMITS = {"gfx1100": 48, "gfx1201": 22}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def holds(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


def paired(store, target, weights):
    cache = PAIRED_CACHES[weights]
    return llama_8b.Llama8B(store, target, weights, ("-ctk", cache, "-ctv", cache))


def products(test):
    return [kernel for kernel in kernels(test, "linear") if kernel["multiply_adds"]]


def in_each_layer(found):
    """The first or the last layer may have a kernel of its own."""
    return [kernel for kernel in found if kernel["launches"] >= CONFIG.layers - 1]


def issue_share(kernel):
    return kernel["issue_time"] / kernel["memory_time"]


def attention_kernel(test):
    [kernel] = [each for each in kernels(test, "attention") if each["bytes_loaded"]["cache"]]
    return kernel


def decode_figures(model):
    single, batch = model.decode(1, DEPTH), model.decode(BATCH, DEPTH)
    file_bytes = llama_8b.multiplied_bytes(model.weights)
    mat_vecs = products(single)

    def loaded(test):
        return test["bytes_loaded"]["weights"] / file_bytes

    def launches(test):
        # The embedding and the head take far fewer launches than there are layers.
        return test["launches"] // CONFIG.layers

    def least(field):
        return min(kernel[field] for kernel in mat_vecs)

    lanes = wave_size(model.target)
    instructions = [llama_8b.vector_instructions_per_weight(each, lanes) for each in mat_vecs]
    instruction_limit = VECTOR_INSTRUCTION_LIMITS.get(model.weights) if lanes == 32 else None
    return [
        Figure("weight bytes / file's, 1 sequence", loaded(single), 1.05, at_least=1),
        Figure("weight bytes / file's, 16 sequences", loaded(batch), 1.1, at_least=1),
        Figure("launches a layer", max(launches(single), launches(batch)), 6),
        Figure("mat-vec issue / memory time", max(map(issue_share, mat_vecs)), 0.6),
        Figure("vector instructions a weight", max(instructions), instruction_limit),
        Figure("share in 16-byte loads", min(map(llama_8b.wide_share, mat_vecs)), at_least=0.85),
        Figure("waves a CU", least("waves_per_unit"), at_least=4),
        Figure("KiB in flight a CU", least("bytes_in_flight_per_unit") / 1024, at_least=4),
    ]


def layer_matmuls(model):
    return in_each_layer(products(model.prefill()))


def matmul_figure(model):
    """The worst of a layer's quantized products. In f16, the one that like the peers' has no
    epilogue: Q, K and V."""
    found = layer_matmuls(model)
    name = "matmul issue cycles a product"
    if model.weights == "F16":
        best = peer_counts.best(model.target, f"matmul_{CONFIG.width}")
        return Figure(name, llama_8b.cycles_per_product(found[0]), best)
    is_limited = model.weights in ("Q8_0", "Q4_0", *CODEBOOKS)
    limit = QUANTIZED_MATMUL_LIMITS.get(model.target) if is_limited else None
    return Figure(name, max(map(llama_8b.cycles_per_product, found)), limit)


def prefill_attention_figure(target, cycles):
    ratio = cycles / peer_counts.best(target, "attention")
    return Figure("attention issue cycles / best peer's", ratio, 1.15)


def prefill_attention_cycles(model):
    return attention_kernel(model.prefill())["cycles"]["issue"] / CONFIG.layers


def decode_attention_figure(model):
    shares = [issue_share(attention_kernel(model.decode(count, DEPTH))) for count in (1, BATCH)]
    return Figure("decode attention issue / memory time", max(shares), 1)


def conflict_figure(*tests):
    shares = [llama_8b.conflict_share(kernel) for test in tests for kernel in test["kernels"]]
    return Figure("LDS conflicts / LDS cycles", max(shares), 0.05)


def all_of(model):
    tests = [model.decode(1, DEPTH), model.decode(BATCH, DEPTH), model.prefill()]
    found = [*decode_figures(model), decode_attention_figure(model), matmul_figure(model)]
    if model.weights == "F16":
        found.append(prefill_attention_figure(model.target, prefill_attention_cycles(model)))
    return [*found, conflict_figure(*tests)]
