"""DFlash and Gemma 4's assistant in NumPy and f64, after llama.cpp's dflash.cpp and
gemma4-assistant.cpp, with as much of Qwen3 and Gemma 4 as they read."""

import gguf
import numpy as np

from .reference import gelu, rms_norm, rope, silu


class Network:
    """A GGUF with the layers of Qwen3 or of Gemma 4. A cache is its keys and values, by head."""

    def __init__(self, path):
        self.file = gguf.GGUFReader(path)
        self.architecture = self.file.fields["general.architecture"].contents()
        self.is_gemma = self.architecture.startswith("gemma4")
        self.layers = range(self.key("block_count"))
        self.weights = {
            tensor.name.removesuffix(".weight"): gguf.dequantize(tensor.data, tensor.tensor_type)
            for tensor in self.file.tensors
        }

    def key(self, name):
        return self.file.fields[f"{self.architecture}.{name}"].contents()

    def norm(self, x, name=None):
        weight = self.weights[name] if name else 1
        return rms_norm(x, weight, self.key("attention.layer_norm_rms_epsilon"))

    def linear(self, x, name):
        return x @ self.weights[name].T

    def embed(self, tokens):
        rows = self.weights["token_embd"][tokens].astype(np.float64)
        return rows * np.sqrt(rows.shape[-1]) if self.is_gemma else rows

    def head(self, x):
        return self.linear(x, "output" if "output" in self.weights else "token_embd")

    def is_windowed(self, layer):
        return self.is_gemma and self.key("attention.sliding_window_pattern")[layer]

    def heads(self, layer, x, name):
        size = len(self.weights[f"blk.{layer}.attn_q_norm"])
        return self.linear(x, f"blk.{layer}.{name}").reshape(len(x), -1, size).swapaxes(0, 1)

    def rotated(self, layer, x, name, positions):
        heads = self.norm(self.heads(layer, x, name), f"blk.{layer}.{name}_norm")
        exponents = -np.arange(0, heads.shape[-1], 2) / heads.shape[-1]
        if self.is_windowed(layer):
            turns = self.key("rope.freq_base_swa") ** exponents
        else:
            turns = self.key("rope.freq_base") ** exponents / self.weights.get("rope_freqs", 1)
        return rope(heads, np.outer(positions, turns))

    def cache(self, layer, x, positions):
        source = "attn_v" if f"blk.{layer}.attn_v" in self.weights else "attn_k"
        values = self.heads(layer, x, source)
        keys = self.rotated(layer, x, "attn_k", positions)
        return np.stack([keys, self.norm(values) if self.is_gemma else values])

    def layer(self, layer, x, positions, cache, causal=True):
        def after(rows, name):
            return self.norm(rows, f"blk.{layer}.{name}") if self.is_gemma else rows

        queries = self.rotated(layer, self.norm(x, f"blk.{layer}.attn_norm"), "attn_q", positions)
        keys, values = cache.repeat(len(queries) // cache.shape[1], axis=1)
        scores = queries @ keys.swapaxes(1, 2) / (1 if self.is_gemma else np.sqrt(keys.shape[-1]))
        distance = np.subtract.outer(positions, np.arange(keys.shape[1]))
        if causal:
            scores = np.where(distance < 0, -np.inf, scores)
        if self.is_windowed(layer):
            scores = np.where(distance >= self.key("attention.sliding_window"), -np.inf, scores)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = (shares @ values / shares.sum(axis=-1, keepdims=True)).swapaxes(0, 1)
        attended = self.linear(mixed.reshape(len(x), -1), f"blk.{layer}.attn_output")
        x = x + after(attended, "post_attention_norm")

        normed = self.norm(x, f"blk.{layer}.ffn_norm")
        gate, up = (self.linear(normed, f"blk.{layer}.ffn_{name}") for name in ["gate", "up"])
        hidden = (gelu if self.is_gemma else silu)(gate) * up
        x = x + after(self.linear(hidden, f"blk.{layer}.ffn_down"), "post_ffw_norm")
        return x * self.weights.get(f"blk.{layer}.layer_output_scale", 1)

    def read(self, tokens):
        """The input of each layer and the result of the last, and each layer's cache."""
        positions, streams, caches = np.arange(len(tokens)), [self.embed(tokens)], []
        for layer in self.layers:
            normed = self.norm(streams[-1], f"blk.{layer}.attn_norm")
            caches.append(self.cache(layer, normed, positions))
            streams.append(self.layer(layer, streams[-1], positions, caches[-1]))
        return streams, caches


def block_logits(target, drafter, text, count, mask_token):
    """A row for each of the `count` tokens after `text`."""
    streams, _ = target.read(text[:-1])
    taps = np.concatenate([streams[layer] for layer in drafter.key("target_layers")], axis=-1)
    context = drafter.norm(drafter.linear(taps, "fc"), "enc.output_norm")
    x = target.embed([text[-1], *[mask_token] * count])
    positions = np.arange(len(text) + count)
    for layer in drafter.layers:
        rows = np.concatenate([context, drafter.norm(x, f"blk.{layer}.attn_norm")])
        cache = drafter.cache(layer, rows, positions)
        x = drafter.layer(layer, x, positions[len(context) :], cache, causal=False)
    return target.head(drafter.norm(x, "output_norm"))[1:]


def assistant_logits(target, drafter, text, draft):
    """The row from which the last token of `draft` is drawn."""
    streams, caches = target.read(text[:-1])
    last_of_kind = {target.is_windowed(layer): caches[layer] for layer in target.layers}
    state = target.norm(streams[-1][-1:], "output_norm")
    for token in [text[-1], *draft[:-1]]:
        x = drafter.linear(np.hstack([target.embed([token]), state]), "nextn.pre_projection")
        for layer in drafter.layers:
            x = drafter.layer(layer, x, [len(text) - 1], last_of_kind[drafter.is_windowed(layer)])
        x = drafter.norm(x, "output_norm")
        state = drafter.linear(x, "nextn.post_projection")
    return drafter.head(x)
