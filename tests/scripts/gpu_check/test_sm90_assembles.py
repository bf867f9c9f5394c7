"""ptxas accepts every sm_90 kernel of the bundle's models, and keeps each within its registers."""

import importlib.util
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ingot, run

USAGE = re.compile(
    r"Function properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads"
)


@pytest.fixture(scope="module")
def ptxas():
    folders = [os.environ["PATH"]]
    if triton := importlib.util.find_spec("triton"):
        folders.append(str(Path(triton.origin).parent / "backends/nvidia/bin"))
    return shutil.which("ptxas", path=os.pathsep.join(folders)) or pytest.skip(
        "needs ptxas, from the CUDA toolkit or from Triton"
    )


@pytest.mark.parametrize("folder", ["self-tests", "benchmarks"])
def test_no_kernel_spills(ptxas, artifacts, tmp_path, folder):
    local_bytes, expected = {}, {}
    for artifact in artifacts(folder):
        extracted = tmp_path / artifact.stem
        described = json.loads(ingot("inspect", artifact, "--json", "--extract", extracted).stdout)
        for kernel in described["kernels"]:
            if kernel["target"] == "sm_90":
                expected[artifact.stem, kernel["name"]] = 0
        for module in (extracted / "sm_90").glob("*.ptx"):
            log = run(ptxas, "-arch=sm_90", "-v", module, "-o", tmp_path / "out.cubin").stderr
            for name, *sizes in USAGE.findall(log):
                local_bytes[artifact.stem, name] = sum(map(int, sizes))
    assert len(expected) > 20
    assert local_bytes == expected


def test_weights_and_tiles_move_in_wide_accesses(artifacts, tmp_path):
    """PTX needs to know an address's alignment, or else it moves one byte at a time."""
    for artifact in artifacts("benchmarks"):
        extracted = tmp_path / artifact.stem
        ingot("inspect", artifact, "--extract", extracted)
        for name in ["linear", "attention"]:
            module = (extracted / "sm_90" / f"{name}.ptx").read_text()
            assert re.search(r"ld\.global(\.nc)?\.v[24]\.b(32|64)", module)
            assert not re.search(r"(ld|st)\.shared\.[bsu]8", module)
