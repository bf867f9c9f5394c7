"""Our declarations of HIP and CUDA agree with the vendors' own headers and libraries."""

import ctypes
import importlib.util
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, built_test_program, llvm_tool, need_peer, run, simulator_library
from harness.cuda_client import Cuda

# Two signatures agree if a caller could not tell them apart. `void *` stands for any handle, and a
# 32-bit integer for an enum.
COMPARISON = """
#include <cstddef>
#include <type_traits>

template <class Ours, class Real> constexpr bool sameType() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Real>) {
    using OurTarget = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    using RealTarget = std::remove_cv_t<std::remove_pointer_t<Real>>;
    if constexpr (std::is_void_v<OurTarget>)
      return true;
    else
      return sameType<OurTarget, RealTarget>();
  } else if constexpr (std::is_enum_v<Real>) {
    return std::is_integral_v<Ours> && sizeof(Ours) == sizeof(Real);
  } else if constexpr (std::is_class_v<Ours> && std::is_class_v<Real>) {
    return sizeof(Ours) == sizeof(Real) && alignof(Ours) == alignof(Real);
  } else {
    return std::is_same_v<Ours, Real>;
  }
}

template <class Ours, class Real> struct Agree;
template <class OurResult, class... Ours, class RealResult, class... Real>
struct Agree<OurResult(Ours...), RealResult(Real...)> {
  static constexpr bool value =
      sameType<OurResult, RealResult>() && (sameType<Ours, Real>() && ...);
};

static_assert(!Agree<int(unsigned), int(std::size_t)>::value);
static_assert(!Agree<int(unsigned *), int(std::size_t *)>::value);
#define COMPARE(name, ...) static_assert(Agree<__VA_ARGS__, decltype(::name)>::value, #name);
"""

HIP_DECLARATIONS = """
#include <hip/hip_runtime_api.h>
#include "runtime/driver/HipApi.h"
#include "simulator/hip/Calls.h"
#include "simulator/hip/Refusal.h"
using namespace ingot::driver::hip;

INGOT_HIP_CALLS(COMPARE)
INGOT_SIM_HIP_CALLS(COMPARE)
#define COMPARE_CODE(name, value) static_assert(hipError##name == value, #name);
INGOT_SIM_HIP_ERRORS(COMPARE_CODE)

static_assert(success == hipSuccess && errorOutOfMemory == hipErrorOutOfMemory);
static_assert(errorNoDevice == hipErrorNoDevice && errorNotReady == hipErrorNotReady);
static_assert(copyHostToDevice == hipMemcpyHostToDevice);
static_assert(copyDeviceToHost == hipMemcpyDeviceToHost);
static_assert(copyDeviceToDevice == hipMemcpyDeviceToDevice);
static_assert(streamNonBlocking == hipStreamNonBlocking);
static_assert(captureThreadLocal == hipStreamCaptureModeThreadLocal);

#define FIELD(name) \\
  static_assert(offsetof(Properties, name) == offsetof(hipDeviceProp_tR0600, name)); \\
  static_assert(sizeof(Properties::name) == sizeof(hipDeviceProp_tR0600::name));
FIELD(name) FIELD(totalGlobalMem) FIELD(clockRate) FIELD(multiProcessorCount) FIELD(integrated)
FIELD(memoryClockRate) FIELD(memoryBusWidth) FIELD(gcnArchName)
"""

CUDA_DECLARATIONS = """
#include <cuda.h>
#include "runtime/driver/CudaApi.h"
using namespace ingot::driver::cuda;

INGOT_CUDA_CALLS(COMPARE)
static_assert(std::is_same_v<Address, CUdeviceptr>);
static_assert(success == CUDA_SUCCESS && errorOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(errorNoDevice == CUDA_ERROR_NO_DEVICE && errorNotReady == CUDA_ERROR_NOT_READY);
static_assert(attributeClockRate == CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
static_assert(attributeMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(attributeIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(attributeMemoryClockRate == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
static_assert(attributeMemoryBusWidth == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
static_assert(attributeCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(attributeCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(streamNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(captureThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(jitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(jitErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
"""

# A program that knows the simulator only through AMD's header.
HIP_CLIENT = """
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

#define SHOW(field, attribute) { \\
  int value = -1; \\
  hipDeviceGetAttribute(&value, hipDeviceAttribute##attribute, 0); \\
  printf(#attribute " %ld %d\\n", (long)guarded.properties.field, value); }

int main(void) {
  struct { hipDeviceProp_t properties; char after; } guarded;
  memset(&guarded, 0x55, sizeof guarded);
  if (hipGetDeviceProperties(&guarded.properties, 0) != hipSuccess)
    return 1;
  const char *last = &guarded.after - 1;
  printf("%s|%s|%zu|%d|%d\\n", guarded.properties.name, guarded.properties.gcnArchName,
         guarded.properties.totalGlobalMem, *last, guarded.after);
  SHOW(integrated, Integrated) SHOW(l2CacheSize, L2CacheSize) SHOW(warpSize, WarpSize)
  SHOW(maxThreadsDim[0], MaxBlockDimX) SHOW(maxThreadsDim[2], MaxBlockDimZ)
  SHOW(maxGridSize[0], MaxGridDimX) SHOW(maxGridSize[2], MaxGridDimZ)
  SHOW(maxThreadsPerBlock, MaxThreadsPerBlock) SHOW(multiProcessorCount, MultiprocessorCount)
  SHOW(pciBusID, PciBusId) SHOW(sharedMemPerBlock, MaxSharedMemoryPerBlock)
}
"""


def triton_headers(vendor):
    """Triton's wheel carries each vendor's own headers."""
    return Path(importlib.util.find_spec("triton").origin).parent / "backends" / vendor / "include"


def cuda_toolkit():
    nvcc = shutil.which("nvcc")
    default = Path(nvcc).resolve().parents[1] if nvcc else "/usr/local/cuda"
    return Path(os.environ.get("CUDA_HOME", default))


def cuda_headers():
    installed = cuda_toolkit() / "include"
    return installed if (installed / "cuda.h").exists() else triton_headers("nvidia")


def clang(source, language, headers, *flags):
    options = ["-D__HIP_PLATFORM_AMD__", "-I", ROOT, "-isystem", headers]
    return run(llvm_tool("clang"), "-x", language, "-", *options, *flags, stdin=source).stdout


def exported(library):
    listing = run(llvm_tool("llvm-nm"), "-D", "--defined-only", "-j", library).stdout
    return {name.split("@")[0] for name in listing.split()}


def cuda_calls():
    calls = re.findall(r"CALL\((cu\w+),", (ROOT / "runtime/driver/CudaApi.h").read_text())
    assert len(calls) > 30
    return calls


def test_hip_declarations():
    # The header's C++ overloads are templates, which would make `decltype` ambiguous.
    declarations = HIP_DECLARATIONS.replace(
        "#include <hip/hip_runtime_api.h>",
        "#define __HIP_DISABLE_CPP_FUNCTIONS__\n#include <hip/hip_runtime_api.h>",
    )
    clang(COMPARISON + declarations, "c++", triton_headers("amd"), "-std=c++20", "-fsyntax-only")


def test_cuda_declarations():
    clang(COMPARISON + CUDA_DECLARATIONS, "c++", cuda_headers(), "-std=c++20", "-fsyntax-only")


def test_the_simulators_cuda_calls_and_errors_are_the_headers():
    ours = (ROOT / "simulator/cuda/Calls.h").read_text()
    calls = re.findall(r"int (cu\w+)\(", ours)
    assert {name for name in exported(simulator_library()) if name.startswith("cu")} == set(calls)
    checks = [f"COMPARE({name}, decltype(ours::{name}))" for name in calls]
    cuda, name = Cuda(), ctypes.c_char_p()
    for code in range(1000):
        if cuda.library.cuGetErrorName(code, ctypes.byref(name)) == 0:
            checks.append(f"static_assert({name.value.decode()} == {code});")
    assert len(checks) > len(calls) + 20
    ours = ours.replace('extern "C"', "namespace ours").replace("#pragma once", "")
    source = "\n".join([COMPARISON, "#include <cuda.h>", ours, *checks])
    clang(source, "c++", cuda_headers(), "-std=c++20", "-fsyntax-only")


def test_cuda_names_are_the_versions_that_the_header_picks():
    # Drivers before CUDA 12.8 have only the bare cuEventElapsedTime.
    ours = [name for name in cuda_calls() if name != "cuEventElapsedTime"]
    bare = " ".join(re.sub(r"_v\d+$", "", name) for name in ours)
    expanded = clang(f"#include <cuda.h>\nNAMES {bare}\n", "c", cuda_headers(), "-E", "-P")
    assert expanded.split("NAMES")[-1].split() == ours


def test_cuda_stub_has_every_symbol():
    stubs = sorted(cuda_toolkit().glob("lib*/stubs/libcuda.so"))
    if not stubs:
        pytest.skip("needs the CUDA toolkit; CUDA_HOME names its folder")
    assert set(cuda_calls()) <= exported(stubs[0])
    listing = run(built_test_program("device_probe"), env={"INGOT_CUDA_LIBRARY": stubs[0]}).stdout
    # 34 is CUDA_ERROR_STUB_LIBRARY, from the first call after all symbols were resolved.
    assert f"NVIDIA: starting {stubs[0]} failed with CUDA error 34" in listing


def test_simulator_exports_only_what_the_real_library_has():
    not_hip = ("ingotSim", "nccl", "cu")
    ours = {name for name in exported(simulator_library()) if not name.startswith(not_hip)}
    assert "hipModuleLaunchKernel" in ours
    assert ours <= exported(need_peer("lib/libamdhip64.so"))
    assert not {name for name in ours if name.startswith("hiprtc")}
    assert "hipGetDeviceProperties" not in ours


def test_simulator_through_the_real_header(tmp_path):
    library, client = simulator_library(), tmp_path / "client"
    link = ["-x", "none", library, f"-Wl,-rpath,{library.parent}", "-o", client]
    clang(HIP_CLIENT, "c", triton_headers("amd"), *link)
    lines = run(client, env={"INGOT_SIM_DEVICES": "gfx950:integrated:memory=5000"}).stdout
    summary, *facts = lines.splitlines()
    assert summary == f"ingot simulator|gfx950:sramecc+:xnack-|{5000 << 20}|0|{0x55}"
    expected = {
        "Integrated": 1,
        "L2CacheSize": 4 << 20,
        "WarpSize": 64,
        "MaxBlockDimX": 1024,
        "MaxBlockDimZ": 1024,
        "MaxGridDimX": 2**31 - 1,
        "MaxGridDimZ": 65535,
        "MaxThreadsPerBlock": 1024,
        "MultiprocessorCount": 256,
        "PciBusId": 1,
        "MaxSharedMemoryPerBlock": 160 * 1024,
    }
    assert facts == [f"{name} {value} {value}" for name, value in expected.items()]
