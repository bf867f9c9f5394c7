"""Generates the tables of docs/support.md from compiles that ran, and checks the page."""

import os
import re

import numpy as np
from attention_rig import (
    Decoder,
    Rig,
    dump,
    matrix_instructions,
    sequence,
    set_pages,
    step,
    write_model,
)
from cache_rounding import FORMATS
from numpy_attention import Layer
from shape_cases import SHAPES, check_shape

from harness import ROOT, ingot
from harness.artifact import MAIN_TARGETS, NVIDIA, SIBLING_TARGETS
from harness.decoder_text import DecoderText

PAGE_PATH = ROOT / "docs" / "support.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in [header, *rows]]
    return lines[0] + "|---" * len(header) + "|\n" + "".join(lines[1:])


def mnemonics(steps, role):
    return ", ".join(f"`{name}`" for name in sorted(matrix_instructions(steps, role))) or "none"


def attention_cells(store, target):
    """An fp8 K and a bf16 V use both kinds of product. The bytes of a huge key show the flavour."""
    decoder = Decoder(Layer(heads=1, k="fp8", v="bf16"), context=32)
    decoder.tables[0]["k"][31] = 1e6
    rig = decoder.compile(store, target)
    steps = rig.check(range(31), 30)
    actions = [set_pages(0, [0]), step(sequence([31])), dump(bytes=1)]
    [largest_code] = rig.script(actions, 1)[-1]["bytes"]
    ran = {name for launch in steps[0]["launches"] for name in launch["instructions"]}
    flavour = {0x7E: "OCP", 0x7F: "FNUZ"}[largest_code]
    converter = "hardware" if any("fp8" in name or "e4m3" in name for name in ran) else "software"
    return mnemonics(steps, "attention"), f"{flavour}, {converter}"


def linear_cells(store, target):
    """The instructions of a q8_0 matrix with int8 activations, in prefill and in decode."""
    text = DecoderText(context=32)
    product = text.linear(text.lookup("x", 17, 64), text.weight("matrix", 64, 64, element="q8_0"))
    random = np.random.default_rng(0)
    x, matrix = (random.standard_normal((count, 64), np.float32) for count in (17, 64))
    model = write_model(store, text.finish(product), {"x": x, "matrix": matrix})
    logits, steps = Rig(None, store.compile(*model, target=target), target).read(range(17), 16)
    errors = np.linalg.norm(logits - x @ matrix.T, axis=1) / np.linalg.norm(x @ matrix.T, axis=1)
    assert errors.max() < 0.02
    return [mnemonics([entry], "linear") for entry in steps]


def instructions_table(store):
    header = ["Target", "Attention", "fp8 cache", "int8 prefill", "int8 decode"]
    targets = sorted(MAIN_TARGETS + SIBLING_TARGETS, key=lambda name: int(name[3:], 16))
    targets.append(NVIDIA)
    return table(
        header, [[t, *attention_cells(store, t), *linear_cells(store, t)] for t in targets]
    )


def shapes_table(store):
    rows = []
    for layer in SHAPES:
        for target in MAIN_TARGETS:
            check_shape(store, layer, target)
        rows.append([layer.dim, f"{layer.heads} / {layer.kv_heads}", layer.k, layer.v])
    sentence = f"Each of these layers runs on each of {', '.join(MAIN_TARGETS)}.\n\n"
    return sentence + table(["Head size", "Query / KV heads", "K", "V"], rows)


def formats_table(store):
    """Asks the compiler which head sizes it takes for each format."""
    sizes = [layer.dim for layer in SHAPES]
    decoders = [Decoder(Layer(dim=size), context=1) for size in sizes]
    models = [write_model(store, decoder.text(), decoder.weights()) for decoder in decoders]

    def takes(model, name):
        flags = ["-ctk", name, "-ctv", name, "--emit", "llm", "-o", "-"]
        result = ingot("compile", *model, *flags, status=None)
        assert result.returncode == 0 or "has blocks of 32" in result.stderr
        return "yes" if result.returncode == 0 else "refused"

    rows = [[name, *[takes(model, name) for model in models]] for name in FORMATS]
    return table(["Format", *sizes], rows)


def test_the_page_is_current(store):
    makers = {"instructions": instructions_table, "shapes": shapes_table, "formats": formats_table}
    written = PAGE_PATH.read_text()
    current = GENERATED.sub(lambda part: part[1] + makers.pop(part[2])(store) + part[3], written)
    assert not makers, "the page has lost a table"
    if os.environ.get("INGOT_UPDATE_DOCS") == "1":
        PAGE_PATH.write_text(written := current)
    assert written == current, "docs/support.md is stale: run this test with INGOT_UPDATE_DOCS=1"
