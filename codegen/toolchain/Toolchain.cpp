#include "codegen/toolchain/Toolchain.h"

#include "codegen/toolchain/Filter.h"
#include "support/FileState.h"
#include "support/Places.h"

#include <fmt/format.h>

namespace ingot {
namespace {

std::string taskFor(const Target &target) {
  return fmt::format("build the kernels for {}", target.name);
}

Command clangCommand(const Target &target) {
  Command command = {environmentValue("INGOT_CLANG").value_or(INGOT_LLVM_TOOLS "/clang"),
                     "-std=c++20",
                     "-O3",
                     "-fuse-cuid=none",
                     "-fno-crash-diagnostics",
                     "--offload-device-only",
                     fmt::format("--offload-arch={}", target.name),
                     "-nogpuinc",
                     "-nogpulib"};
  if (target.family.vendor == Vendor::Amd)
    command.insert(command.end(),
                   {"-x", "hip", "--no-gpu-bundle-output", "-mcode-object-version=5"});
  else // An installed toolkit must not change the PTX version, which drivers from CUDA 12.1 on
       // read.
    command.insert(command.end(), {"-x", "cuda", "--cuda-path=/dev/null", "--cuda-feature=+ptx81"});
  command.insert(command.end(), {"-S", "-", "-o", "-"});
  return command;
}

std::string hipRtcProgram() { return ownFile().replace_filename("ingot-hiprtc"); }

/// Each takes the output of the one before.
std::vector<Command> commandsFor(Toolchain toolchain, const Target &target) {
  if (toolchain == Toolchain::HipRtc)
    return {{hipRtcProgram(), std::string(target.name)}};
  Command clang = clangCommand(target);
  if (target.family.vendor != Vendor::Amd)
    return {clang};
  // With -c, clang would link the object itself, through a temporary file.
  clang.insert(clang.end(), {"-Xclang", "-emit-obj"});
  std::string linker = INGOT_LLVM_TOOLS "/ld.lld";
  return {clang, {linker, "--no-undefined", "-shared", "/proc/self/fd/0", "-o", "-"}};
}

} // namespace

Status checkToolchain(Toolchain toolchain, const Target &target) {
  if (toolchain == Toolchain::HipRtc && target.family.vendor != Vendor::Amd)
    return fail("--toolchain hiprtc builds for AMD GPUs, not for {}; use clang", target.name);
  return {};
}

Result<std::string> identifyToolchain(Toolchain toolchain, const Target &target) {
  std::string identity;
  for (const Command &command : commandsFor(toolchain, target))
    identity += fmt::format("{}{}\n", stampOf(command[0]), fmt::join(command, " "));
  if (toolchain == Toolchain::Clang)
    return identity;
  INGOT_ASSIGN(std::string library, runFilter({hipRtcProgram(), "--library"}, "", "find hipRTC"));
  return identity + stampOf(library);
}

Result<std::string> buildCode(Toolchain toolchain, const Target &target, std::string_view source) {
  Result<std::string> code = std::string(source);
  for (const Command &command : commandsFor(toolchain, target))
    if (code)
      code = runFilter(command, *code, taskFor(target));
  if (!code && toolchain == Toolchain::HipRtc)
    code.error().message +=
        fmt::format("\n--toolchain clang builds for {} with no ROCm installed", target.name);
  return code;
}

Result<std::string> buildAssembly(const Target &target, std::string_view source) {
  return runFilter(clangCommand(target), source, taskFor(target));
}

} // namespace ingot
