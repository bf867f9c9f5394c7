"""A compiled artifact, and what tests ask of it through the command line."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .commands import ingot

MAIN_TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
NVIDIA = "sm_90"
BOTH_VENDORS = [*MAIN_TARGETS, NVIDIA]
SIBLING_TARGETS = [
    *["gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    *["gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1152", "gfx1153", "gfx1200"],
]


def token_list(tokens):
    return ",".join(map(str, tokens))


@dataclass(frozen=True)
class Artifact:
    path: Path

    def run(self, tokens, *flags, device="sim", **options):
        prompt = ["--tokens", token_list(tokens)]
        return ingot("run", self.path, "--device", device, *prompt, *flags, **options)

    def logits(self, tokens, *flags, **options):
        """The logits of every prompt position."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "logits.npy"
            self.run(tokens, "-n", 0, "--logits", path, *flags, **options)
            return np.load(path)

    def greedy_tokens(self, tokens, count, *flags, **options):
        result = self.run(tokens, "-n", count, "--temp", 0, "--ignore-eos", *flags, **options)
        return [int(token) for token in result.stdout.split(",")]

    def stats(self, tokens, count, *flags, **options):
        """What --stats writes for a prompt and `count` new tokens."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "stats.json"
            self.greedy_tokens(tokens, count, "--stats", path, *flags, **options)
            return json.loads(path.read_bytes())

    def inspect(self):
        return json.loads(ingot("inspect", self.path, "--json").stdout)
