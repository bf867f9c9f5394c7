// Finds NVIDIA's driver library and resolves the calls that the runtime makes.
#include "runtime/driver/CudaApi.h"

namespace ingot::driver::cuda {

Status Api::check(Code code, std::string_view action) const {
  if (code == success)
    return {};
  const char *name = nullptr;
  if (cuGetErrorName(code, &name) != success || !name)
    return fail("{} failed with CUDA error {}", action, code);
  return fail("{} failed with CUDA error {} ({}){}", action, code, name, lastReason());
}

static std::vector<std::string> libraryCandidates() {
  if (auto named = environmentValue("INGOT_CUDA_LIBRARY"))
    return {*named};
  // The unversioned libcuda.so is often the toolkit's stub, which only serves linking.
  std::vector<std::string> candidates = {"libcuda.so.1"};
  // An old copy on LD_LIBRARY_PATH would hide the driver's own.
  for (const char *folder : {"/usr/lib/wsl/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64"}) {
    std::error_code absent;
    if (std::string file = fmt::format("{}/libcuda.so.1", folder);
        std::filesystem::exists(file, absent))
      candidates.push_back(std::move(file));
  }
  return candidates;
}

void Api::resolveVendorCalls(SharedLibrary &library) {
  Api &api = *this;
  INGOT_CUDA_CALLS(INGOT_RESOLVE_CALL)
}

Result<Api> loadApi() {
  Result<Api> api = loadApiFrom<Api>(libraryCandidates());
  if (!api)
    api.error().message += "\n  expected NVIDIA's driver for CUDA 12 or later";
  return api;
}

} // namespace ingot::driver::cuda
