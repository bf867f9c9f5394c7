// Finds a HIP library and resolves the calls that the runtime makes.
#include "runtime/driver/HipApi.h"

#include "runtime/driver/RocmLibraries.h"
#include "support/Places.h"

#include <filesystem>

namespace ingot::driver::hip {
namespace {

Result<Api> loadFrom(std::span<const std::string> candidates) {
  Api api;
  auto resolveAll = [&](SharedLibrary &library) {
    api = {};
    INGOT_HIP_CALLS(INGOT_RESOLVE_CALL)
    if (library.has("ingotSimLastFault")) {
      INGOT_SIMULATOR_CALLS(INGOT_RESOLVE_CALL)
    }
  };
  INGOT_ASSIGN(SharedLibrary library, SharedLibrary::loadFirst(candidates, resolveAll));
  api.libraryName = library.name();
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

Result<Api> loadApi() {
  Result<Api> api = loadFrom(rocmLibraryCandidates("libamdhip64", "INGOT_HIP_LIBRARY"));
  if (!api)
    api.error().message += "\n  expected the HIP library of ROCm 6 or later";
  return api;
}

Result<Api> loadSimulatorApi() {
  // Programs are in bin, libraries in lib, and the tests' programs in tests/bin.
  std::filesystem::path prefix = ownFile().parent_path().parent_path();
  std::vector<std::string> candidates = {prefix / "lib/libingot_sim.so"};
  if (prefix.filename() == "tests")
    candidates.push_back(prefix.parent_path() / "lib/libingot_sim.so");
  Result<Api> api = loadFrom(candidates);
  if (!api)
    return fail("{}\nThe simulator comes with the package ingot-compiler", api.error().message);
  if (!api->simulated())
    return fail("{} is not ingot's simulator", api->libraryName);
  return api;
}

} // namespace ingot::driver::hip
