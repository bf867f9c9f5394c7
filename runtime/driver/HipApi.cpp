// Finds a HIP library and resolves the calls that the runtime makes.
#include "runtime/driver/HipApi.h"

#include "runtime/driver/RocmLibraries.h"

namespace ingot::driver::hip {

void Api::resolveVendorCalls(SharedLibrary &library) {
  Api &api = *this;
  INGOT_HIP_CALLS(INGOT_RESOLVE_CALL)
}

Status Api::check(Code code, std::string_view action) const {
  if (code == success)
    return {};
  return fail("{} failed with HIP error {} ({}){}", action, code, hipGetErrorName(code),
              lastReason());
}

Result<Api> loadApi() {
  Result<Api> api = loadApiFrom<Api>(rocmLibraryCandidates("libamdhip64", "INGOT_HIP_LIBRARY"));
  if (!api)
    api.error().message += "\n  expected the HIP library of ROCm 6 or later";
  return api;
}

} // namespace ingot::driver::hip
