"""Over many seeds and formats, `ingot verify` passes right kernels and fails wrong ones.

`-s` prints the margins, as errors over their tolerances.
"""

import re
import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from harness import families, ingot
from harness.artifact_file import ArtifactFile
from harness.blueprint import fixed
from harness.cases import cases
from harness.families import Sizes
from harness.gguf_file import write_gguf

SIZES = Sizes()
MODELS = {
    "llama": families.llama(SIZES),
    "qwen3": families.qwen3(Sizes(head_size=64, heads=2, kv_heads=1)),
    "gemma3": families.gemma3(SIZES, window=8),
    "gpt2": families.gpt2(Sizes(width=128, kv_heads=4)),
    "qwen3moe": families.qwen3moe(SIZES, families.Experts()),
    "qwen35moe": families.qwen35moe(SIZES, families.DeltaNet(interval=2), families.Experts()),
}
# A model, its matrices' type, a target, the formats of K and V, and more flags.
SETUPS = [
    "llama F16 gfx1100 f16 f16",
    "llama Q8_0 gfx1100 f16 f16",
    "llama F16 gfx1100 q4_0 q4_0",
    "llama Q4_0 gfx1030 q8_0 q5_1",
    "llama BF16 gfx90a bf16 bf16 --activations=bf16",
    "qwen3 Q4_0 gfx1100 q4_0 q4_1",
    "qwen3 F16 gfx942 fp8 fp8",
    "qwen3 Q8_0 gfx1201 fp8 fp8 --byte-scores",
    "qwen3 Q5_1 gfx908 q8_0 q8_0 --byte-scores --activations=f16",
    "gemma3 Q8_0 gfx1151 iq4_nl iq4_nl",
    "gemma3 F16 gfx950 q5_0 q5_1 --cache-rotation=off",
    "gpt2 Q8_0 gfx1100 q4_1 q5_0",
    "qwen3moe Q8_0 gfx1201 f16 f16",
    "qwen35moe Q4_0 gfx1100 q8_0 q8_0",
]
SWEPT_SEEDS = 20


def with_values(blueprint, values):
    tensors = {
        name: replace(blueprint.tensors[name], draw=fixed(array).draw)
        for name, array in values.items()
    }
    return blueprint.changed(tensors=tensors)


def drawn(setup, seed):
    blueprint = MODELS[setup.split()[0]]
    values = {
        name: weight.draw(np.random.default_rng([seed, zlib.crc32(name.encode())]))
        for name, weight in blueprint.tensors.items()
    }
    return with_values(blueprint, values)


def compiled(setup, blueprint, path):
    _, matrices, target, keys, values, *flags = setup.split()
    model = write_gguf(path.with_suffix(".gguf"), blueprint, matrices)
    flags += ["--target", target, "-ctk", keys, "-ctv", values]
    ingot("compile", model, "--self-test", *flags, "-o", path)
    return path


def verify(path, status):
    """Each checkpoint's error over its tolerance, in order."""
    report = ingot("verify", path, "--device", "sim", "--no-graph", status=status).stdout
    rows = re.findall(r"^(\S+) +(\S+) +(\S+) +\d+ .* (?:ok|OFF)$", report, re.MULTILINE)
    return {name: float(error) / float(tolerance) for name, error, tolerance in rows}


@pytest.mark.parametrize("setup", cases(SETUPS, quick=[SETUPS[5]]))
def test_right_kernels_pass(tmp_path, sweep, setup):
    shares = []
    for seed in range(SWEPT_SEEDS if sweep else 4):
        path = compiled(setup, drawn(setup, seed), tmp_path / f"{seed}.ingot")
        shares.append(max(verify(path, status=0).values()))
    print(f"{setup}: median {np.median(shares):.2f}, worst {max(shares):.2f}")
    # Tolerances far above the errors would hide faults.
    assert np.median(shares) > 0.05


@pytest.mark.sweep
@pytest.mark.parametrize(
    "flags",
    [
        "--target gfx942",
        "--target gfx1100 --quantize q8_0 -ctk q8_0 -ctv q5_1",
        "--target gfx1201 --quantize q4_0 -ctk q4_0 -ctv q4_1",
    ],
)
def test_right_kernels_pass_on_trained_weights(demo_folder, tmp_path, flags):
    """Unlike random layers, the one that makes the huge activations magnifies errors tenfold."""
    path = tmp_path / "demo.ingot"
    ingot("compile", demo_folder, "--self-test", *flags.split(), "-o", path)
    print(f"{flags}: worst {max(verify(path, status=0).values()):.2f}")


def scaled(name, factor, part=...):
    def plant(blueprint):
        values = blueprint.values(name)
        values[part] *= factor
        return with_values(blueprint, {name: values})

    return plant


def with_swapped_heads(blueprint):
    name = "blk.1.attn_v.weight"
    return with_values(blueprint, {name: np.roll(blueprint.values(name), SIZES.head_size, axis=0)})


LAST_BLOCK = np.s_[:, -32:]
# What a wrong kernel computes is what a right one does for a changed model.
FAULTS = {
    "rope base": ("blk.0", lambda model: model.changed({"rope.freq_base": 2 * SIZES.rope_base})),
    "score scale": ("blk.0", scaled("blk.0.attn_q.weight", 2**0.5)),
    "a head is lost": ("blk.1", scaled("blk.1.attn_output.weight", 0, LAST_BLOCK)),
    "another head's values": ("blk.1", with_swapped_heads),
    "a sum ends early": ("blk.1", scaled("blk.1.ffn_down.weight", 0, LAST_BLOCK)),
    "a tile of logits is lost": ("logits", scaled("output.weight", 0, np.s_[-16:])),
}
# They change a row by 25 to 40%. With a 4-bit cache, so small a model has tolerances as large.
SMALL_FAULTS = ["a head is lost", "a sum ends early", "a tile of logits is lost"]
BELOW_THE_NOISE = list(product([SETUPS[2]], SMALL_FAULTS))


def with_self_test_of(right, wrong):
    source, edited = ArtifactFile(right), ArtifactFile(wrong)
    test = edited.header["self_test"] = source.header["self_test"]
    test["logits"] = edited.add_blob(source.read(test["logits"]))
    for checkpoint in test["checkpoints"]:
        checkpoint["values"] = edited.add_blob(source.read(checkpoint["values"]))
    return edited.write(wrong)


@pytest.mark.parametrize(
    ("setup", "fault"),
    cases(
        [case for case in product(SETUPS[:5], FAULTS) if case not in BELOW_THE_NOISE],
        quick=[(SETUPS[1], "a sum ends early"), (SETUPS[1], "a tile of logits is lost")],
    ),
)
def test_a_planted_fault_fails_at_its_layer(tmp_path, sweep, setup, fault):
    layer, plant = FAULTS[fault]
    shares = []
    for seed in range(SWEPT_SEEDS // 4 if sweep else 1):
        blueprint = drawn(setup, seed)
        right = compiled(setup, blueprint, tmp_path / "right.ingot")
        wrong = compiled(setup, plant(blueprint), tmp_path / "wrong.ingot")
        found = verify(with_self_test_of(right, wrong), status=1)
        assert next(name for name, share in found.items() if share >= 1) == layer
        shares.append(found[layer])
    print(f"{setup}, {fault}: least {min(shares):.2f}")
