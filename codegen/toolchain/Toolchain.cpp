#include "codegen/toolchain/Toolchain.h"

#include "support/MappedFile.h"
#include "support/OutputFile.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <array>
#include <cstdlib>
#include <vector>

namespace fs = std::filesystem;

namespace ingot {
namespace {

using Command = std::vector<std::string>;

Result<std::string> readText(const fs::path &path) {
  INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
  return std::string(file.text());
}

/// Runs a compiler that reads stdin and writes the file named by its last argument. Source that has
/// no file name leaves no path in the result.
Result<std::string> compile(Command command, const Target &target, std::string_view source) {
  llvm::SmallString<128> temporary;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("ingot", temporary))
    return fail("cannot create a temporary folder: {}", error.message());
  fs::path folder = std::string(temporary);
  std::error_code leftBehind;
  llvm::scope_exit cleanUp([&] { fs::remove_all(folder, leftBehind); });

  std::string input = folder / "source", output = folder / "code", log = folder / "log";
  INGOT_TRY(writeFile(input, source));
  command.push_back(output);
  std::vector<llvm::StringRef> arguments(command.begin(), command.end());
  std::array<std::optional<llvm::StringRef>, 3> streams = {input, log, log};
  std::string cause;
  bool couldNotStart = false;
  int status = llvm::sys::ExecuteAndWait(command[0], arguments, std::nullopt, streams, 0, 0, &cause,
                                         &couldNotStart);
  if (couldNotStart)
    return fail("cannot run {}: {}", command[0], cause);
  if (status != 0)
    return fail("{} could not build the kernels for {}: {}\n{}", command[0], target.name,
                cause.empty() ? fmt::format("exit status {}", status) : cause,
                llvm::StringRef(readText(log).value_or("")).rtrim().str());
  return readText(output);
}

Command clangCommand(const Target &target, bool assembly) {
  const char *chosen = std::getenv("INGOT_CLANG");
  Command command = {chosen && *chosen ? chosen : INGOT_LLVM_TOOLS "/clang",
                     "-std=c++20",
                     "-O3",
                     "-fuse-cuid=none",
                     "--offload-device-only",
                     fmt::format("--offload-arch={}", target.name),
                     "-nogpuinc",
                     "-nogpulib"};
  bool isAmd = target.family.vendor == Vendor::Amd;
  if (isAmd)
    command.insert(command.end(),
                   {"-x", "hip", "--no-gpu-bundle-output", "-mcode-object-version=5"});
  else // An installed toolkit must not change the PTX version, which drivers from CUDA 12.1 on
       // read.
    command.insert(command.end(), {"-x", "cuda", "--cuda-path=/dev/null", "--cuda-feature=+ptx81"});
  command.insert(command.end(), {assembly || !isAmd ? "-S" : "-c", "-", "-o"});
  return command;
}

Command hipRtcCommand(const Target &target) {
  fs::path program = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
  return {program.replace_filename("ingot-hiprtc"), std::string(target.name)};
}

} // namespace

Status checkToolchain(Toolchain toolchain, const Target &target) {
  if (toolchain == Toolchain::HipRtc && target.family.vendor != Vendor::Amd)
    return fail("--toolchain hiprtc builds for AMD GPUs, not for {}; use clang", target.name);
  return {};
}

Result<std::string> buildCode(Toolchain toolchain, const Target &target, std::string_view source) {
  if (toolchain == Toolchain::Clang)
    return compile(clangCommand(target, /*assembly=*/false), target, source);
  return compile(hipRtcCommand(target), target, source).map_error([&](Error error) {
    error.message +=
        fmt::format("\n--toolchain clang builds for {} with no ROCm installed", target.name);
    return error;
  });
}

Result<std::string> buildAssembly(const Target &target, std::string_view source) {
  return compile(clangCommand(target, /*assembly=*/true), target, source);
}

} // namespace ingot
