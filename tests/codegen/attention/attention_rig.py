"""Compiles attention layers with the real compiler, and runs them on the simulator."""

import functools
import hashlib
import json
import math
import operator
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy_attention import attend, random_tables

from harness import built_test_program, run
from harness.artifact import Artifact
from harness.decoder_text import DecoderText, clause
from harness.once import make_once

PAGE = 32

# One target of each device header and matrix layout.
FAMILIES = ["gfx90a", "gfx1030", "gfx1100", "gfx1201"]


def write_model(store, text, weights):
    """Writes an .mlir file and its weights, and returns the arguments that compile them."""
    data = safetensors.numpy.save(weights)
    name = hashlib.sha256(text.encode() + data).hexdigest()[:16]
    module = make_once(store.root / f"{name}.mlir", lambda path: path.write_text(text))
    tables = make_once(store.root / f"{name}.safetensors", lambda path: path.write_bytes(data))
    return module, "--weights", tables


def sum_of(layers, vocabulary, context):
    """A decoder that is nothing but attention. Layer i reads the tables `i.q`, `i.k` and so on."""
    text = DecoderText(context)

    def rows(name, *shape):
        found = text.lookup(name, vocabulary, math.prod(shape))
        return text.reshape(found, *shape) if len(shape) > 1 else found

    def clauses(index, layer):
        if "tensor" in layer.mask:
            body = "%zero = arith.constant 0.0 : f32\n%scalar = arith.cmpf ogt, %a, %zero : f32"
            visible = text.elementwise([rows(f"{index}.visible", context)], body, "i1")
            yield clause("visible", visible)
        if layer.bias:
            bias = rows(f"{index}.bias", *[layer.heads] * layer.bias_per_head, context)
            if layer.bias != "f32":
                body = f"%scalar = arith.truncf %a : f32 to {layer.bias}"
                bias = text.elementwise([bias], body, layer.bias)
            yield clause("bias", bias)
        if layer.sinks:
            yield clause("sinks", text.weight(f"{index}.sinks", layer.heads))

    total = None
    for index, layer in enumerate(layers):
        if not layer.shares_cache:
            keys, values = (rows(f"{index}.{name}", layer.kv_heads, layer.dim) for name in "kv")
            cache = text.cache(keys, values, layer.k, layer.v)
        queries = rows(f"{index}.q", layer.heads, layer.dim)
        score = f"scale({layer.score_scale:.9e}), softcap({layer.softcap}), alibi({layer.alibi})"
        heads = text.attention(
            queries, cache, layer.mask, score, *clauses(index, layer), positions=layer.positions
        )
        mixed = text.reshape(heads, layer.heads * layer.dim)
        total = text.combine("addf", total, mixed) if total else mixed
    return text.finish(total)


class Decoder:
    """Layers whose results are added up. A test may change `tables` before it compiles."""

    def __init__(self, *layers, context=128, vocabulary=None, seed=0, rotation=True):
        self.layers = layers
        self.context = context
        self.vocabulary = vocabulary or context
        self.rotation = rotation
        random = np.random.default_rng(seed)
        self.tables = []
        for layer in layers:
            tables = random_tables(layer, random, self.vocabulary, context, rotation)
            if layer.shares_cache:
                tables |= {name: self.tables[-1][name] for name in "kv"}
            self.tables.append(tables)

    def text(self):
        return sum_of(self.layers, self.vocabulary, self.context)

    def weights(self):
        weights = {}
        for index, (layer, tables) in enumerate(zip(self.layers, self.tables, strict=True)):
            for name, table in tables.items():
                weights[f"{index}.{name}"] = table.reshape(self.vocabulary, -1).astype(np.float32)
            if layer.sinks:
                weights[f"{index}.sinks"] = np.array(layer.sinks, np.float32)
        return weights

    def compile(self, store, target="gfx1100", *flags, text=None):
        model = write_model(store, text or self.text(), self.weights())
        if not self.rotation:
            flags += ("--cache-rotation", "off")
        return Rig(self, store.compile(*model, *flags, target=target), target)


@dataclass(frozen=True)
class Rig:
    decoder: Decoder
    artifact: Artifact
    target: str

    def expected(self, tokens, spans=(), start=0):
        decoder = self.decoder
        results = [
            attend(layer, tables, list(tokens), self.target, spans, start, decoder.rotation)
            for layer, tables in zip(decoder.layers, decoder.tables, strict=True)
        ]
        return functools.reduce(operator.add, results)

    def read(self, tokens, step_tokens=512, spans=()):
        """The logits of a prompt, and the steps of --stats."""
        flags = [word for begin, end in spans for word in ("--span", f"{begin}:{end}")]
        with tempfile.TemporaryDirectory() as folder:
            stats = Path(folder) / "stats.json"
            logits = self.artifact.logits(tokens, "-ub", step_tokens, "--stats", stats, *flags)
            return logits, json.loads(stats.read_bytes())["steps"]

    def check(self, tokens, step_tokens=512, spans=()):
        """Compares a prompt's logits with NumPy's, and returns its steps."""
        logits, steps = self.read(tokens, step_tokens, spans)
        self.expected(tokens, spans).check(logits)
        return steps

    def check_both_phases(self, length, decoded=3):
        """Prefills a prompt in two steps that meet inside a page, then decodes its last tokens."""
        prefilled = length - decoded
        cuts = [0, prefilled // 2 | 1, *range(prefilled, length + 1)]
        pages = list(reversed(range(-(-length // PAGE))))
        actions = [set_pages(0, pages)]
        for begin, end in zip(cuts, cuts[1:], strict=False):
            actions.append(step(sequence(range(begin, end), position=begin)))
        results = self.script(actions, len(pages))
        assert [result["variant"] == "decode" for result in results[1:]] == (
            [False] * 2 + [True] * decoded
        )
        logits = np.concatenate([result["logits"] for result in results[1:]])
        self.expected(range(length)).check(logits)
        return logits

    def script(self, actions, pool_pages, groups=1, env=None):
        """Runs ingot-steps. Each action gives a dictionary, with a step's logits or a dump."""
        with tempfile.TemporaryDirectory() as name:
            files = [Path(name) / str(index) for index in range(len(actions))]
            actions = [
                {**action, "logits": str(file), "file": str(file)}
                for action, file in zip(actions, files, strict=True)
            ]
            script = Path(name) / "script.json"
            script.write_text(json.dumps({"pool_pages": [pool_pages] * groups, "actions": actions}))
            printed = run(built_test_program("ingot-steps"), self.artifact.path, script, env=env)
            lines = iter(printed.stdout.splitlines())
            results = [{} for _ in actions]
            for action, file, result in zip(actions, files, results, strict=True):
                if action["op"] == "step":
                    result |= json.loads(next(lines)) | {"logits": np.load(file)}
                elif action["op"] == "dump":
                    result["bytes"] = np.fromfile(file, np.uint8)
            return results


def set_pages(slot, pages):
    return {"op": "pages", "slot": slot, "pages": list(pages)}


def sequence(tokens, **fields):
    return {"tokens": list(tokens), **fields}


def step(*sequences, **fields):
    return {"op": "step", "sequences": sequences, **fields}


def fill(pattern, **fields):
    return {"op": "fill", "pattern": list(pattern), **fields}


def dump(**fields):
    return {"op": "dump", **fields}


def launches(steps, role="attention"):
    return [launch for step in steps for launch in step["launches"] if launch["role"] == role]


def cache_bytes_loaded(steps):
    return sum(launch["bytes_loaded"]["cache"] for launch in launches(steps))


def matrix_instructions(steps, role="attention"):
    """How often each matrix or dot instruction ran."""
    counts = {}
    for launch in launches(steps, role):
        for mnemonic, count in launch["instructions"].items():
            if mnemonic.startswith(("v_mfma", "v_wmma", "v_dot", "mma", "dp4a")):
                counts[mnemonic] = counts.get(mnemonic, 0) + count
    return counts
