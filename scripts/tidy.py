"""Runs clang-tidy on C++ and HIP files, but not again on inputs that have already passed.

A pass is remembered in the user's cache folder under a hash of the flags, the settings and every
file that the source includes. Paths count from the checkout, so checkouts share the cache.

Most of the time for a file goes to its headers, so the sources of a folder are joined and checked
as one. If that fails they are checked one by one, and only those findings count.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "tidy"
CLANG = "clang++-22"
CLANG_TIDY = "clang-tidy-22"
SETTINGS = ROOT / ".clang-tidy"

# One of each family, so that every branch of the device headers is read.
DEVICE_TARGETS = ["gfx1100", "gfx1201", "gfx1030", "gfx942", "sm_90"]
# This check takes every __shared__ array for a static with a dynamic initializer.
DEVICE_CHECKS = "--checks=-bugprone-dynamic-static-initializers"
LLAMA_CPP_DRIVERS = set(ROOT.glob("tests/harness/LlamaCpp*.cpp"))

INCLUDED = re.compile(r'^#include "(.*)"$', re.MULTILINE)
MOST_JOINED = 20
# Namespaces are not indented, so the lines of their declarations start with a letter.
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$.*?^\} // namespace$", re.MULTILINE | re.DOTALL)
DECLARED_NAME = re.compile(
    r"^(?!template|namespace|public|private|protected|static_assert|using [^=\n]*;|[A-Z_]+\()"
    r"(?=[\w\[]).*?(\w+)(?:[(\[;]| [={:]| final)",
    re.MULTILINE,
)
MAIN = re.compile(r"^int (main)\(", re.MULTILINE)
# readability-duplicate-include forgets the includes before a change to any macro.
SEPARATOR = "\n#define INGOT_NEXT_SOURCE\n#undef INGOT_NEXT_SOURCE\n"


@dataclass(frozen=True)
class Unit:
    """One source file under one set of compiler flags."""

    source: Path
    flags: tuple[str, ...]
    folder: Path = ROOT
    target: str = ""

    def __str__(self) -> str:
        return f"{os.path.relpath(self.source, ROOT)} {self.target}".strip()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)


def sources_in(compiled: Path) -> list[Path]:
    """The file itself, or the sources that one of CMake's unity files includes."""
    names = INCLUDED.findall(compiled.read_text()) if compiled.suffix == ".cxx" else [compiled]
    return [Path(name).resolve() for name in names]


def built_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        words = shlex.split(entry["command"])
        # CMake's commands read: COMPILER FLAGS... -o OBJECT -c SOURCE
        flags = tuple(words[1 : words.index("-o")])
        for source in sources_in(Path(entry["file"])):
            units[source] = Unit(source, flags, Path(entry["directory"]))
    return units


def device_unit(source: Path, target: str) -> Unit:
    language = "cuda" if target.startswith("sm_") else "hip"
    flags = ("-x", language, f"--offload-arch={target}", "--offload-device-only")
    flags_without_sdk = (*flags, "-nogpuinc", "-nogpulib", "-std=c++20", f"-I{ROOT}")
    return Unit(source, flags_without_sdk, target=target)


def units_of(source: Path, built: dict[Path, Unit]) -> list[Unit]:
    if source in built:
        return [built[source]]
    if source.suffix == ".hip":
        reads_headers = source.is_relative_to(ROOT / "tests/codegen/device")
        targets = DEVICE_TARGETS if reads_headers else DEVICE_TARGETS[:1]
        return [device_unit(source, target) for target in targets]
    if source in LLAMA_CPP_DRIVERS:
        headers = Path(os.environ["INGOT_PEERS"]) / "include"
        if headers.exists():
            return [Unit(source, ("-std=c++20", f"-isystem{headers}"))]
        print(f"skipping {source}: it needs llama.cpp's headers, which scripts/peers installs")
        return []
    sys.exit(f"error: no build target compiles {source}")


def inputs_of(unit: Unit) -> list[Path]:
    """The source, every file that it includes, and the settings."""
    # The driver's -M prints nothing for device code, so the front end is asked directly.
    listing = ["-dependency-file", "-", "-MT", "rule", "-sys-header-deps"]
    flags = [*unit.flags, "-w", "-E", "-o", os.devnull, *[f"-Xclang={word}" for word in listing]]
    result = unit.run(CLANG, *flags, str(unit.source))
    if result.returncode != 0:
        sys.exit(f"error: cannot preprocess {unit}\n{result.stderr}")
    names = shlex.split(result.stdout.replace("\\\n", " "))[1:]
    included = [Path(os.path.normpath(unit.folder / name)) for name in names]
    if unit.source not in included:
        sys.exit(f"error: {CLANG} did not list the files that {unit} reads")
    return [*included, SETTINGS]


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def pass_marker(unit: Unit, inputs: list[Path], version: str) -> Path:
    lines = [version, DEVICE_CHECKS, *unit.flags]
    lines += [f"{path} {content_hash(path)}" for path in inputs]
    description = "\n".join(lines).replace(str(ROOT), ".")
    return CACHE / hashlib.sha256(description.encode()).hexdigest()


@functools.cache
def own_names(source: Path) -> set[str]:
    """A guess at the names that another source may also define. A miss costs only time."""
    text = source.read_text()
    private = "\n".join(ANONYMOUS_NAMESPACE.findall(text))
    return {*DECLARED_NAME.findall(private), *MAIN.findall(text)}


def can_join(unit: Unit, other: Unit) -> bool:
    alike = unit.flags == other.flags and unit.source.parent == other.source.parent
    return alike and not unit.target and own_names(unit.source).isdisjoint(own_names(other.source))


def batches_of(units: list[Unit]) -> list[list[Unit]]:
    batches: list[list[Unit]] = []
    for unit in units:
        for batch in batches:
            if len(batch) < MOST_JOINED and all(can_join(unit, other) for other in batch):
                batch.append(unit)
                break
        else:
            batches.append([unit])
    return batches


def run_tidy(unit: Unit, source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    options = ["--quiet", f"--config-file={SETTINGS}", *([DEVICE_CHECKS] if unit.target else [])]
    return unit.run(CLANG_TIDY, *options, str(source), "--", *unit.flags, *flags)


def passes_alone(unit: Unit) -> bool:
    result = run_tidy(unit, unit.source)
    if result.returncode != 0:
        print(f"FAILED {unit}\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def passes_joined(batch: list[Unit]) -> bool:
    first = batch[0]
    with tempfile.TemporaryDirectory() as folder:
        # The text is copied, not included, because some checks read only the main file.
        joined = Path(folder, "Joined.cpp")
        joined.write_text(SEPARATOR.join(unit.source.read_text() for unit in batch))
        result = run_tidy(first, joined, f"-iquote{first.source.parent}")
    if result.returncode != 0:
        reason = result.stdout.partition("error: ")[2].partition("\n")[0]
        print(f"checking {first} and {len(batch) - 1} more one by one: {reason}", flush=True)
    return result.returncode == 0


def check(batch: list[Unit], markers: dict[Unit, Path]) -> int:
    """Returns the number of units with findings."""
    all_pass = len(batch) > 1 and passes_joined(batch)
    failures = 0
    for unit in batch:
        if all_pass or passes_alone(unit):
            print(f"ok {unit}", flush=True)
            markers[unit].touch()
        else:
            failures += 1
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+", help="sources, and the headers they include")
    options = parser.parse_args()

    files = [path.resolve() for path in options.files]
    headers = {path for path in files if path.suffix == ".h"}
    built = built_units(options.build)
    units = [unit for path in files if path not in headers for unit in units_of(path, built)]
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    CACHE.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(options.jobs) as pool:
        inputs = dict(zip(units, pool.map(inputs_of, units), strict=True))
        markers = {unit: pass_marker(unit, inputs[unit], version) for unit in units}
        pending = [unit for unit in units if not markers[unit].exists()]
        batches = batches_of(pending)
        # The slowest go first, so that no core waits at the end.
        batches.sort(key=lambda batch: sum(len(inputs[unit]) for unit in batch), reverse=True)
        failures = sum(pool.map(lambda batch: check(batch, markers), batches))

    unread = sorted(headers.difference(*inputs.values()))
    for header in unread:
        print(f"FAILED {header.relative_to(ROOT)}: no source includes it, so nothing checks it")
    unchanged = len(units) - len(pending)
    print(f"clang-tidy: {len(pending)} checked, {unchanged} unchanged, {failures} with findings")
    return 1 if failures or unread else 0


if __name__ == "__main__":
    sys.exit(main())
