"""What ONNX Runtime makes of a model."""

import numpy as np
import onnxruntime


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its own fusions are not the graph's meaning.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


class RuntimeDecoder:
    """Feeds a decoder its own present outputs."""

    def __init__(self, path, head_size=32):
        self.session = open_session(path)
        self.head_size = head_size

    def empty_cache(self):
        def empty(heads, size):
            size = size if isinstance(size, int) else self.head_size
            return np.zeros((1, heads, 0, size), np.float32)

        return {
            one.name: empty(one.shape[1], one.shape[3])
            for one in self.session.get_inputs()
            if one.name.startswith("past")
        }

    def step(self, tokens, cache):
        """The logits of `tokens`, and the cache with them."""
        past = next(iter(cache.values())).shape[2]
        total = past + len(tokens)
        known = cache | {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total)[None],
            "use_cache_branch": np.array([True]),
        }
        feeds = {one.name: known[one.name] for one in self.session.get_inputs()}
        presents = [name.replace("past_key_values", "present") for name in cache]
        logits, *grown = self.session.run(["logits", *presents], feeds)
        return logits[0], dict(zip(cache, grown, strict=True))

    def logits(self, tokens):
        return self.step(tokens, self.empty_cache())[0]

    def greedy(self, prompt, count):
        """The new tokens, and the logits that chose them."""
        logits, cache = self.step(prompt, self.empty_cache())
        tokens, rows = [], []
        for _ in range(count):
            rows.append(logits[-1])
            tokens.append(int(logits[-1].argmax()))
            logits, cache = self.step(tokens[-1:], cache)
        return tokens, np.array(rows)
