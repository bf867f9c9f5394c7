"""Which GPU is opened, and what is said when there is none."""

import pytest

from harness import built_test_program, run, simulator_library

NO_LIBRARIES = {"INGOT_HIP_LIBRARY": "/absent/hip.so", "INGOT_CUDA_LIBRARY": "/absent/cuda.so"}


def probe(*arguments, status=0, **variables):
    program = built_test_program("device_probe")
    result = run(program, *arguments, status=status, env=NO_LIBRARIES | variables)
    return result.stderr if status else result.stdout.strip()


def on_machine(devices, *arguments, **options):
    """The simulator takes the place of ROCm, so that `auto` and indices see its GPUs."""
    library = simulator_library()
    return probe(*arguments, INGOT_HIP_LIBRARY=library, INGOT_SIM_DEVICES=devices, **options)


@pytest.mark.parametrize(
    "devices, targets, chosen",
    [
        ("gfx1103:integrated:memory=65536,gfx1201", ["gfx1201"], "1 sim:gfx1201 gfx1201"),
        ("gfx1201,gfx1103:integrated:memory=65536", ["gfx1201"], "0 sim:gfx1201 gfx1201"),
        ("gfx1151:memory=65536,gfx1100", ["gfx1151", "gfx1100"], "1 sim:gfx1100 gfx1100"),
        ("gfx1100,gfx1151", ["gfx1151"], "1 sim:gfx1151 gfx1151"),
        ("gfx1100,gfx942:memory=4096", ["gfx1100", "gfx942"], "1 sim:gfx942 gfx942"),
        ("gfx1100,gfx1100", ["gfx1100"], "0 sim:gfx1100 gfx1100"),
    ],
)
def test_auto(devices, targets, chosen):
    assert on_machine(devices, "auto", *targets) == chosen


@pytest.mark.parametrize("sramecc", "+-")
@pytest.mark.parametrize("xnack", "+-")
def test_feature_suffixes_are_no_part_of_the_name(sramecc, xnack):
    device = f"gfx90a:sramecc{sramecc}:xnack{xnack}"
    assert on_machine(device, "auto", "gfx90a") == "0 sim:gfx90a gfx90a"


@pytest.mark.parametrize("devices", ["gfx1103", "gfx1152", "gfx1010:memory=4096,gfx1102"])
def test_no_code_for_the_gpu(devices):
    message = on_machine(devices, "auto", "gfx1100", status=1)
    assert "compiled for gfx1100" in message
    assert f"--target {devices.split(',')[-1]} " in message
    assert "--device sim" in message


def test_a_target_that_the_compiler_lacks_is_not_recommended():
    message = on_machine("gfx90c:xnack-", "auto", "gfx90a", status=1)
    assert "ingot cannot compile for gfx90c" in message
    assert "--target" not in message
    assert "--device sim" in message


def test_index():
    machine = "gfx1100:memory=4096,gfx1100,gfx942"
    assert on_machine(machine, "1", "gfx1100") == "1 sim:gfx1100 gfx1100"
    assert "--target gfx942" in on_machine(machine, "2", "gfx1100", status=1)
    assert "--device 3: there is no such GPU" in on_machine(machine, "3", "gfx1100", status=1)
    assert "runs on one" in on_machine(machine, "0, 1", "gfx1100", status=1)


@pytest.mark.parametrize("request_text", ["", "auto", "0"])
def test_simulator_is_never_chosen_unasked(request_text):
    message = probe(request_text, "gfx1100", status=1, INGOT_SIM_DEVICES="gfx1100")
    assert "no GPU was found" in message
    assert "/absent/hip.so" in message
    assert "--device sim" in message


def test_simulator_requests():
    targets = ["sm_90", "gfx942", "gfx1100"]
    assert probe("SIM", *targets) == "0 sim:gfx942 gfx942"
    assert probe("Sim:GFX1100", *targets, INGOT_SIM_DEVICES="gfx942") == "0 sim:gfx1100 gfx1100"
    assert probe("sim", *targets, INGOT_SIM_DEVICES="gfx908,gfx1100") == "1 sim:gfx1100 gfx1100"
    assert probe("", *targets, INGOT_DEVICE="sim\r") == "0 sim:gfx942 gfx942"
    assert "--target gfx1201" in probe("sim:gfx1201", *targets, status=1)
    assert probe("sim", "sm_90") == probe("sim:SM_90", *targets) == "0 sim:sm_90 sm_90"
    assert probe("sim", "sm_90", INGOT_SIM_DEVICES="sm_90,gfx908") == "1 sim:sm_90 sm_90"
    assert "use --device sim:sm_90" in probe("sim:gfx942", "sm_90", status=1)
    assert "cannot compile for sm_80" in probe("sim:sm_80", "sm_90", status=1)
    assert "reports no GPU" in probe("sim", *targets, status=1, INGOT_SIM_DEVICES="none")
    assert "INGOT_SIM_MEMORY is 'x'" in probe("sim", *targets, status=1, INGOT_SIM_MEMORY="x")


@pytest.mark.parametrize("text", ["gpu", "-1", "0,", "1.5", "9" * 20, "sim:", "sim:h100"])
def test_malformed_request_names_its_source(text):
    assert f"--device is '{text}'" in probe(text, "gfx1100", status=2)
    assert f"INGOT_DEVICE is '{text}'" in probe("", "gfx1100", status=2, INGOT_DEVICE=text)


def test_the_simulator_in_the_place_of_both_drivers():
    cuda = {"INGOT_CUDA_LIBRARY": simulator_library()}
    assert on_machine("sm_90,gfx90a", **cuda).splitlines()[:2] == [
        "device 0: ingot simulator (gfx90a, 2.0 GiB), 104 compute units",
        "device 1: ingot simulator (sm_90, 2.0 GiB), 132 multiprocessors",
    ]
    assert on_machine("sm_90,gfx90a", "auto", "sm_90", **cuda) == "1 sim:sm_90 sm_90"


def test_listing():
    lines = on_machine("gfx1151:memory=512,gfx90a", HSA_OVERRIDE_GFX_VERSION="11.0.0").splitlines()
    assert lines[:2] == [
        "device 0: ingot simulator (gfx1151, 512 MiB, integrated), 40 compute units",
        "device 1: ingot simulator (gfx90a, 2.0 GiB), 104 compute units",
    ]
    assert "  HSA_OVERRIDE_GFX_VERSION=11.0.0 is set" in lines
