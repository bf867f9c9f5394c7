// Finds NVIDIA's driver library and resolves the calls that the runtime makes.
#include "runtime/driver/CudaApi.h"

namespace ingot::driver::cuda {

Status Api::check(Code code, std::string_view action) const {
  if (code == success)
    return {};
  const char *name = nullptr;
  if (cuGetErrorName(code, &name) != success || !name)
    return fail("{} failed with CUDA error {}", action, code);
  return fail("{} failed with CUDA error {} ({})", action, code, name);
}

Result<Api> loadApi() {
  // The unversioned libcuda.so is often the toolkit's stub, which only serves linking.
  std::string candidate = environmentValue("INGOT_CUDA_LIBRARY").value_or("libcuda.so.1");
  INGOT_ASSIGN(SharedLibrary library, SharedLibrary::loadFirst({&candidate, 1}));
  Api api;
  api.libraryName = library.name();
  INGOT_CUDA_CALLS(INGOT_RESOLVE_CALL)
  if (Status resolved = library.checkResolved(); !resolved)
    return fail("{}; expected NVIDIA's driver for CUDA 12 or later", resolved.error().message);
  return api;
}

} // namespace ingot::driver::cuda
