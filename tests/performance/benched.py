"""Runs `ingot bench` on the simulator, once for each step."""

import functools
import json

from harness.commands import ingot


class Benched:
    """For a hashable class that has an `artifact()`."""

    def bench(self, *flags):
        # Other tests run these kernels with every check on.
        environment = {"INGOT_SIM_CHECKS": "none", "INGOT_SIM_MEMORY": 200_000}
        return ingot("bench", self.artifact().path, "--device", "sim", *flags, env=environment)

    def decode(self, sequences=1, depth=0):
        return _counts(self, "-p", 0, "-n", 1, "-d", depth, "-np", sequences)[0]

    def round(self, depth):
        """Of three drafts, for an artifact with a drafter."""
        return _counts(self, "-p", 0, "-n", 1, "-d", depth, "-np", 1)[1]

    def prefill(self, tokens=512, depth=0):
        return _counts(self, "-p", tokens, "-n", 0, "-d", depth)[0]


@functools.cache
def _counts(model, *flags):
    return json.loads(model.bench(*flags, "--json").stdout)["tests"]
