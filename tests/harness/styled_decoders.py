"""Tiny random decoders, spelled as each exporter spells them."""

import numpy as np

from .graph_writer import BOOL, END, FLOAT, INT32, INT64, LOWEST, GraphWriter

VOCABULARY, WIDTH, HEADS, SIZE, HIDDEN, CONTEXT = 320, 128, 4, 32, 96, 64
MICROSOFT = {"domain": "com.microsoft"}


def angles(dims=SIZE):
    return np.arange(CONTEXT)[:, None] * 10000.0 ** (-np.arange(0, dims, 2) / dims)


class Dynamo:
    """A Llama from torch.onnx.export. The other styles replace parts of it."""

    opset, groups, layers = 18, 2, 2
    past_size = SIZE

    def __init__(self, writer=None):
        self.g = g = writer or GraphWriter(self.opset)
        self.ids = g.input("input_ids", INT64, ["batch", "sequence"])
        self.padding = g.input("attention_mask", INT64, ["batch", "total"])
        self.positions = g.input("position_ids", INT64, ["batch", "sequence"])
        past_shape = ["batch", self.groups, "past", self.past_size]
        self.pasts = [
            [g.input(f"past_key_values.{n}.{part}", FLOAT, past_shape) for part in ["key", "value"]]
            for n in range(self.layers)
        ]
        self.batch, self.length = g.size(self.ids, 0), g.size(self.ids, 1)
        self.past = g.size(self.pasts[0][0], 2)
        self.total = g.Add(self.past, self.length)

    def build(self):
        g = self.g
        x = self.embed()
        for layer in range(self.layers):
            x = g.Add(x, self.linear(self.self_attention(self.norm(x), layer), WIDTH, WIDTH))
            x = g.Add(x, self.feed_forward(self.norm(x)))
        g.output("logits", self.head(self.norm(x)))
        return g

    def embed(self):
        return self.g.Gather(self.g.normal(VOCABULARY, WIDTH), self.ids)

    def head(self, x):
        return self.linear(x, WIDTH, VOCABULARY)

    def linear(self, x, inputs, outputs):
        return self.g.MatMul(x, self.g.normal(inputs, outputs, gain=1.3 / np.sqrt(inputs)))

    def gains(self, width=WIDTH):
        return 1 + self.g.normal(width, gain=0.2)

    def norm(self, x, width=WIDTH):
        g = self.g
        root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))
        return g.Mul(self.gains(width), g.Mul(x, g.Reciprocal(root)))

    def activate(self, x):
        return self.g.Mul(x, self.g.Sigmoid(x))

    def feed_forward(self, x):
        gate, up = self.linear(x, WIDTH, HIDDEN), self.linear(x, WIDTH, HIDDEN)
        return self.linear(self.g.Mul(self.activate(gate), up), HIDDEN, WIDTH)

    def split_heads(self, x):
        split = self.g.Reshape(x, self.g.shape(self.batch, self.length, -1, SIZE))
        return self.g.Transpose(split, perm=[0, 2, 1, 3])

    def merge_heads(self, x):
        rows = self.g.Transpose(x, perm=[0, 2, 1, 3])
        return self.g.Reshape(rows, self.g.shape(self.batch, self.length, -1))

    def project(self, x):
        counts = [HEADS, self.groups, self.groups]
        return [self.split_heads(self.linear(x, WIDTH, count * SIZE)) for count in counts]

    def tables(self):
        g = self.g
        turns = g.Mul(g.Cast(g.Unsqueeze(self.positions, [2]), to=FLOAT), angles()[1])
        turns = g.Concat(turns, turns, axis=-1)
        return g.Unsqueeze(g.Cos(turns), [1]), g.Unsqueeze(g.Sin(turns), [1])

    def rope(self, x):
        g = self.g
        cos, sin = self.tables()
        halves = g.Neg(g.slice(x, 3, SIZE // 2, END)), g.slice(x, 3, 0, SIZE // 2)
        return g.Add(g.Mul(x, cos), g.Mul(g.Concat(*halves, axis=-1), sin))

    def remember(self, layer, keys, values):
        both = zip(self.pasts[layer], [keys, values], strict=True)
        return self.present(layer, *[self.g.Concat(old, new, axis=-2) for old, new in both])

    def present(self, layer, keys, values):
        self.g.output(f"present.{layer}.key", keys)
        self.g.output(f"present.{layer}.value", values)
        return keys, values

    def repeat(self, x):
        g = self.g
        wide = g.shape(self.batch, self.groups, HEADS // self.groups, self.total, SIZE)
        repeated = g.Expand(g.Unsqueeze(x, [2]), wide)
        return g.Reshape(repeated, g.shape(self.batch, HEADS, self.total, SIZE))

    def places(self):
        """The positions of the queries and of the keys, as a column and a row."""
        g = self.g
        queries = g.Unsqueeze(g.Range(self.past, self.total, 1), [0, 1, 3])
        return queries, g.Unsqueeze(g.Range(0, self.total, 1), [0, 1, 2])

    def visible(self):
        g = self.g
        queries, keys = self.places()
        rows = g.Unsqueeze(g.Range(0, self.batch, 1), [1, 2, 3])
        flat = g.Reshape(g.Cast(self.padding, to=BOOL), [-1])
        unpadded = g.Gather(flat, g.Add(keys, g.Mul(rows, g.size(self.padding, 1))))
        return g.And(g.LessOrEqual(keys, queries), unpadded)

    def bias(self):
        return self.g.Where(self.visible(), 0.0, LOWEST)

    def attend(self, queries, keys, values):
        g = self.g
        keys = g.Transpose(self.repeat(keys), perm=[0, 1, 3, 2])
        scores = g.MatMul(g.Mul(queries, SIZE**-0.25), g.Mul(keys, SIZE**-0.25))
        weights = g.Softmax(g.Add(scores, self.bias()), axis=-1, name="softmax")
        return g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), self.repeat(values))

    def self_attention(self, x, layer):
        queries, keys, values = self.project(x)
        keys, values = self.remember(layer, self.rope(keys), values)
        return self.merge_heads(self.attend(self.rope(queries), keys, values))


class OptimumGpt2(Dynamo):
    """Fused projections, learned positions, a sliced triangle, and padding as arithmetic."""

    groups = HEADS

    def triangle(self):
        return np.tril(np.ones((CONTEXT, CONTEXT), bool))

    def embed(self):
        self.mask = self.g.constant(self.triangle()[None, None])
        places = self.g.Gather(self.g.normal(CONTEXT, WIDTH), self.positions)
        return self.g.Add(super().embed(), places)

    def linear(self, x, inputs, outputs):
        g = self.g
        weight = g.normal(inputs, outputs, gain=1.2 / np.sqrt(inputs))
        rows = g.Gemm(g.Reshape(x, [-1, inputs]), weight, g.normal(outputs, gain=0.2))
        return g.Reshape(rows, g.shape(self.batch, self.length, outputs))

    def norm(self, x):
        g = self.g
        centred = g.Sub(x, g.ReduceMean(x, [-1]))
        root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-5))
        return g.Add(g.Mul(g.Div(centred, root), self.gains()), g.normal(WIDTH, gain=0.2))

    def feed_forward(self, x):
        g = self.g
        x = self.linear(x, WIDTH, HIDDEN)
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), np.sqrt(2 / np.pi)))
        return self.linear(g.Mul(g.Mul(x, 0.5), g.Add(curve, 1.0)), HIDDEN, WIDTH)

    def project(self, x):
        parts = self.g.Split(self.linear(x, WIDTH, 3 * WIDTH), [WIDTH] * 3, axis=2, outputs=3)
        return [self.split_heads(part) for part in parts]

    def rope(self, x):
        return x

    def attend(self, queries, keys, values):
        g = self.g
        scores = g.Div(g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2])), np.sqrt(SIZE))
        shown = g.slice(g.slice(self.mask, 2, self.past, self.total), 3, 0, self.total)
        padding = g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(self.padding, [1, 2]), to=FLOAT)), LOWEST)
        scores = g.Add(g.Where(shown, scores, LOWEST), padding)
        return g.MatMul(g.Softmax(scores, axis=-1, name="softmax"), values)


class TorchScript(Dynamo):
    """Norms on heads, a partial rope of adjacent pairs from tables, three-axis products, a soft
    cap, a window made of Trilu, exact GELU, and capped logits."""

    window, turned = 8, 16

    def project(self, x):
        queries, keys, values = super().project(x)
        return self.norm(queries, SIZE), self.norm(keys, SIZE), values

    def tables(self):
        twice = np.repeat(angles(self.turned), 2, axis=1)
        rows = [self.g.Gather(curve(twice), self.positions) for curve in (np.cos, np.sin)]
        return [self.g.Unsqueeze(row, [1]) for row in rows]

    def rope(self, whole):
        g = self.g
        cos, sin = self.tables()
        x = g.slice(whole, 3, 0, self.turned)
        pairs = g.Neg(g.slice(x, 3, 1, END, 2)), g.slice(x, 3, 0, END, 2)
        swapped = g.Reshape(g.Concat(*[g.Unsqueeze(p, [4]) for p in pairs], axis=4), g.Shape(x))
        turned = g.Add(g.Mul(x, cos), g.Mul(swapped, sin))
        return g.Concat(turned, g.slice(whole, 3, self.turned, END), axis=-1)

    def activate(self, x):
        g = self.g
        return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, np.sqrt(2))), 1.0)), 0.5)

    def bias(self):
        g = self.g
        hidden = g.Expand(-np.inf, g.shape(self.length, self.total))
        future = g.Trilu(hidden, g.Add(self.past, 1), upper=1)
        return g.Add(future, g.Trilu(hidden, g.Sub(self.past, self.window), upper=0))

    def attend(self, queries, keys, values):
        g = self.g
        queries = g.Reshape(queries, g.shape(-1, self.length, SIZE))
        keys, values = (
            g.Reshape(self.repeat(part), g.shape(-1, self.total, SIZE)) for part in (keys, values)
        )
        scores = g.Mul(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1])), 0.3)
        scores = g.Mul(g.Tanh(g.Div(scores, 3.0)), 3.0)
        scores = g.Reshape(scores, g.shape(self.batch, HEADS, self.length, self.total))
        scores = g.Reshape(g.Add(scores, self.bias()), g.shape(-1, self.length, self.total))
        powers = g.Exp(g.Sub(scores, g.ReduceMax(scores, [-1])))
        heads = g.MatMul(g.Div(powers, g.ReduceSum(powers, [-1])), values)
        return g.Reshape(heads, g.shape(self.batch, HEADS, self.length, SIZE))

    def head(self, x):
        return self.g.Mul(self.g.Tanh(self.g.Div(super().head(x), 5.0)), 5.0)


class Standard(Dynamo):
    """The ops of opset 23."""

    opset = 23

    def norm(self, x):
        return self.g.RMSNormalization(x, self.gains())

    def rope(self, x):
        return self.g.RotaryEmbedding(x, np.cos(angles()), np.sin(angles()), self.positions)

    def self_attention(self, x, layer):
        queries, keys, values = self.project(x)
        operands = self.rope(queries), self.rope(keys), values, "", *self.pasts[layer]
        heads, *cache = self.g.Attention(*operands, is_causal=1, outputs=3)
        self.present(layer, *cache)
        return self.merge_heads(heads)


class MultiHead(Dynamo):
    """ONNX Runtime's optimizer's MultiHeadAttention."""

    groups = HEADS

    def self_attention(self, x, layer):
        g = self.g
        parts = [self.linear(x, WIDTH, WIDTH) for _ in range(3)]
        extras = g.normal(3 * WIDTH, gain=0.3), g.Cast(self.padding, to=INT32), ""
        settings = {"num_heads": HEADS, "unidirectional": 1, **MICROSOFT}
        rows, *cache = g.MultiHeadAttention(
            *parts, *extras, *self.pasts[layer], outputs=3, **settings
        )
        self.present(layer, *cache)
        return rows


class GenAi(Dynamo):
    """The onnxruntime-genai builder's GroupQueryAttention, with packed heads."""

    past_size = "kv_cache_dim"

    def embed(self):
        self.tied = self.g.constant(self.g.normal(WIDTH, VOCABULARY, gain=0.15))
        return self.g.Gather(self.g.Transpose(self.tied), self.ids)

    def head(self, x):
        return self.g.MatMul(x, self.tied)

    def norm(self, x):
        return self.g.SimplifiedLayerNormalization(x, self.gains(), epsilon=1e-5)

    def self_attention(self, x, layer):
        g = self.g
        packed = self.linear(x, WIDTH, (HEADS + 2 * self.groups) * SIZE)
        last = g.Cast(g.Sub(g.ReduceSum(self.padding, [1], keepdims=0), [1]), to=INT32)
        lengths = last, g.Cast(g.size(self.padding, 1), to=INT32)
        operands = packed, "", "", *self.pasts[layer], *lengths, np.cos(angles()), np.sin(angles())
        settings = {"num_heads": HEADS, "kv_num_heads": self.groups, "do_rotary": 1, **MICROSOFT}
        window = -1 if layer else 8
        rows, *cache = g.GroupQueryAttention(
            *operands, local_window_size=window, outputs=3, **settings
        )
        self.present(layer, *cache)
        return rows


class GenAiInt4(GenAi):
    def linear(self, x, inputs, outputs):
        g = self.g
        codes = g.random.integers(256, size=(outputs, inputs // 32, 16), dtype=np.uint8)
        scales = g.normal(outputs, inputs // 32, gain=0.25 / np.sqrt(inputs))
        settings = {"K": inputs, "N": outputs, "bits": 4, "block_size": 32, **MICROSOFT}
        return g.MatMulNBits(x, codes, scales, **settings)


def merged(style):
    """Optimum's one file for prompts and for later steps. The branch for prompts is a decoy."""
    with_past = style(GraphWriter(prefix="past/")).build()
    without = style(GraphWriter(prefix="first/"))
    without.g.random = np.random.default_rng(1)
    without = without.build()

    g = GraphWriter()
    g.inputs = list(with_past.inputs)
    names = [output.name for output in with_past.outputs]
    for branch in (with_past, without):
        branch.inputs = []
        for output in branch.outputs:
            node = next(node for node in branch.nodes if node.output[0] == output.name)
            node.output[0] = output.name = branch.prefix + output.name
    branches = {"then_branch": with_past.graph(), "else_branch": without.graph()}
    results = g.If(g.input("use_cache_branch", BOOL, [1]), outputs=len(names), **branches)
    for name, result in zip(names, results, strict=True):
        g.output(name, result)
    return g
