"""What `gpu-check run` makes of each step, with stand-ins for the programs that need a GPU."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from harness import ROOT, run

VERIFY = "echo 'device   device 1: Card (rev 2) (sm_90, 79.1 GiB)'; echo 'target   sm_90'"


@pytest.fixture
def machine(tmp_path):
    """Writes a bundle whose programs run the given shell code, and returns how to start it."""

    def write(verify="", bench="", sanitizer="echo 'ERROR SUMMARY: 0 errors'", python=""):
        programs = {
            "bin/ingot": f"case $1 in verify) {VERIFY}\n{verify};; bench) {bench};; esac",
            "bin/compute-sanitizer": sanitizer,
            "bin/python": python,
        }
        files = {name: f"#!/bin/sh\n{code}\n".encode() for name, code in programs.items()}
        files["self-tests/small.ingot.gz"] = files["benchmarks/large.ingot.gz"] = gzip.compress(b"")
        files["bundle.txt"] = b""
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
            (tmp_path / name).chmod(0o755)
        (tmp_path / "SHA256SUMS").write_text(run("sha256sum", *files, cwd=tmp_path).stdout)
        shutil.copy(ROOT / "scripts/gpu-check", tmp_path)
        path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
        return {"cwd": tmp_path, "env": {"PATH": path, "INGOT_PYTHON": "python"}}

    return write


def check(options, *flags, status):
    run("./gpu-check", "run", *flags, status=status, **options)
    return (options["cwd"] / "gpu-check-report.txt").read_text()


def result_of(step, report):
    return re.search(rf"^{step} +(.*)$", report, re.MULTILINE)[1]


def test_every_step_runs_on_the_same_gpu_and_shapes(machine):
    echo = "printf '[%s]' \"$@\""
    options = machine(bench=echo, sanitizer=f"{echo}; echo 'SUMMARY: 0 hazards'", python=echo)
    report = check(options, "--device", "1", status=0)
    for step in ["bench large", "memcheck small", "racecheck small", "synccheck small", "PyTorch"]:
        assert result_of(step, report) == "ok"
    shapes = "[-p][512][-n][128][-d][0,4096]"
    assert f"large.ingot][--device][1]{shapes}" in report
    assert f"[--gpu][Card (rev 2)]{shapes}" in report
    assert "[--tool][racecheck][--error-exitcode][1]" in report


@pytest.mark.parametrize(
    ("program", "code", "step", "result"),
    [
        ("verify", "echo 'FAIL: blk.1 is off'; exit 1", "verify small", "failed: blk.1 is off"),
        ("verify", "kill -ABRT $$", "verify small", "failed"),
        ("bench", "exit 1", "bench large", "failed"),
        ("sanitizer", "echo 'ERROR SUMMARY: 3 errors'; exit 1", "memcheck small", "failed"),
        ("sanitizer", "true", "memcheck small", "failed: no clean summary"),
    ],
)
def test_a_fault_fails_the_check(machine, program, code, step, result):
    report = check(machine(**{program: code}), status=1)
    assert report.startswith("ingot gpu-check: FAIL\n")
    assert result_of(step, report) == result


def test_what_this_machine_cannot_do_is_skipped(machine):
    too_large = "echo 'ingot: error: the model does not fit in the memory of Card'; exit 1"
    report = check(machine(bench=too_large, python="echo 'no torch'; exit 1"), status=0)
    assert result_of("bench large", report) == "skipped: the model does not fit this GPU"
    assert result_of("PyTorch", report).startswith("skipped") and "no torch" in report


def test_a_hang_ends_at_the_time_limit(machine):
    report = check(machine(verify="sleep 600"), "--time-limit", "4", status=1)
    assert result_of("verify small", report) == "timed out"
    assert result_of("bench large", report) == "skipped: not started"
    assert int(result_of("time", report).split()[0]) < 600


def test_an_interrupt_leaves_a_report(machine, tmp_path):
    options = machine(bench="touch started; sleep 50")
    with subprocess.Popen(["./gpu-check", "run"], stdout=subprocess.DEVNULL, **options) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    report = (tmp_path / "gpu-check-report.txt").read_text()
    assert process.returncode == 1
    assert result_of("verify small", report) == "ok"
    assert result_of("the remaining steps", report) == "interrupted"
