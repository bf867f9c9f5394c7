"""Runs steps of several sequences, as `ingot run` cannot."""

import json
import tempfile
from pathlib import Path

import numpy as np

from .commands import run
from .paths import built_test_program


def run_steps(artifact, steps):
    """Each step is a list of (slot, position, tokens). Returns its variant and its logits."""
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name) / f"{index}.npy" for index in range(len(steps))]
        fields = ["slot", "position", "tokens"]
        actions = [
            {
                "op": "step",
                "logits": str(file),
                "sequences": [dict(zip(fields, sequence, strict=True)) for sequence in step],
            }
            for step, file in zip(steps, files, strict=True)
        ]
        script = Path(name) / "script.json"
        script.write_text(json.dumps({"pool_pages": [], "actions": actions}))
        lines = run(built_test_program("ingot-steps"), artifact.path, script).stdout.splitlines()
        return [
            (json.loads(line)["variant"], np.load(file))
            for line, file in zip(lines, files, strict=True)
        ]
