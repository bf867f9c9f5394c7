"""scripts/check_folders.py passes the checkout, and catches each kind of breach."""

import sys

import pytest

from harness import ROOT, run

CHECK = [sys.executable, ROOT / "scripts/check_folders.py"]
LIBRARIES = {
    "compiler/models/CMakeLists.txt": "ingot_mlir_library(ingot_models Llama.cpp)",
    "runtime/driver/CMakeLists.txt": "ingot_library(ingot_driver Device.cpp)",
    "runtime/driver/Device.h": "",
    "runtime/driver/HipApi.h": '#include "runtime/driver/SimulatorApi.h"',
    "runtime/driver/SimulatorApi.h": '#include "simulator/hip/Extras.h"',
}


def test_the_checkout_keeps_the_rules():
    assert run(*CHECK, status=None).stdout == ""


@pytest.mark.parametrize(
    ("file", "line", "breach"),
    [
        ("runtime/engine/A.cpp", "#include <llvm/ADT/APInt.h>", "include llvm/ADT/APInt.h"),
        ("runtime/new/A.h", '#include "compiler/models/A.h"', "include compiler/models/A.h"),
        (
            "runtime/scheduler/A.h",
            '#include "../driver/Device.h"',
            "include runtime/driver/Device.h",
        ),
        ("runtime/driver/A.h", '#include "simulator/Memory.h"', "include simulator/Memory.h"),
        (
            "runtime/driver/Device.h",
            '#include "simulator/hip/Extras.h"',
            "include simulator/hip/Extras.h",
        ),
        (
            "runtime/engine/A.h",
            '#include "runtime/driver/HipApi.h"',
            "include runtime/driver/HipApi.h, which leads to the simulator",
        ),
        ("codegen/emit/A.h", '#include "compiler/graph/A.h"', "include compiler/graph/A.h"),
        ("dialects/llm/A.h", '#include "compiler/graph/A.h"', "include compiler/graph/A.h"),
        ("codegen/device/A.h", '#include "artifact/Batch.h"', "include artifact/Batch.h"),
        ("simulator/hip/A.cpp", '#include "support/Result.h"', "include support/Result.h"),
        ("formats/gguf/A.cpp", "#include <llvm-c/Core.h>", "include llvm/Core.h"),
        ("compiler/models/A.cpp", '#include "codegen/targets/A.h"', "include codegen/targets/A.h"),
        ("dialects/llm/A.td", 'include "codegen/emit/A.td"', "include codegen/emit/A.td"),
        (
            "runtime/cli/CMakeLists.txt",
            "ingot_library(a LINK ingot_models)",
            "link compiler/models",
        ),
        ("text/CMakeLists.txt", "ingot_mlir_library(a A.cpp)", "link mlir"),
        (
            "simulator/CMakeLists.txt",
            "target_link_libraries(a ingot_driver)",
            "link runtime/driver",
        ),
    ],
)
def test_a_breach_is_named(tmp_path, file, line, breach):
    for name, text in (LIBRARIES | {file: f"\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    folder = file.rpartition("/")[0]
    assert run(*CHECK, tmp_path, status=1).stdout == f"{file}:2: {folder} may not {breach}\n"
