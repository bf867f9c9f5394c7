// `ingot-hiprtc TARGET`: builds the HIP source on stdin with hipRTC, to stdout. With `--library` it
// prints the file of the hipRTC that it would use.
//
// It is a process of its own because hipRTC brings its own LLVM, and crashes on a target that its
// ROCm does not know.
#include "runtime/driver/RocmLibraries.h"
#include "runtime/driver/SharedLibrary.h"
#include "support/OutputFile.h"

#include <array>
#include <dlfcn.h>
#include <iostream>
#include <sstream>

using namespace ingot;

namespace {

using Program = struct ProgramHandle *;

#define INGOT_HIPRTC_CALLS(CALL)                                                                   \
  CALL(hiprtcCreateProgram,                                                                        \
       int(Program *, const char *, const char *, int, const char **, const char **))              \
  CALL(hiprtcCompileProgram, int(Program, int, const char **))                                     \
  CALL(hiprtcGetProgramLogSize, int(Program, size_t *))                                            \
  CALL(hiprtcGetProgramLog, int(Program, char *))                                                  \
  CALL(hiprtcGetCodeSize, int(Program, size_t *))                                                  \
  CALL(hiprtcGetCode, int(Program, char *))

struct Api {
  INGOT_HIPRTC_CALLS(INGOT_DECLARE_CALL)
};

Result<Api> load() {
  Api api;
  auto resolveAll = [&](driver::SharedLibrary &library) { INGOT_HIPRTC_CALLS(INGOT_RESOLVE_CALL) };
  auto opened = driver::SharedLibrary::loadFirst(
      driver::rocmLibraryCandidates("libhiprtc", "INGOT_HIPRTC_LIBRARY"), resolveAll);
  if (!opened)
    return fail("cannot load hipRTC (INGOT_HIPRTC_LIBRARY names it):\n{}", opened.error().message);
  return api;
}

Result<std::string> fetch(Program program, int (*getSize)(Program, size_t *),
                          int (*get)(Program, char *)) {
  size_t size = 0;
  int status = getSize(program, &size);
  std::string bytes(size, '\0');
  if (status != 0 || (size > 0 && get(program, bytes.data()) != 0))
    return fail("hipRTC did not hand over its result");
  return bytes;
}

Status printLibrary() {
  INGOT_ASSIGN(Api api, load());
  Dl_info library = {};
  if (dladdr(reinterpret_cast<void *>(api.hiprtcGetCode), &library) == 0)
    return fail("cannot tell which file hipRTC is in");
  return writeFile("-", library.dli_fname);
}

Status build(std::string_view target) {
  INGOT_ASSIGN(Api api, load());
  std::ostringstream source;
  source << std::cin.rdbuf();
  Program program = nullptr;
  if (int status =
          api.hiprtcCreateProgram(&program, source.str().c_str(), "ingot.hip", 0, nullptr, nullptr))
    return fail("hiprtcCreateProgram failed with error {}", status);

  std::string architecture = fmt::format("--offload-arch={}", target);
  std::array options = {architecture.c_str(), "-std=c++20", "-O3", "-mcode-object-version=5",
                        "-fuse-cuid=none"};
  if (int status = api.hiprtcCompileProgram(program, options.size(), options.data())) {
    INGOT_ASSIGN(std::string log,
                 fetch(program, api.hiprtcGetProgramLogSize, api.hiprtcGetProgramLog));
    return fail("hiprtcCompileProgram failed with error {}\n{}", status, log.c_str());
  }
  INGOT_ASSIGN(std::string code, fetch(program, api.hiprtcGetCodeSize, api.hiprtcGetCode));
  return writeFile("-", code);
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: ingot-hiprtc TARGET < SOURCE > CODE\n";
    return 2;
  }
  Status status = argv[1] == std::string_view("--library") ? printLibrary() : build(argv[1]);
  if (!status)
    std::cerr << status.error().message << '\n';
  return status ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
