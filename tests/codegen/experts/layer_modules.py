"""Decoders of a delta net or a mixture of experts alone, whose inputs are rows of tables."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import numpy_layers

from harness import built_test_program, run
from harness.once import digest, make_once

VOCABULARY = 96


def tensor(*shape):
    return f"tensor<?x{'x'.join(map(str, shape))}xf32>"


def random_codebook_blocks(values, kind):
    """Blocks whose weights are as large as these. The gguf package cannot round to a codebook."""
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(np.abs(values[0, 0, :4] * 1e6).astype(int))
    blocks = random.integers(256, size=(values.size // weights, size), dtype=np.uint8)
    scales = blocks[:, :2].view(np.float16)
    scales[:] = 1
    scales[:] = values.std() / gguf.quants.dequantize(blocks, kind).std()
    return blocks.reshape(*values.shape[:-1], -1)


class Module:
    """The text of a decoder, and its weights as they are stored and as numbers."""

    def __init__(self):
        self.lines = []
        self.stored = {}
        self.values = {}

    def op(self, text):
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def weight(self, name, values, kind="F32"):
        """Returns the weight's value and its type."""
        kind = gguf.GGMLQuantizationType[kind]
        if kind.name.startswith("IQ3"):
            data = random_codebook_blocks(values, kind)
        else:
            data = gguf.quants.quantize(np.asarray(values, np.float32), kind)
        self.stored[name] = data, kind
        self.values[name] = gguf.quants.dequantize(data, kind).astype(np.float64)
        stored = f"!llm.weight<{kind.name.lower()}, {'x'.join(map(str, values.shape))}>"
        return self.op(f'llm.weight "{name}" : {stored}'), stored

    def lookup(self, name, values):
        """Each token's row, or its heads."""
        table, stored = self.weight(name, values.reshape(len(values), -1))
        self.values[name] = self.values[name].reshape(values.shape)
        rows = tensor(values[0].size)
        found = self.op(f"llm.embedding {table}, %batch : {stored} -> {rows}")
        return self.op(f"llm.reshape {found} : {rows} -> {tensor(*values.shape[1:])}")

    def combine(self, operation, left, right, rows):
        return self.op(
            f"llm.elementwise {left}, {right} : ({rows}, {rows}) -> {rows} {{\n"
            f"^bb0(%a: f32, %b: f32):\n%c = {operation} %a, %b : f32\nllm.yield %c : f32\n}}"
        )

    def finish(self, result, *shape):
        rows = tensor(int(np.prod(shape)))
        outputs = rows.replace(">", ", #llm.outputs>")
        merged = self.op(f"llm.reshape {result} : {tensor(*shape)} -> {rows}")
        logits = self.op(f"llm.output_rows {merged}, %batch : {rows} -> {outputs}")
        body = "\n".join(self.lines)
        self.text = (
            "module attributes {llm.context_length = 131072} {\n"
            f"func.func @decoder(%batch: !llm.batch) -> {outputs} {{\n"
            f"{body}\nreturn {logits} : {outputs}\n}}\n}}\n"
        )
        return self

    def _write_weights(self, path):
        writer = gguf.GGUFWriter(path, "tables")
        for name, (data, kind) in self.stored.items():
            writer.add_tensor(name, data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    def files(self, store, key):
        """The arguments that name this model."""
        stem = store.root / digest(key)
        text = make_once(stem.with_suffix(".mlir"), lambda path: path.write_text(self.text))
        return text, "--weights", make_once(stem.with_suffix(".gguf"), self._write_weights)


class Layer:
    def files(self, store):
        return self.module().files(store, self)

    def compile(self, store, target, *flags):
        return store.compile(*self.files(store), *flags, target=target)


@dataclass(frozen=True)
class DeltaNets(Layer):
    """The sum of a plain delta net and of one whose heads are normalized and gated."""

    key_heads: int = 2
    value_heads: int = 4
    size: int = 32
    taps: int = 4
    grouped: bool = False

    def _layer(self, module, random, name):
        heads = 2 * self.key_heads + self.value_heads
        gates = (VOCABULARY, self.value_heads)
        inputs = module.lookup(f"{name}.in", random.normal(size=(VOCABULARY, heads, self.size)))
        weights = random.normal(size=(heads * self.size, self.taps)) / np.sqrt(self.taps)
        taps, stored = module.weight(f"{name}.taps", weights)
        # A slow decay makes a state that was lost between steps show.
        decay = module.lookup(f"{name}.decay", random.uniform(0.9, 1, gates))
        rate = module.lookup(f"{name}.rate", random.uniform(0, 1, gates))
        return module.op(
            f"llm.delta_net {inputs}, {taps}, {decay}, {rate}, %batch {'grouped' * self.grouped} : "
            f"{tensor(heads, self.size)}, {stored}, {tensor(self.value_heads)} -> "
            f"{tensor(self.value_heads, self.size)}"
        )

    def module(self):
        module, random = Module(), np.random.default_rng(0)
        shape = (self.value_heads, self.size)
        heads = tensor(*shape)
        plain = module.op(
            f"llm.reshape {self._layer(module, random, 'plain')} : {heads} -> "
            f"{tensor(np.prod(shape))}"
        )
        gate = module.lookup("gate", random.normal(size=(VOCABULARY, *shape)) / 8)
        normed = module.op(
            f"llm.rms_norm {self._layer(module, random, 'gated')} epsilon(1.0e-6) : {heads}"
        )
        gated = module.combine("arith.mulf", normed, gate, heads)
        rows = tensor(np.prod(shape))
        gated = module.op(f"llm.reshape {gated} : {heads} -> {rows}")
        return module.finish(module.combine("arith.addf", plain, gated, rows), np.prod(shape))

    def expected(self, tokens):
        values, tokens = self.module().values, list(tokens)

        def layer(name):
            inputs, decay, rate = (values[f"{name}.{x}"][tokens] for x in ["in", "decay", "rate"])
            return numpy_layers.delta_net(inputs, values[f"{name}.taps"], decay, rate, self.grouped)

        result = layer("plain") + numpy_layers.rms(layer("gated")) * values["gate"][tokens]
        return result.reshape(len(tokens), -1)


@dataclass(frozen=True)
class Mixture(Layer):
    """x + experts(rms(x)), routed by another table."""

    experts: int = 6
    choices: int = 2
    width: int = 64
    hidden: int = 32
    weights: str = "F16"
    fused: bool = False
    normalized: bool = True
    scaled: bool = False
    # The width of a shared expert, and its type if that is not the others'.
    shared: int = 0
    shared_weights: str | None = None
    # Multiplies the router: 0 makes every logit a tie, and NaN stands for an overflow.
    router_gain: float = 1

    def _shared_expert(self, module, random):
        shapes = dict.fromkeys(["gate", "up"], (self.shared, self.width))
        shapes = {"router": (self.width,)} | shapes | {"down": (self.width, self.shared)}
        weights = [
            module.weight(
                f"shared.{name}",
                random.normal(size=shape) / np.sqrt(shape[-1]),
                "F32" if name == "router" else self.shared_weights or self.weights,
            )
            for name, shape in shapes.items()
        ]
        return "shared({} : {})".format(*map(", ".join, zip(*weights, strict=True)))

    def module(self):
        module, random = Module(), np.random.default_rng(0)
        rows = tensor(self.width)

        def matrices(name, outputs, inputs):
            values = random.normal(size=(self.experts, outputs, inputs)) / np.sqrt(inputs)
            return "{}({} : {})".format(name, *module.weight(name, values, self.weights))

        x = module.lookup("x", random.normal(size=(VOCABULARY, self.width)) / 16)
        # A slice reads memory, which keeps the table out of the kernels whose loads tests count.
        x = module.op(f"llm.slice {x} offset(0) stride(0) : {rows} -> {rows}")
        seen = module.lookup("seen", random.normal(size=(VOCABULARY, self.width)))
        normed = module.op(f"llm.rms_norm {x} epsilon(1.0e-6) : {rows}")
        values = random.normal(size=(self.experts, self.width)) / np.sqrt(self.width)
        router = module.weight("router", values * self.router_gain)
        operands = [
            "router({}, {} : {})".format(seen, *router),
            matrices("gate", self.hidden * (1 + self.fused), self.width),
            "" if self.fused else matrices("up", self.hidden, self.width),
            matrices("down", self.width, self.hidden),
        ]
        if self.scaled:
            scales = module.weight("scales", random.uniform(0.5, 2, self.experts))
            operands.append("scales({} : {})".format(*scales))
        if self.shared:
            operands.append(self._shared_expert(module, random))
        mixed = module.op(
            f"llm.experts {normed} choices({self.choices}) {'normalized' * self.normalized} "
            f"{' '.join(operands)} : {rows} {{\n^bb0(%a: f32, %b: f32):\n"
            "%c = math.tanh %a : f32\n%d = arith.mulf %c, %b : f32\nllm.yield %d : f32\n}"
        )
        return module.finish(module.combine("arith.addf", x, mixed, rows), self.width)

    def logits(self, tokens):
        values = self.module().values
        return values["seen"][list(tokens)] @ values["router"].T

    def expected(self, tokens):
        values = self.module().values
        x = values["x"][list(tokens)]
        gate, up = np.split(values["gate"], 2, 1) if self.fused else (values["gate"], values["up"])
        normed = numpy_layers.rms(x)
        if self.shared:
            logits = values["seen"][list(tokens)] @ values["shared.router"]
            hidden = np.tanh(normed @ values["shared.gate"].T) * (normed @ values["shared.up"].T)
            x = x + numpy_layers.sigmoid(logits)[:, None] * (hidden @ values["shared.down"].T)
        return x + numpy_layers.mixture(
            normed,
            self.logits(tokens),
            gate,
            up,
            values["down"],
            self.choices,
            self.normalized,
            values.get("scales", 1),
            np.tanh,
        )


def random_tokens(count, seed=0):
    return np.random.default_rng(seed).integers(VOCABULARY, size=count).tolist()


def run_steps(artifact, steps):
    """Each step is a list of (slot, position, tokens). Returns its variant and its logits."""
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name) / f"{index}.npy" for index in range(len(steps))]
        fields = ["slot", "position", "tokens"]
        actions = [
            {
                "op": "step",
                "logits": str(file),
                "sequences": [dict(zip(fields, sequence, strict=True)) for sequence in step],
            }
            for step, file in zip(steps, files, strict=True)
        ]
        script = Path(name) / "script.json"
        script.write_text(json.dumps({"pool_pages": [], "actions": actions}))
        lines = run(built_test_program("ingot-steps"), artifact.path, script).stdout.splitlines()
        return [
            (json.loads(line)["variant"], np.load(file))
            for line, file in zip(lines, files, strict=True)
        ]
