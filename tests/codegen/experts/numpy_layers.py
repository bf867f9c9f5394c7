"""The gated delta net and the mixture of experts in f64, for one whole sequence."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(x):
    return x * sigmoid(x)


def rms(x, epsilon=1e-6):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon)


def delta_net(inputs, taps, decay, rate, grouped):
    """`inputs` is (tokens, query, key and value heads, size), and `taps` (channels, taps)."""
    tokens, heads, size = inputs.shape
    value_heads = decay.shape[1]
    key_heads = (heads - value_heads) // 2
    padded = np.pad(inputs.reshape(tokens, -1).astype(np.float64), [(taps.shape[1] - 1, 0), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, taps.shape[1], axis=0)
    mixed = silu((windows * taps).sum(axis=-1)).reshape(inputs.shape)
    queries, keys, values = np.split(mixed, [key_heads, 2 * key_heads], axis=1)

    def unit_for_each_value_head(x):
        x = x / np.sqrt((x * x).sum(axis=-1, keepdims=True) + 1e-6)
        share = value_heads // key_heads
        return np.repeat(x, share, axis=1) if grouped else np.tile(x, (1, share, 1))

    queries = unit_for_each_value_head(queries) / np.sqrt(size)
    keys = unit_for_each_value_head(keys)
    state = np.zeros((value_heads, size, size))
    outputs = np.empty_like(values)
    for token in range(tokens):
        state *= decay[token, :, None, None]
        recalled = np.einsum("hkv,hk->hv", state, keys[token])
        change = rate[token, :, None] * (values[token] - recalled)
        state += np.einsum("hk,hv->hkv", keys[token], change)
        outputs[token] = np.einsum("hkv,hk->hv", state, queries[token])
    return outputs


def choose(logits, choices):
    """Each row's experts, the best first."""
    return np.argsort(-logits, axis=-1, kind="stable")[:, :choices]


def mixture(x, logits, gate, up, down, choices, normalized=True, scales=1, activation=silu):
    """Runs every expert on every token, and gives those that it did not choose no weight."""
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    chosen = np.zeros(logits.shape, bool)
    np.put_along_axis(chosen, choose(logits, choices), True, axis=-1)
    total = (shares * chosen if normalized else shares).sum(axis=-1, keepdims=True)
    weights = shares * chosen / total * scales
    x = x.astype(np.float64)
    hidden = activation(gate @ x.T) * (up @ x.T)
    return np.einsum("ent,te->tn", down @ hidden, weights)
