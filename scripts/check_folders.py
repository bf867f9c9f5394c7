"""Checks that each folder includes and links only what docs/architecture.md lets it use."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BASE = ["support", "artifact"]
MLIR = ["mlir", "llvm"]
READERS = ["formats/gguf", "formats/safetensors"]
FRONT_END = [*BASE, *MLIR, *READERS, "dialects", "compiler/description"]
GRAPHS = [*FRONT_END, "compiler/graph", "compiler/onnx"]
PIPELINE = [*FRONT_END, "compiler/graph", "compiler/raise", "compiler/transforms", "codegen"]
RUNNING_PASSES = [
    f"compiler/pipeline/{name}.h" for name in ["Diagnostics", "Dialects", "Options", "Pipelines"]
]
COMPILER = [*BASE, *MLIR, "text", "formats", "dialects", "compiler", "codegen"]
RUNTIME = [*BASE, "text", "runtime"]
DRIVER = ["support", "codegen/targets"]
# The host's headers that kernels compile too.
SHARED = [
    "artifact/Draws.h",
    "artifact/Routes.h",
    "artifact/TokenRow.h",
    "support/ChunkSizes.h",
    "support/KernelSizes.h",
    "support/weights/Codebooks.h",
]

# What each folder may use besides itself: folders, single headers, `llvm` and `mlir`. A file or a
# folder that is not listed has the rule of the folder above it.
RULES = {
    "support": ["support"],
    "artifact": ["support"],
    "text": [*BASE, "text"],
    "formats": ["support", *READERS],
    "formats/vocabulary": [*BASE, *READERS, "text"],
    "simulator": ["llvm", "simulator", "support/LaunchCosts.h"],
    "dialects": [*MLIR, "support", "dialects"],
    "compiler": FRONT_END,
    "compiler/description": ["support", *READERS],
    "compiler/hub": ["support", "llvm"],
    "compiler/onnx": GRAPHS,
    "compiler/transforms": [*FRONT_END, "compiler/data", "codegen/weights/Scaling.h"],
    "compiler/raise": [*GRAPHS, "compiler/data", "compiler/models"],
    "compiler/reference": [
        *FRONT_END,
        *RUNNING_PASSES,
        "compiler/data",
        "compiler/import/Import.h",
    ],
    "compiler/pipeline": PIPELINE,
    "compiler/import": [
        *GRAPHS,
        *RUNNING_PASSES,
        "compiler/data",
        "compiler/models",
        "compiler/raise/DecoderInputs.h",
        "compiler/vision",
        "formats",
    ],
    "compiler/output": [
        *PIPELINE,
        "compiler/data",
        "compiler/pipeline",
        "compiler/import",
        "compiler/reference",
    ],
    "compiler/driver": COMPILER,
    "compiler/tools": [*COMPILER, "runtime/driver"],
    "codegen": [*BASE, *MLIR, "dialects", "codegen"],
    "codegen/device": SHARED,
    "codegen/targets": ["support"],
    "runtime": RUNTIME,
    "runtime/driver": DRIVER,
    "runtime/driver/SimulatorApi.h": [*DRIVER, "simulator/hip/Extras.h"],
    # These know nothing of GPUs.
    "runtime/kv_cache": BASE,
    "runtime/sampling": BASE,
    "runtime/scheduler": [*BASE, "runtime/kv_cache"],
    "runtime/grammar": [*BASE, "text"],
    "runtime/syntax": [*BASE, "runtime/grammar", "text"],
    # These know nothing of decoders.
    "runtime/exec": [*BASE, "runtime/driver"],
    "runtime/graph": [*BASE, "runtime/driver", "runtime/exec"],
    "runtime/replay": [*BASE, "runtime/driver", "runtime/memory/StagedBuffer.h", "codegen/targets"],
    "runtime/speculation": [*RUNTIME, "codegen/targets"],
    "runtime/tune": [*RUNTIME, "codegen/targets"],
    "runtime/feed": [*BASE, "runtime/driver", "runtime/replay", "codegen/targets"],
    "runtime/cli": [*RUNTIME, "formats", "codegen/targets"],
}
TOP_FOLDERS = [folder for folder in RULES if "/" not in folder]

INCLUDE = re.compile(r'\s*#?\s*include\s*[<"]([^>"]+)')
DEFINITION = re.compile(r"\b(?:ingot_(?:mlir_)?library|ingot_program|add_library)\(\s*([\w-]+)")
# cmake/ defines these.
OUTSIDE_TARGETS = {
    "LLVM": "llvm",
    "MLIR": "mlir",
    "ingot_llvm": "llvm",
    "ingot_mlir": "mlir",
    "ingot_mlir_library": "mlir",
}


@dataclass(frozen=True)
class Use:
    """`used` is a header, or the folder of a library that is linked."""

    file: Path
    line: int
    used: Path
    is_link: bool = False


def lines_of(root: Path, *patterns: str) -> Iterator[tuple[Path, int, str]]:
    for top in TOP_FOLDERS:
        for path in sorted(path for pattern in patterns for path in (root / top).rglob(pattern)):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                yield path.relative_to(root), number, line


def includes(root: Path) -> Iterator[Use]:
    for file, number, line in lines_of(root, "*.cpp", "*.h", "*.hip", "*.td"):
        if found := INCLUDE.match(line):
            beside = Path(os.path.normpath(file.parent / found[1]))
            used = beside if (root / beside).exists() else Path(found[1].replace("-c/", "/", 1))
            if len(used.parts) > 1 and used.parts[0] in [*TOP_FOLDERS, *MLIR, "tests"]:
                yield Use(file, number, used)


def links(root: Path) -> Iterator[Use]:
    lists = [path for top in TOP_FOLDERS for path in (root / top).rglob("CMakeLists.txt")]
    homes = {name: Path(folder) for name, folder in OUTSIDE_TARGETS.items()}
    for path in lists:
        homes |= dict.fromkeys(DEFINITION.findall(path.read_text()), path.parent.relative_to(root))
    # This one is also the product's name, and no program can be linked.
    homes.pop("ingot", None)
    for file, number, line in lines_of(root, "CMakeLists.txt"):
        for word in re.findall(r"[\w-]+", line.partition("#")[0]):
            if word in homes:
                yield Use(file, number, homes[word], is_link=True)


def allowed_in(file: Path) -> list[Path]:
    rule = next(name for name in map(str, [file, *file.parents]) if name in RULES)
    return [Path(*file.parent.parts[:2]), *map(Path, RULES[rule])]


def is_allowed(use: Use) -> bool:
    # A library may be linked for the sake of one of its headers. The simulator's needs none.
    may_link = use.is_link and not use.file.is_relative_to("simulator")
    return any(
        use.used.is_relative_to(allowed)
        or (may_link and allowed.suffix == ".h" and allowed.parent == use.used)
        for allowed in allowed_in(use.file)
    )


def simulator_leaks(uses: list[Use]) -> Iterator[Use]:
    """The includes, outside the driver, of a header of the driver that leads to the simulator."""
    driver = Path("runtime/driver")
    inside = [use for use in uses if use.file.is_relative_to(driver)]
    leading = {use.file for use in inside if use.used.is_relative_to("simulator")}
    while more := {use.file for use in inside if use.used in leading} - leading:
        leading |= more
    return (use for use in uses if use.used in leading and not use.file.is_relative_to(driver))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).resolve().parents[1])
    root = parser.parse_args().root
    uses = [*includes(root), *links(root)]
    broken = {use: "" for use in uses if not is_allowed(use)}
    broken |= dict.fromkeys(simulator_leaks(uses), ", which leads to the simulator")
    for use, reason in broken.items():
        verb = "link" if use.is_link else "include"
        print(f"{use.file}:{use.line}: {use.file.parent} may not {verb} {use.used}{reason}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
