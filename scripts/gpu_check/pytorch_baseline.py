"""Times PyTorch's attention and decode in f16, at the shapes that `ingot bench` has just run."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

try:
    import torch
    from torch.nn import functional
except ImportError as error:
    sys.exit(f"{error}; INGOT_PYTHON names a Python that has PyTorch")

WARM_UPS = 3
REPETITIONS = 9


@dataclass(frozen=True)
class Shapes:
    """The fields of a config.json."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    vocab_size: int


def noise(*shape: int, deviation: float = 1) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.float16).normal_(std=deviation)


def median_seconds(work: Callable[[], object]) -> float:
    """On a GPU the work is replayed as a graph, and waited for each time, as ingot's steps are."""
    if torch.get_default_device().type == "cuda":
        # Libraries set themselves up on first use, which a capture forbids.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(WARM_UPS):
                work()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()

        def run() -> object:
            graph.replay()
            return torch.cuda.synchronize()
    else:
        run = work

    samples = []
    for _ in range(WARM_UPS + REPETITIONS):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[WARM_UPS:])


def caches(shapes: Shapes, length: int) -> list[torch.Tensor]:
    """Keys and values for each layer. One pair, used again and again, would stay in L2."""
    shape = (2, 1, shapes.num_key_value_heads, length, shapes.head_dim)
    return [noise(*shape) for _ in range(shapes.num_hidden_layers)]


def time_attention(
    shapes: Shapes, tokens: int, length: int, attend: Callable[..., torch.Tensor]
) -> str:
    queries = noise(1, shapes.num_attention_heads, tokens, shapes.head_dim)
    layers = caches(shapes, length)
    seconds = median_seconds(lambda: [attend(queries, cache[0], cache[1]) for cache in layers])
    return f"{seconds / len(layers) * 1e6:.1f} us a layer"


def time_sdpa(shapes: Shapes, tokens: int, length: int) -> str:
    from torch.nn.attention.bias import causal_lower_right

    # `is_causal` would put the queries at the first positions, not after the cached keys. The mask
    # is an empty tensor, which need not be on the GPU.
    with torch.device("cpu"):
        mask = causal_lower_right(tokens, length) if tokens > 1 else None

    def attend(*operands: torch.Tensor) -> torch.Tensor:
        return functional.scaled_dot_product_attention(*operands, attn_mask=mask, enable_gqa=True)

    return time_attention(shapes, tokens, length, attend)


def time_flex_attention(shapes: Shapes, tokens: int, length: int) -> str:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    def causal(_batch: object, _head: object, row: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
        return key <= row + (length - tokens)

    mask = create_block_mask(causal, None, None, tokens, length, device=torch.get_default_device())
    compiled = torch.compile(flex_attention, dynamic=False, fullgraph=True)

    def attend(*operands: torch.Tensor) -> torch.Tensor:
        return compiled(*operands, block_mask=mask, enable_gqa=True)

    return time_attention(shapes, tokens, length, attend)


class Layer:
    """A llama layer, with Q, K and V in one matrix, and gate and up in another."""

    def __init__(self, shapes: Shapes, cache: torch.Tensor) -> None:
        width, hidden, head = shapes.hidden_size, shapes.intermediate_size, shapes.head_dim
        self.heads, self.kv_heads = shapes.num_attention_heads, shapes.num_key_value_heads
        self.cache = cache
        self.gains = noise(2, width)
        self.qkv = matrix((self.heads + 2 * self.kv_heads) * head, width)
        self.output = matrix(width, self.heads * head)
        self.gate_up = matrix(2 * hidden, width)
        self.down = matrix(width, hidden)

    def decode(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        projected = functional.linear(norm(x, self.gains[0]), self.qkv)
        heads = projected.view(1, self.heads + 2 * self.kv_heads, 1, -1)
        turning, value = heads.split([self.heads + self.kv_heads, self.kv_heads], dim=1)
        turned = turning * cos + turning.roll(turning.shape[-1] // 2, dims=-1) * sin
        query, key = turned.split([self.heads, self.kv_heads], dim=1)
        self.cache[0, :, :, -1:] = key
        self.cache[1, :, :, -1:] = value
        context = functional.scaled_dot_product_attention(
            query, self.cache[0], self.cache[1], enable_gqa=True
        )
        x = x + functional.linear(context.reshape(1, -1), self.output)
        gate, up = functional.linear(norm(x, self.gains[1]), self.gate_up).chunk(2, dim=-1)
        return x + functional.linear(functional.silu(gate) * up, self.down)


def matrix(outputs: int, inputs: int) -> torch.Tensor:
    return noise(outputs, inputs, deviation=inputs**-0.5)


def norm(x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, gain.shape, gain, eps=1e-5)


def time_decode(shapes: Shapes, _tokens: int, length: int) -> str:
    layers = [Layer(shapes, cache) for cache in caches(shapes, length)]
    embedding, gain = noise(1, shapes.hidden_size), noise(shapes.hidden_size)
    output = matrix(shapes.vocab_size, shapes.hidden_size)
    angles = noise(shapes.head_dim)
    cos, sin = angles.cos(), angles.sin()

    def step() -> torch.Tensor:
        x = embedding
        for layer in layers:
            x = layer.decode(x, cos, sin)
        return functional.linear(norm(x, gain), output).argmax()

    return f"{1 / median_seconds(step):.1f} tokens/s"


def choose_gpu(name: str) -> None:
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    if name not in names:
        sys.exit(f"ingot ran on {name}, but the GPUs of PyTorch {torch.__version__} are {names}")
    torch.cuda.set_device(names.index(name))
    torch.set_default_device(f"cuda:{names.index(name)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="a llama's config.json")
    parser.add_argument("--gpu", help="the GPU's name; without it, the CPU is timed")
    parser.add_argument("-p", dest="prompt", type=int, required=True, help="prompt tokens")
    parser.add_argument("-n", dest="new", type=int, required=True, help="generated tokens")
    parser.add_argument("-d", dest="depths", required=True, help="cached tokens, such as 0,4096")
    options = parser.parse_args()
    config = json.loads(options.config.read_bytes())
    shapes = Shapes(**{field.name: config[field.name] for field in fields(Shapes)})
    if options.gpu:
        choose_gpu(options.gpu)
    torch.set_grad_enabled(False)
    print(f"PyTorch {torch.__version__} on {options.gpu or 'the CPU'}, in f16")

    # A graph has one length of cache: the mean of those that ingot's steps see.
    depths = [int(depth) for depth in options.depths.split(",")]
    prefill = [(f"pp{options.prompt} @ d{d}", options.prompt, d + options.prompt) for d in depths]
    decode = [(f"tg{options.new} @ d{d}", 1, d + max(1, options.new // 2)) for d in depths]
    failed = False
    # FlexAttention compiles for each case, so it comes last, where the time limit may end it.
    for title, measure, cases in [
        ("SDPA", time_sdpa, prefill + decode),
        ("whole model", time_decode, decode),
        ("FlexAttention", time_flex_attention, prefill + decode),
    ]:
        for name, tokens, length in cases:
            try:
                result = measure(shapes, tokens, length)
            except Exception as error:  # A missing backend or memory must not hide the other rows.
                result, failed = f"not measured: {error!r:.300}", True
            print(f"{title:14} {name:16} {result}")
            torch.cuda.empty_cache()
    sys.exit(failed)


if __name__ == "__main__":
    main()
