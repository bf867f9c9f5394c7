"""The llama and gemma3 architectures in NumPy and f64. It shares no code with the compiler."""

import numpy as np

from .gguf_file import read_gguf
from .hf_folder import read_folder


def read_model(path):
    return read_folder(path) if path.is_dir() else read_gguf(path)


def rms_norm(x, weight, epsilon):
    return weight * x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon)


def silu(x):
    return x * 0.5 * (1 + np.tanh(x / 2))


def gelu(x):
    return x * 0.5 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def _rope_angles(model, layer, positions):
    config = model.config
    exponents = -np.arange(0, config.head_size, 2) / config.head_size
    if config.is_windowed(layer):
        return np.outer(positions, config.local_rope_base**exponents)
    divisors = config.rope_factor * model.weights.get("rope_freqs.weight", 1.0)
    return np.outer(positions, config.rope_base**exponents / divisors)


def rope(heads, angles):
    first, second = np.split(heads, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)


def _visible(config, layer, positions, spans):
    query, key = positions[:, None], positions[None, :]
    visible = key <= query
    for begin, end in spans:
        visible |= (begin <= query) & (query < end) & (begin <= key) & (key < end)
    if config.is_windowed(layer):
        visible &= query - key < config.window
    return visible


class _Layer:
    def __init__(self, model, index):
        self.model = model
        self.config = model.config
        self.index = index

    def weight(self, name):
        return self.model.weights[f"blk.{self.index}.{name}.weight"]

    def norm(self, x, name):
        return rms_norm(x, self.weight(name), self.config.epsilon)

    def gemma_norm(self, x, name):
        return self.norm(x, name) if self.config.is_gemma else x

    def linear(self, x, name):
        return x @ self.weight(name).T

    def heads(self, x, name):
        """Projects to shape (heads, tokens, head size)."""
        return self.linear(x, name).reshape(len(x), -1, self.config.head_size).swapaxes(0, 1)

    def attention(self, x, positions, spans):
        config = self.config
        angles = _rope_angles(self.model, self.index, positions)
        queries = rope(self.gemma_norm(self.heads(x, "attn_q"), "attn_q_norm"), angles)
        keys = rope(self.gemma_norm(self.heads(x, "attn_k"), "attn_k_norm"), angles)
        values = self.heads(x, "attn_v")
        group = config.heads // config.kv_heads
        keys, values = keys.repeat(group, axis=0), values.repeat(group, axis=0)

        scores = queries @ keys.swapaxes(1, 2) / np.sqrt(config.score_scalar or config.head_size)
        scores = np.where(_visible(config, self.index, positions, spans), scores, -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = shares @ values / shares.sum(axis=-1, keepdims=True)
        return self.linear(mixed.swapaxes(0, 1).reshape(len(x), -1), "attn_output")

    def feed_forward(self, x):
        activation = gelu if self.config.is_gemma else silu
        gated = activation(self.linear(x, "ffn_gate")) * self.linear(x, "ffn_up")
        return self.linear(gated, "ffn_down")

    def apply(self, x, positions, spans):
        attended = self.attention(self.norm(x, "attn_norm"), positions, spans)
        x = x + self.gemma_norm(attended, "post_attention_norm")
        return x + self.gemma_norm(self.feed_forward(self.norm(x, "ffn_norm")), "post_ffw_norm")


def reference_logits(model, tokens, spans=(), start=0, image_rows=None):
    """Logits of shape (tokens, vocabulary).

    Positions begin to end - 1 of each `(begin, end)` in `spans` see each other. The first token is
    at position `start`, with nothing before it. `image_rows` maps a position to the rows that
    replace the embeddings from there on.
    """
    config = model.config
    positions = start + np.arange(len(tokens))
    embedding = model.weights["token_embd.weight"]
    x = embedding[tokens].astype(np.float64)
    if config.is_gemma:
        x *= np.sqrt(config.width)
    for begin, rows in (image_rows or {}).items():
        x[begin : begin + len(rows)] = rows
    for index in range(config.layers):
        x = _Layer(model, index).apply(x, positions, spans)
    x = rms_norm(x, model.weights["output_norm.weight"], config.epsilon)
    logits = x @ model.weights.get("output.weight", embedding).T
    if config.logit_cap:
        return config.logit_cap * np.tanh(logits / config.logit_cap)
    return logits
