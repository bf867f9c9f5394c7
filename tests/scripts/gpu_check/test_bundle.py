"""`gpu-check prepare` writes a bundle that stands alone, and it passes on the simulator."""

import json
import re
import shutil

import pytest

from harness import ROOT, ingot, llvm_tool, run
from harness.artifact import MAIN_TARGETS

GPU_CHECK = ROOT / "scripts/gpu-check"
# All that `run` may expect of a machine.
PROGRAMS = "bash basename cat date dirname env gzip mkdir mktemp realpath rm sha256sum timeout"


def described(artifacts):
    return [json.loads(ingot("inspect", path, "--json").stdout) for path in artifacts]


def assert_passed_on_the_simulator(report, bundle, target):
    assert report.startswith("ingot gpu-check: PASS\n")
    assert re.search(rf"^device .*ingot simulator \({target},", report, re.MULTILINE)
    names = sorted(path.name.split(".")[0] for path in (bundle / "self-tests").iterdir())
    assert sorted(re.findall(r"^verify (\S+) +ok$", report, re.MULTILINE)) == names
    assert report.count("bit-identical to plain launches") == len(names)
    assert "tokens/s" not in report


def test_a_moved_bundle_passes_with_only_a_shell(bundle, tmp_path):
    for name in PROGRAMS.split():
        (tmp_path / name).symlink_to(shutil.which(name))
    run(bundle / "gpu-check", "run", "--device", "sim", cwd=tmp_path, env={"PATH": tmp_path})
    report = (tmp_path / "gpu-check-report.txt").read_text()
    assert_passed_on_the_simulator(report, bundle, "gfx1100")


@pytest.mark.sweep
def test_the_default_bundle_passes_on_every_main_target(tmp_path):
    bundle, report = tmp_path / "bundle", tmp_path / "report"
    run(GPU_CHECK, "prepare", "--bundle", bundle)
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 60e6
    assert ", ".join([*MAIN_TARGETS, "sm_90"]) in (bundle / "bundle.txt").read_text()
    for target in MAIN_TARGETS:
        run(GPU_CHECK, "run", "--bundle", bundle, "--device", f"sim:{target}", "--report", report)
        assert_passed_on_the_simulator(report.read_text(), bundle, target)


def test_the_self_tests_span_the_formats_and_the_masks(artifacts):
    layers = [layer for model in described(artifacts("self-tests")) for layer in model["layers"]]
    formats = {layer[part] for layer in layers for part in ["key_format", "value_format"]}
    assert formats == {"f16", "bf16", "fp8", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"}
    words = set(
        re.findall(r"[a-z]+", " ".join(layer["mask"] + " " + layer["score"] for layer in layers))
    )
    assert words >= {"causal", "window", "ahead", "chunked", "first", "spans", "tensor"}
    assert words >= {"softcap", "alibi", "bias"}


def test_the_benchmarks_have_the_size_of_llama_8b(artifacts):
    parameters = 8_030_261_248
    sizes = sorted(model["weight_bytes"] for model in described(artifacts("benchmarks")))
    assert sizes == pytest.approx([parameters * block / 32 for block in [18, 34, 64]], rel=1e-3)


def test_the_runtime_needs_only_an_old_glibc_of_the_system(bundle):
    libraries = run("ldd", bundle / "bin/ingot", env={"LD_LIBRARY_PATH": bundle / "lib"}).stdout
    found = dict(re.findall(r"(\S+) => (.*) \(0x", libraries))
    bundled = [path for path in found.values() if path.startswith(str(bundle))]
    outside = {name for name, path in found.items() if path not in bundled}
    assert outside <= {"libc.so.6", "libm.so.6", "libgcc_s.so.1"}
    needs = run(llvm_tool("llvm-readelf"), "--version-info", bundle / "bin/ingot", *bundled).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 34


def test_a_machine_with_no_usable_gpu_fails_with_the_reason(bundle, tmp_path):
    absent = {"INGOT_HIP_LIBRARY": tmp_path / "none", "INGOT_CUDA_LIBRARY": tmp_path / "none"}
    result = run(bundle / "gpu-check", "run", cwd=tmp_path, env=absent, status=1)
    assert result.stdout.startswith("ingot gpu-check: FAIL\n")
    assert "no GPU was found" in result.stdout
    assert "--device sim" in (tmp_path / "gpu-check-report.txt").read_text()


def test_an_incomplete_copy_is_refused(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy", ignore=shutil.ignore_patterns("gemma3.*"))
    message = run(copy / "gpu-check", "run", cwd=tmp_path, status=1).stderr
    assert "gemma3.ingot" in message and "damaged or incomplete" in message


@pytest.mark.parametrize(
    ("marker", "cause"), [("notes.txt", "neither empty nor a bundle"), ("bundle.txt", "gfx0")]
)
def test_a_failed_prepare_loses_nothing(tmp_path, marker, cause):
    kept = tmp_path / "folder" / marker
    kept.parent.mkdir()
    kept.write_text("kept")
    flags = ["--bundle", "folder", "--target", "gfx0"]
    result = run(GPU_CHECK, "prepare", *flags, cwd=tmp_path, status=None)
    assert result.returncode != 0 and cause in result.stderr
    assert sorted(tmp_path.rglob("*")) == [kept.parent, kept] and kept.read_text() == "kept"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "expected prepare or run"),
        (["run", "--target", "sm_90"], 2, "run has no flag --target"),
        (["run", "--device"], 2, "--device needs a value"),
        (["run", "--time-limit=8m"], 2, "not '8m'"),
        (["run", "--bundle", "."], 1, "is not a bundle"),
    ],
)
def test_wrong_usage_is_named(tmp_path, arguments, status, cause):
    assert cause in run(GPU_CHECK, *arguments, cwd=tmp_path, status=status).stderr
