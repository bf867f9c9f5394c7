"""Which of a vendor's libraries is loaded, and into which process."""

import pytest
from test_device_choice import probe

from harness import ingot, llvm_tool, need_peer, program, run, simulator_library
from harness.artifact import Artifact
from harness.models import TINY_LLAMA

CRASH = "__attribute__((constructor)) void start(void) { __builtin_trap(); }"
HIPRTC = ["CreateProgram", "CompileProgram", "GetProgramLogSize", "GetProgramLog", "GetCodeSize"]


def build_library(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    run(llvm_tool("clang"), "-shared", "-fPIC", "-x", "c", "-", "-o", path, stdin=source)
    return path


def defining(*names):
    return "".join(f"int {name}(void) {{ return 0; }}\n" for name in names)


def place_simulator(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(simulator_library())
    return path


def skip_if_installed():
    if "AMD: no library" not in probe(INGOT_HIP_LIBRARY=None):
        pytest.skip("this machine's own ROCm comes first")


def test_real_library_resolves_and_reports_no_gpu():
    library = need_peer("lib/libamdhip64.so.6")
    # The first bad entry ends HIP's list, so a machine that has a GPU shows none either.
    variables = {"ROCM_PATH": library.parents[1], "HIP_VISIBLE_DEVICES": "-1"}
    # The library needs a newer libstdc++ than Debian's, and must find its own without help.
    listing = ingot("devices", env=variables | {"LD_LIBRARY_PATH": None}).stdout
    assert f"AMD: {library} (HIP 6.3) reports no GPU" in listing


def test_search_prefers_the_newest_supported_version(tmp_path):
    (tmp_path / "lib").mkdir()
    for suffix in (".so", ".so.8", ".so.6", ".so.7"):
        link = tmp_path / "lib" / f"libamdhip64{suffix}"
        link.symlink_to(simulator_library())
        assert f"AMD: {link} (" in probe(INGOT_HIP_LIBRARY=None, ROCM_PATH=tmp_path)


def test_every_attempt_is_reported(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so.6").write_text("not a library")
    listing = probe(INGOT_HIP_LIBRARY=None, ROCM_PATH=tmp_path)
    if "AMD: no library" not in listing:
        pytest.skip("this machine has ROCm, so the search does not fail")
    assert f"  {tmp_path}/lib/libamdhip64.so.7: cannot open" in listing
    assert f"  {tmp_path}/lib/libamdhip64.so.6: file too short" in listing
    assert "  libamdhip64.so.7: cannot open" in listing


def test_library_of_another_kind():
    listing = probe(INGOT_HIP_LIBRARY="libm.so.6", INGOT_CUDA_LIBRARY="libm.so.6")
    assert "  libm.so.6 lacks hipInit, " in listing
    assert "  libm.so.6 lacks cuInit, " in listing


def test_a_hip_that_lacks_symbols_is_passed_over(tmp_path):
    build_library(tmp_path / "old/lib/libamdhip64.so", defining("hipInit"))
    place_simulator(tmp_path / "new/libamdhip64.so.7")
    places = {"ROCM_PATH": tmp_path / "old", "LD_LIBRARY_PATH": tmp_path / "new"}
    assert "device 0: ingot simulator" in probe(INGOT_HIP_LIBRARY=None, **places)


def test_a_hiprtc_that_lacks_symbols_is_passed_over(tmp_path):
    calls = [f"hiprtc{name}" for name in HIPRTC]
    build_library(tmp_path / "lib/libhiprtc.so.7", defining(*calls))
    whole = build_library(tmp_path / "lib/libhiprtc.so.6", defining(*calls, "hiprtcGetCode"))
    env = {"ROCM_PATH": tmp_path, "INGOT_HIPRTC_LIBRARY": None}
    assert run(program("ingot-hiprtc"), "--library", env=env).stdout == str(whole)


@pytest.mark.parametrize(
    ("variable", "prefix"), [("VIRTUAL_ENV", ""), ("CONDA_PREFIX", ""), ("HOME", ".local")]
)
def test_pips_rocm_is_found_without_loading_an_unversioned_hip(tmp_path, variable, prefix):
    skip_if_installed()
    build_library(tmp_path / "debian/libamdhip64.so", CRASH)
    root = tmp_path / "my [env]"
    packages = root / prefix / "lib/python3.12/site-packages"
    hip = place_simulator(packages / "_rocm_sdk_core/lib/libamdhip64.so.7")
    places = {"LD_LIBRARY_PATH": tmp_path / "debian", variable: root}
    assert f"AMD: {hip} (" in probe(INGOT_HIP_LIBRARY=None, **places)


@pytest.mark.parametrize("package", ["_rocm_sdk_libraries", "_rocm_sdk_libraries_gfx94X_dcgpu"])
def test_rccl_is_first_looked_for_with_its_hip(tmp_path, package):
    (tmp_path / package / "lib").mkdir(parents=True)
    names = probe("--rccl", tmp_path / "_rocm_sdk_core/lib/libamdhip64.so.7", ROCM_PATH="/other")
    folders = [tmp_path / "_rocm_sdk_core", tmp_path / package, "/other"]
    assert names.splitlines()[:3] == [f"{folder}/lib/librccl.so.1" for folder in folders]


def test_rocm_never_shares_a_process_with_the_compilers_llvm(store, tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        __attribute__((constructor)) void start(void) {
          if (dlsym(RTLD_DEFAULT, "LLVMContextCreate"))
            __builtin_trap();
          puts("gfx942 is noise from the driver");
          fflush(stdout);
        }
    """
    build_library(tmp_path / "lib/libamdhip64.so.7", source)
    place_simulator(tmp_path / "lib/libamdhip64.so.6")
    env = {"ROCM_PATH": tmp_path, "INGOT_SIM_DEVICES": "gfx1010,gfx1100"}
    env["INGOT_CUDA_LIBRARY"] = tmp_path / "absent.so"
    ingot("compile", store.gguf(TINY_LLAMA, "Q8_0"), "-o", tmp_path / "m.ingot", env=env)
    assert Artifact(tmp_path / "m.ingot").inspect()["targets"] == ["gfx1100"]


def test_a_driver_that_crashes_is_a_compile_error(store, tmp_path):
    env = {"INGOT_HIP_LIBRARY": build_library(tmp_path / "hip.so", CRASH)}
    model = store.gguf(TINY_LLAMA, "Q8_0")
    message = ingot("compile", model, "-o", tmp_path / "m.ingot", env=env, status=1).stderr
    assert "could not list this machine's GPUs" in message
    assert "--target gfx1100" in message
