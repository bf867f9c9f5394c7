"""Where the checkout and the built programs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("INGOT_BUILD", ROOT / "build")).resolve()
LLVM_BIN = Path("/usr/lib/llvm-22/bin")


def _built(path):
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run scripts/build")
    return path


def program(name):
    """One of the product's programs, such as `ingot` or `ingot-opt`."""
    return _built(BUILD / "bin" / name)


def built_test_program(name):
    """A program that is built for the tests alone."""
    return _built(BUILD / "tests" / "bin" / name)


def simulator_library():
    return _built(BUILD / "lib" / "libingot_sim.so")


def llvm_tool(name):
    """One of LLVM's programs, such as `clang` or `llvm-objdump`."""
    return _built(LLVM_BIN / name)
