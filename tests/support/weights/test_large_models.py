"""What compiling a large model costs, and weights past 4 GiB. `-s` prints the figures."""

import os
import re
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
import pytest

from harness import ingot, program
from harness.artifact import Artifact
from harness.families import Sizes, llama
from harness.gguf_file import write_sparse

pytestmark = pytest.mark.sweep

GIB = 2**30
LLAMA_8B = Sizes(
    layers=32,
    width=4096,
    heads=32,
    kv_heads=8,
    head_size=128,
    hidden=14336,
    vocabulary=128256,
    context=131072,
)


@pytest.fixture
def folder(tmp_path):
    """Emptied even after a failure, since it holds gigabytes."""
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


def q4_k_m(name):
    """Like llama-quantize's mix, which gives more bits to half the layers' V and down."""
    is_richer = re.fullmatch(r"(output|blk\.\d*[02468]\.(attn_v|ffn_down))\.weight", name)
    return "Q6_K" if is_richer else "Q4_K"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    anonymous_bytes: int

    def __str__(self):
        memory = f"{self.anonymous_bytes / 2**20:.0f} MiB of anonymous memory"
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {memory}"


def anonymous_bytes(process_id):
    """Of a process and its children."""
    try:
        status = Path(f"/proc/{process_id}/status").read_text()
        lists = [path.read_text() for path in Path(f"/proc/{process_id}/task").glob("*/children")]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(1024 * int(size) for size in re.findall(r"RssAnon:\s*(\d+)", status))
    return own + sum(map(anonymous_bytes, " ".join(lists).split()))


def measure_compile(model, *flags):
    """On two cores. The system refuses each process more than 1 GiB of its own memory."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    limits = ["taskset", "--cpu-list", cores, "prlimit", f"--data={GIB}"]
    output = ["--no-cache", "--target", "gfx1100", "-o", model.with_suffix(".ingot")]
    before, peak = os.times(), 0
    with subprocess.Popen([*limits, program("ingot"), "compile", model, *output, *flags]) as child:
        while child.poll() is None:
            peak = max(peak, anonymous_bytes(child.pid))
            time.sleep(0.1)
    assert child.returncode == 0
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    cost = Cost(after.elapsed - before.elapsed, cpu, peak)
    print(f"{model.name}: {cost}")
    return cost


def test_compiling_streams_the_weights(folder):
    model = write_sparse(folder / "8b.gguf", llama(LLAMA_8B), q4_k_m)
    assert model.stat().st_size > 4 * GIB
    assert 0 < measure_compile(model).anonymous_bytes < GIB
    assert model.with_suffix(".ingot").stat().st_size > 4 * GIB


def kernel_count(folder, layers):
    blueprint = llama(replace(LLAMA_8B, layers=layers))
    model = write_sparse(folder / f"{layers}-layers.gguf", blueprint, q4_k_m)
    measure_compile(model, "--synthetic-weights")
    return len(Artifact(model.with_suffix(".ingot")).inspect()["kernels"])


def test_more_layers_add_no_kernel(folder):
    assert kernel_count(folder, 8) == kernel_count(folder, 32) == kernel_count(folder, 80)


def test_a_weight_past_4_gib_is_addressed_correctly(folder):
    """The layer adds nothing, so a logit is the product of two rows of the tied embedding."""
    width = 4096
    rows_in_2_gib = 2 * GIB // (2 * width)
    vocabulary = 2 * rows_in_2_gib + 4099
    sizes = Sizes(layers=1, width=width, hidden=64, vocabulary=vocabulary, tied=True)
    model = write_sparse(folder / "large.gguf", llama(sizes), "F16")

    # An offset that wraps at 2^31 or 2^32 takes one of these rows for another.
    tokens = [5, rows_in_2_gib - 1, rows_in_2_gib + 5, 2 * rows_in_2_gib - 1]
    tokens += [2 * rows_in_2_gib, vocabulary - 1, 2 * rows_in_2_gib + 5]
    random = np.random.default_rng(0)
    rows = (random.standard_normal((len(tokens), width)) + 0.5).astype(np.float16)
    reader = gguf.GGUFReader(model, "r+")
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    tensors["token_embd.weight"][tokens] = rows
    tensors["output_norm.weight"][:] = 1
    reader.data.flush()

    rows = rows.astype(np.float64)
    normed = rows / np.sqrt((rows**2).mean(axis=1, keepdims=True))
    expected = np.zeros((len(tokens), vocabulary))
    expected[:, tokens] = normed @ rows.T

    artifact = Artifact(folder / "large.ingot")
    ingot("compile", model, "--target", "gfx942", "-o", artifact.path)
    assert artifact.inspect()["weight_bytes"] > 4 * GIB
    # The last token goes through the decode kernels.
    logits = artifact.logits(tokens, "-ub", len(tokens) - 1, env={"INGOT_SIM_MEMORY": 6144})
    np.testing.assert_allclose(logits, expected, rtol=2e-3)
