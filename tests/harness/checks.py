"""Checks of an artifact that several test files make."""

import re
from collections import Counter

from .accuracy import BOUNDS, assert_accurate
from .models import random_tokens
from .reference import reference_logits

# One token more than a step, so that one run passes through the prefill and the decode kernels.
STEP_TOKENS = 36
BOTH_PHASES = ["-ub", STEP_TOKENS]
SHUFFLED_PAGES = ["--page-order", "shuffled"]


def assert_matches_reference(artifact, model, activations, **options):
    tokens = random_tokens(model.config, STEP_TOKENS + 1)
    logits = artifact.logits(tokens, *BOTH_PHASES, **options)
    assert_accurate(logits, reference_logits(model, tokens), BOUNDS[activations])


def assert_no_scratch(artifact):
    kernels = artifact.inspect()["kernels"]
    assert kernels
    assert [kernel for kernel in kernels if kernel["scratch_bytes"] != 0] == []


def steps_of(stats, phase):
    steps = [step for step in stats["steps"] if step["phase"] == phase]
    assert steps, f"no {phase} step ran"
    return steps


def executed(stats, phase, role, pattern):
    """How many instructions that start with the regular expression `pattern` ran."""
    counts = Counter()
    for step in steps_of(stats, phase):
        for launch in step["launches"]:
            if launch["role"] == role:
                counts.update(launch["instructions"])
    return sum(count for mnemonic, count in counts.items() if re.match(pattern, mnemonic))
