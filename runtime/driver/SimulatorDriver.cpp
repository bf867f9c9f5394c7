// Puts the simulator in the place of both vendors' drivers.
#include "runtime/driver/CudaDevice.h"
#include "runtime/driver/HipDevice.h"

namespace ingot::driver {

Result<Machine> findSimulatedMachine(const std::string &devices) {
  Result<hip::Api> hipApi = loadApiFrom<hip::Api>(simulatorCandidates());
  if (!hipApi)
    return fail("{}\nThe simulator comes with the package ingot-compiler", hipApi.error().message);
  if (!hipApi->simulated())
    return fail("{} is not ingot's simulator", hipApi->libraryName);
  INGOT_TRY(
      hipApi->check(hipApi->ingotSimSelectDevices(devices.empty() ? nullptr : devices.c_str()),
                    "starting the simulator"));
  INGOT_ASSIGN(cuda::Api cudaApi, loadApiFrom<cuda::Api>({&hipApi->libraryName, 1}));
  INGOT_ASSIGN(Driver amd, hip::makeDriver(*hipApi));
  INGOT_ASSIGN(Driver nvidia, cuda::makeDriver(cudaApi));
  Machine machine;
  if (!amd.devices.empty() || nvidia.devices.empty())
    machine.add("simulator", std::move(amd));
  if (!nvidia.devices.empty())
    machine.add("simulator", std::move(nvidia));
  return machine;
}

} // namespace ingot::driver
