"""The packaged runtime serves on a driver that needs no LLVM. `-s` prints how soon."""

import os
import subprocess
import time
from statistics import median

import pytest

from harness import BUILD, ingot
from harness.families import Sizes, llama
from harness.gguf_file import write_sparse
from harness.models import TINY_LLAMA
from harness.packages import installed

MOCK_GPU = {"INGOT_CUDA_LIBRARY": str(BUILD / "tests/runtime/driver/libmock_cuda.so")}
# Llama 3.1 8B's layers, and 3.5 GB of them in f16.
LARGE = Sizes(
    layers=8, width=4096, heads=32, kv_heads=8, head_size=128, hidden=14336, vocabulary=320
)


def seconds_until(line, store, *arguments, **variables):
    """Runs the runtime package's `ingot` until it prints this on stderr, or ends well if None."""
    command = [installed(store, components=["runtime"]) / "bin/ingot", *map(str, arguments)]
    environment = os.environ | MOCK_GPU | variables | {"INGOT_DEVICE": "auto"}
    start = time.monotonic()
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        log = ""
        while (text := process.stderr.readline()) and not (line and text.startswith(line)):
            log += text
        seconds = time.monotonic() - start
        if text:
            process.terminate()
        assert process.wait() == 0 and "H100" in log, log
    return seconds


def test_the_runtime_package_serves_a_small_artifact(store):
    artifact = store.compile(store.gguf(TINY_LLAMA, tokenizer=True), target="sm_90")
    serve = ["serve", artifact.path, "--port", 0, "--kv-tokens", 4096]
    seconds = seconds_until("listening on", store, *serve)
    print(f"listening after {seconds * 1000:.0f} ms")


def evict(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_to_read(path):
    buffer = bytearray(4 << 20)
    start = time.monotonic()
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.monotonic() - start


@pytest.fixture
def large_artifact(tmp_path):
    model, path = tmp_path / "large.gguf", tmp_path / "large.ingot"
    try:
        ingot("compile", write_sparse(model, llama(LARGE), "F16"), "--target", "sm_90", "-o", path)
        yield path
    finally:
        model.unlink(missing_ok=True)
        path.unlink(missing_ok=True)


@pytest.mark.sweep
def test_a_large_artifact_is_loaded(store, large_artifact):
    def load():
        arguments = ["run", large_artifact, "--tokens", 1, "-n", 0]
        return seconds_until(None, store, *arguments, MOCK_CUDA_DROP_UPLOADS="1")

    reads, cold_loads, warm_loads = [], [], []
    for _ in range(5):
        evict(large_artifact)
        reads.append(seconds_to_read(large_artifact))
        evict(large_artifact)
        cold_loads.append(load())
        warm_loads.append(load())
    gigabytes = large_artifact.stat().st_size / 1e9
    read, cold, warm = (gigabytes / median(times) for times in [reads, cold_loads, warm_loads])
    print(f"{gigabytes:.1f} GB: read at {read:.2f} GB/s, loaded at {cold:.2f}, cached {warm:.2f}")
    # A virtual disk's speed varies severalfold, so each load is set against the read before it.
    ratios = sorted(load / read for load, read in zip(cold_loads, reads, strict=True))
    spread = f"from {ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"loading takes {median(ratios):.2f} times as long as reading, {spread}")
