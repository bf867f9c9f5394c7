"""What the pytest files share. docs/testing.md lists the modules."""

from .commands import ingot, ingot_error, run
from .needs import DEMO_MODEL, demo_model_folder, need_peer, need_shared
from .paths import BUILD, ROOT, built_test_program, llvm_tool, program, simulator_library

__all__ = [
    "BUILD",
    "DEMO_MODEL",
    "ROOT",
    "built_test_program",
    "demo_model_folder",
    "ingot",
    "ingot_error",
    "llvm_tool",
    "need_peer",
    "need_shared",
    "program",
    "run",
    "simulator_library",
]
