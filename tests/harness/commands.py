"""Runs programs as a user would, and checks how they end."""

import os
import shlex
import signal
import subprocess

from .paths import program

# Far above any test's need: this only ends a hang.
TIMEOUT_SECONDS = 1800


def run(*command, status=0, env=None, stdin=None, cwd=None, text=True, timeout=TIMEOUT_SECONDS):
    """Runs a command and returns its CompletedProcess.

    The command must exit with `status` (None allows any), and never by a signal. `env` is added to
    the environment; a value of None removes a variable. Line endings are passed on unchanged.
    """
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    # A developer's default device must not change what a test sees.
    variables = {**os.environ, "INGOT_DEVICE": None, **(env or {})}
    result = subprocess.run(
        words,
        input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
        env={name: str(value) for name, value in variables.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        timeout=timeout,
    )
    result.stderr = result.stderr.decode(errors="replace")
    if text:
        result.stdout = result.stdout.decode(errors="replace")

    report = f"{shlex.join(map(os.fsdecode, words))}\n{result.stderr}"
    if result.returncode < 0:
        raise AssertionError(f"killed by {signal.Signals(-result.returncode).name}: {report}")
    if status is not None and result.returncode != status:
        raise AssertionError(f"exit status {result.returncode}, expected {status}: {report}")
    return result


def ingot(*arguments, **options):
    """Runs `ingot`, with the options of `run`."""
    return run(program("ingot"), *arguments, **options)


def ingot_error(*arguments, status=1, **options):
    """Runs an `ingot` command that must fail, and returns its message."""
    return ingot(*arguments, status=status, **options).stderr
