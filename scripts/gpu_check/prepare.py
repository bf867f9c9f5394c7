"""Writes the bundle that `gpu-check run` needs."""

import argparse
import gzip
import hashlib
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from bundled_models import BENCHMARKS, LLAMA_3_1_8B, SELF_TESTS, Case
from model_folders import write_folder

HERE = Path(__file__).resolve().parent
DEFAULT_TARGETS = "gfx908,gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201,sm_90"
MAX_MEGABYTES = 60
# Every system has these, and its GPU driver needs its own versions.
SYSTEM_LIBRARIES = ("libc.so", "libm.so", "libgcc_s.so")

TENSOR_OPERANDS = """
    %visible = llm.elementwise {embedding} : ({rows}) -> tensor<?x{width}xi1> {{
    ^bb0(%element: f32):
      %bound = arith.constant -0.5 : f32
      %above = arith.cmpf ogt, %element, %bound : f32
      llm.yield %above : i1
    }}
    %bias = llm.elementwise {embedding} : ({rows}) -> tensor<?x{width}xf16> {{
    ^bb0(%element: f32):
      %narrow = arith.truncf %element : f32 to f16
      llm.yield %narrow : f16
    }}"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def with_masks(module: str, case: Case) -> str:
    """Gives the attentions of a printed module the case's masks and score changes."""
    width = case.config["hidden_size"]
    operands = f"visible(%visible : tensor<?x{width}xi1>) bias(%bias : tensor<?x{width}xf16>)"
    parts = re.split(r"mask\(#llm\.mask<causal>\) score\(#llm\.score<(.*?)>\)", module)
    edited = parts[0]
    for mask, scale, rest in zip(case.masks, parts[1::2], parts[2::2], strict=True):
        score = f"{scale}, {case.score}" if case.score else scale
        edited += f"mask(#llm.mask<{mask}>) score(#llm.score<{score}>)"
        edited += f" {operands}{rest}" if "tensor" in mask else rest

    def define_operands(line: re.Match[str]) -> str:
        rows = f"tensor<?x{width}xf32>"
        return line[0] + TENSOR_OPERANDS.format(embedding=line[1], rows=rows, width=width)

    return re.sub(r"(%\w+) = llm\.embedding .*", define_operands, edited)


def compile_case(ingot: Path, case: Case, targets: str, folder: Path, *, synthetic: bool) -> None:
    print(f"==> Compiling {case.name}", file=sys.stderr)
    folder.mkdir(exist_ok=True)
    flags = ["--quantize", case.quantize] if case.quantize else []
    with tempfile.TemporaryDirectory() as temporary:
        model = Path(temporary) / case.name
        write_folder(model, case.config, sparse=synthetic)
        if case.masks:
            module = output_of(ingot, "compile", model, *flags, "--emit", "llm", "-o", "-")
            model, flags = model.with_suffix(".mlir"), []
            model.write_text(with_masks(module, case))
        flags += ["--activations", case.activations, "-ctk", case.keys, "-ctv", case.values]
        flags += ["--target", targets, "--synthetic-weights" if synthetic else "--self-test"]
        output_of(ingot, "compile", model, *flags, "-o", folder / f"{case.name}.ingot")


def copy_programs(build: Path, bundle: Path) -> None:
    (bundle / "bin").mkdir()
    (bundle / "lib").mkdir()
    shutil.copy(build / "bin/ingot", bundle / "bin")
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", build / "bin/ingot")):
        if not name.startswith(SYSTEM_LIBRARIES):
            shutil.copy(path, bundle / "lib" / name)
    # LLVM, which the simulator needs, is too large to come along.
    shutil.copy(build / "lib/libingot_sim.so", bundle / "lib")
    shutil.copy(HERE.parent / "gpu-check", bundle)
    shutil.copy(HERE / "pytorch_baseline.py", bundle)


def describe(ingot: Path, bundle: Path) -> str:
    artifact = next((bundle / "self-tests").iterdir())
    targets = json.loads(output_of(ingot, "inspect", artifact, "--json"))["targets"]
    revision = subprocess.run(
        ["git", "-C", HERE, "describe", "--always", "--dirty"], capture_output=True, text=True
    )
    version = f"{output_of(ingot, '--version').strip()} {revision.stdout.strip()}"
    return f"version    {version}\ntargets    {', '.join(targets)}\n"


def write_bundle(build: Path, targets: str, bundle: Path) -> None:
    ingot = build / "bin/ingot"
    for case in SELF_TESTS:
        compile_case(ingot, case, targets, bundle / "self-tests", synthetic=False)
    for case in BENCHMARKS:
        compile_case(ingot, case, targets, bundle / "benchmarks", synthetic=True)
    (bundle / "benchmarks/config.json").write_text(json.dumps(LLAMA_3_1_8B, indent=2))
    copy_programs(build, bundle)
    (bundle / "bundle.txt").write_text(describe(ingot, bundle))

    # Each target's source repeats the device library, and PTX is text.
    for artifact in list(bundle.glob("*/*.ingot")):
        artifact.with_suffix(".ingot.gz").write_bytes(gzip.compress(artifact.read_bytes(), mtime=0))
        artifact.unlink()

    files = sorted(path for path in bundle.rglob("*") if path.is_file())
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(bundle)}\n"
        for path in files
    ]
    (bundle / "SHA256SUMS").write_text("".join(lines))


def prepare(build: Path, targets: str, bundle: Path) -> None:
    if bundle.exists() and any(bundle.iterdir()) and not (bundle / "bundle.txt").exists():
        sys.exit(f"gpu-check: error: {bundle} is neither empty nor a bundle; name another folder")
    bundle.parent.mkdir(parents=True, exist_ok=True)
    # An earlier bundle stays as it is until the new one is whole, and reports in it stay for good.
    with tempfile.TemporaryDirectory(dir=bundle.parent) as temporary:
        staged = Path(temporary)
        write_bundle(build, targets, staged)
        megabytes = sum(path.stat().st_size for path in staged.rglob("*")) / 1e6
        if megabytes >= MAX_MEGABYTES:
            sys.exit(
                f"gpu-check: error: the bundle would take {megabytes:.0f} MB, and the limit is "
                f"{MAX_MEGABYTES}; name fewer GPUs with --target"
            )
        bundle.mkdir(exist_ok=True)
        for entry in list(staged.iterdir()):
            if (bundle / entry.name).is_dir():
                shutil.rmtree(bundle / entry.name)
            shutil.move(entry, bundle / entry.name)
    print(f"Wrote {bundle} ({megabytes:.1f} MB).")
    print("Copy it to the machine with the GPU, and in it run: ./gpu-check run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--target", default=DEFAULT_TARGETS)
    options = parser.parse_args()
    # Leaving by an exception removes the temporary folders, one of which holds a 16 GB file.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit("gpu-check: interrupted"))
    try:
        prepare(options.build, options.target, options.bundle)
    except subprocess.CalledProcessError as error:
        # The program has said why.
        sys.exit(max(error.returncode, 1))
    except OSError as error:
        sys.exit(f"gpu-check: error: {error}")


if __name__ == "__main__":
    main()
