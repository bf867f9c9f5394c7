"""`ingot verify` passes on right kernels, and names the layer of a wrong one."""

import re
import struct

import pytest

from harness import families, ingot, ingot_error, llvm_tool, run
from harness.artifact import BOTH_VENDORS, SIBLING_TARGETS
from harness.artifact_file import ArtifactFile
from harness.cases import cases
from harness.families import Sizes
from harness.gguf_file import write_gguf
from harness.models import TINY_GEMMA3, TINY_LLAMA

HIP_FLAGS = [
    "-x",
    "hip",
    "--offload-arch=gfx1100",
    "--offload-device-only",
    "--no-gpu-bundle-output",
    "-nogpuinc",
    "-nogpulib",
    "-mcode-object-version=5",
    "-O1",
]


@pytest.fixture(scope="module")
def llama(store):
    return store.compile(store.gguf(TINY_LLAMA, "Q8_0", tokenizer=True), "--self-test")


def verify(path, **options):
    return ingot("verify", path, "--device", "sim", **options)


def verdicts(report):
    return dict(re.findall(r"^(\S+) .* (ok|OFF)$", report, re.MULTILINE))


@pytest.mark.parametrize(
    "target", cases(BOTH_VENDORS + SIBLING_TARGETS, quick=["gfx942", "gfx1030", "gfx1100", "sm_90"])
)
def test_every_target_passes(store, target):
    model = store.gguf(TINY_GEMMA3, "Q8_0", tokenizer=True)
    artifact = store.compile(model, "--self-test", target=target)
    report = verify(artifact.path).stdout
    assert len(verdicts(report)) > TINY_GEMMA3.layers
    assert re.search(r"graph replay +[1-9]\d* steps, bit-identical", report)
    assert report.endswith("PASS\n")


def test_the_report_says_what_ran(llama):
    report = verify(llama.path, env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}).stdout
    version = ingot("--version").stdout.split()[1]
    for expected in [version, "simulator", "gfx1100", "activations", "11.0.0"]:
        assert expected in report.lower()


def plant_idle_kernel(edited, launch, folder):
    """Points one launch at a kernel that writes nothing."""
    kinds = [argument["kind"] for argument in launch["arguments"]]
    parameters = ", ".join("int" if kind == "Int32" else "void *" for kind in kinds)
    source = f'extern "C" __attribute__((global)) void planted({parameters}) {{}}'
    run(llvm_tool("clang"), *HIP_FLAGS, "-", "-o", folder / "planted.hsaco", stdin=source)

    modules, kernels = edited.target["modules"], edited.target["kernels"]
    code = edited.add_blob((folder / "planted.hsaco").read_bytes())
    kernels.append({**kernels[launch["kernel"]], "name": "planted", "module": len(modules)})
    modules.append({"name": "planted", "code": code})
    launch["kernel"] = len(kernels) - 1


@pytest.mark.parametrize("layer", [0, 1])
@pytest.mark.parametrize(
    "variant_index",
    range(7),
    ids=["decode", "batch", "wide", "verify", "invariant", "short", "prefill"],
)
def test_a_planted_kernel_is_traced_to_its_layer(llama, tmp_path, variant_index, layer):
    edited = ArtifactFile(llama.path)
    variant = edited.variants[variant_index]
    checkpoint = variant["checkpoints"][layer - TINY_LLAMA.layers]
    assert str(layer) in checkpoint["name"]
    plant_idle_kernel(edited, variant["launches"][checkpoint["launches"] - 1], tmp_path)

    result = verify(edited.write(tmp_path / "planted.ingot"), status=1)
    assert f"FAIL: the first layer that is off is {checkpoint['name']}\n" in result.stdout
    assert checkpoint["name"] in result.stderr
    assert re.search(rf"^{checkpoint['name']} .* {variant['name']} +OFF$", result.stdout, re.M)


def test_the_kernels_of_wide_prompts_run_too(store, tmp_path):
    model = write_gguf(tmp_path / "m.gguf", families.llama(Sizes(layers=1, hidden=2048)), "Q8_0")
    edited = ArtifactFile(store.compile(model, "--self-test", target="gfx942").path)
    [variant] = [each for each in edited.variants if each["name"] == "prefill_wide"]
    # The launch that ends the layer now repeats the one before it.
    last = variant["checkpoints"][-1]["launches"] - 1
    variant["launches"][last] = variant["launches"][last - 1]
    report = verify(edited.write(tmp_path / "planted.ingot"), status=1).stdout
    assert re.search(r" prefill_wide +OFF$", report, re.M)


def test_one_wrong_row_of_logits_fails(llama, tmp_path):
    edited = ArtifactFile(llama.path)
    test = edited.header["self_test"]
    test["logits"] = edited.add_blob(edited.read(test["logits"])[:-4] + struct.pack("<f", 100))
    report = verify(edited.write(tmp_path / "edited.ingot"), status=1).stdout
    assert [name for name, verdict in verdicts(report).items() if verdict == "OFF"] == ["logits"]
    assert re.search(rf"^logits +\S+ +\S+ +{len(test['tokens']) - 1} ", report, re.MULTILINE)


def test_a_device_fault_is_part_of_the_report(llama):
    report = verify(llama.path, status=1, env={"INGOT_SIM_FAIL_LAUNCH": 2}).stdout
    assert re.search(r"FAIL: .*719", report) and "gfx1100" in report


def test_an_artifact_without_a_self_test_says_how_to_get_one(store):
    plain = store.compile(store.gguf(TINY_LLAMA, "Q8_0"))
    assert "--self-test" in ingot_error("verify", plain.path, "--device", "sim")
