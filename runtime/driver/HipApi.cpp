// Finds a HIP library and resolves the calls that the runtime makes.
#include "runtime/driver/HipApi.h"

#include <cstring>
#include <filesystem>
#include <glob.h>

#include <algorithm>

namespace ingot::driver::hip {
namespace {

/// The folders that match `pattern`, highest version first.
std::vector<std::string> versionedFolders(const char *pattern) {
  glob_t matches = {};
  std::vector<std::string> folders;
  if (glob(pattern, GLOB_ONLYDIR, nullptr, &matches) == 0)
    folders.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  std::sort(folders.begin(), folders.end(), [](const std::string &left, const std::string &right) {
    return strverscmp(left.c_str(), right.c_str()) > 0;
  });
  return folders;
}

std::vector<std::string> libraryCandidates() {
  // Another library in place of the one that was asked for would hide the mistake.
  if (auto named = environmentValue("INGOT_HIP_LIBRARY"))
    return {*named};

  std::vector<std::string> candidates;
  auto addFolder = [&](const std::filesystem::path &folder) {
    for (const char *suffix : {".so.7", ".so.6", ".so.8", ".so"})
      candidates.push_back(folder / fmt::format("libamdhip64{}", suffix));
  };
  if (auto root = environmentValue("ROCM_PATH"))
    addFolder(std::filesystem::path(*root) / "lib");
  addFolder("");
  // Installing ROCm does not tell the dynamic linker about it.
  for (const char *pattern : {"/opt/rocm/lib", "/opt/rocm/lib64", "/opt/rocm/core/lib",
                              "/opt/rocm/core-*/lib", "/opt/rocm-*/lib"}) {
    for (const std::string &folder : versionedFolders(pattern))
      addFolder(folder);
  }
  return candidates;
}

Result<Api> loadFrom(std::span<const std::string> candidates) {
  INGOT_ASSIGN(SharedLibrary library, SharedLibrary::loadFirst(candidates));
  Api api;
  api.libraryName = library.name();
  INGOT_HIP_CALLS(INGOT_RESOLVE_CALL)
  if (library.has("ingotSimLastFault")) {
    INGOT_SIMULATOR_CALLS(INGOT_RESOLVE_CALL)
  }
  if (Status resolved = library.checkResolved(); !resolved)
    return fail("{}; expected the HIP library of ROCm 6 or 7", resolved.error().message);
  if (api.simulated())
    api.ingotSimPrintFaults(0);
  return api;
}

} // namespace

Status Api::check(Code code, std::string_view action) const {
  if (code == success)
    return {};
  std::string detail = simulated() ? fmt::format(": {}", ingotSimLastFault()) : "";
  return fail("{} failed with HIP error {} ({}){}", action, code, hipGetErrorName(code), detail);
}

Result<Api> loadApi() { return loadFrom(libraryCandidates()); }

Result<Api> loadSimulatorApi() {
  std::error_code error;
  std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error)
    return fail("cannot find this program's folder: {}", error.message());
  // Programs are in bin, and the tests' in tests/bin.
  std::filesystem::path prefix = program.parent_path().parent_path();
  std::vector<std::string> candidates = {prefix / "lib/libingot_sim.so"};
  if (prefix.filename() == "tests")
    candidates.push_back(prefix.parent_path() / "lib/libingot_sim.so");
  INGOT_ASSIGN(Api api, loadFrom(candidates));
  if (!api.simulated())
    return fail("{} is not ingot's simulator", api.libraryName);
  return api;
}

} // namespace ingot::driver::hip
