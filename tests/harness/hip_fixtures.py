"""A fresh simulated machine for each test, and code objects to run on it."""

import functools
import os
from pathlib import Path

import pytest

from . import llvm_tool, run
from .hip_client import Hip


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("INGOT_SIM_", "INGOT_HIP_", "INGOT_CUDA_", "ROCM_PATH")):
            monkeypatch.delenv(name)


@pytest.fixture
def hip(monkeypatch, plain_environment):
    """Two gfx1100. The environment is read at the first call, so a test may still change it."""
    monkeypatch.setenv("INGOT_SIM_DEVICES", "gfx1100,gfx1100")
    client = Hip()
    client.library.ingotSimReset()
    yield client
    client.library.ingotSimReset()


@pytest.fixture(scope="session")
def build_kernels():
    @functools.cache
    def build(target="gfx1100", *flags):
        command = [llvm_tool("clang"), "-x", "hip", f"--offload-arch={target}", "-O2"]
        command += ["--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]
        command += ["-mcode-object-version=5", *flags, Path(__file__).with_name("hip_kernels.hip")]
        return run(*command, "-o", "-", text=False).stdout

    return build


@pytest.fixture
def image(build_kernels):
    return build_kernels()


@pytest.fixture
def module(hip, image):
    return hip.load(image)


@pytest.fixture
def store_kernel(hip, module):
    return hip.function(module, "store")
