// Lists the GPUs of NVIDIA's driver.
#include "runtime/driver/CudaDevice.h"

namespace ingot::driver {
namespace {

Result<DeviceInfo> readDevice(const cuda::Api &api, int ordinal) {
  std::string action = fmt::format("reading the properties of device {}", ordinal);
  int device = 0;
  INGOT_TRY(api.check(api.cuDeviceGet(&device, ordinal), action));
  std::array<char, 256> name = {};
  INGOT_TRY(api.check(api.cuDeviceGetName(name.data(), name.size() - 1, device), action));
  std::size_t memoryBytes = 0;
  INGOT_TRY(api.check(api.cuDeviceTotalMem_v2(&memoryBytes, device), action));

  auto attribute = [&](int which) -> Result<int> {
    int value = 0;
    INGOT_TRY(api.check(api.cuDeviceGetAttribute(&value, which, device), action));
    return value;
  };
  INGOT_ASSIGN(int major, attribute(cuda::attributeCapabilityMajor));
  INGOT_ASSIGN(int minor, attribute(cuda::attributeCapabilityMinor));
  INGOT_ASSIGN(int integrated, attribute(cuda::attributeIntegrated));
  INGOT_ASSIGN(int multiprocessors, attribute(cuda::attributeMultiprocessorCount));
  DeviceInfo info = {
      .index = ordinal,
      .vendor = Vendor::Nvidia,
      .name = name.data(),
      .processor = fmt::format("sm_{}{}", major, minor),
      .memoryBytes = memoryBytes,
      .integrated = integrated != 0,
      .simulated = api.simulated(),
      .computeUnits = multiprocessors,
  };

  // A GPU that does not report its clocks can still run a model.
  if (int clockKilohertz = attribute(cuda::attributeClockRate).value_or(0); clockKilohertz > 0)
    info.clockHertz = clockKilohertz * 1e3;
  int memoryKilohertz = attribute(cuda::attributeMemoryClockRate).value_or(0);
  int busBits = attribute(cuda::attributeMemoryBusWidth).value_or(0);
  if (memoryKilohertz > 0 && busBits > 0)
    info.memoryBytesPerSecond = doubleDataRateBandwidth(memoryKilohertz, busBits);
  return info;
}

} // namespace

Result<Driver> cuda::makeDriver(const Api &api) {
  cuda::Code started = api.cuInit(0);
  if (started != cuda::errorNoDevice)
    INGOT_TRY(api.check(started, "starting " + api.libraryName));

  int version = 0;
  INGOT_TRY(api.check(api.cuDriverGetVersion(&version), "reading the driver's version"));
  Driver driver;
  driver.description =
      fmt::format("{} (CUDA {}.{})", api.libraryName, version / 1000, version % 1000 / 10);
  if (auto visible = environmentValue("CUDA_VISIBLE_DEVICES"))
    driver.description += fmt::format("\n  CUDA_VISIBLE_DEVICES={} is set", *visible);
  if (started == cuda::errorNoDevice)
    return driver;

  int count = 0;
  INGOT_TRY(api.check(api.cuDeviceGetCount(&count), "counting devices"));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    INGOT_ASSIGN(DeviceInfo info, readDevice(api, ordinal));
    driver.devices.push_back(std::move(info));
  }
  driver.open = [api](int ordinal, const DeviceInfo &info) {
    return cuda::openDevice(api, ordinal, info);
  };
  return driver;
}

Result<Driver> loadCudaDriver() {
  INGOT_ASSIGN(cuda::Api api, cuda::loadApi());
  if (api.simulated())
    INGOT_TRY(api.check(api.ingotSimSelectDevices(nullptr), "starting the simulator"));
  return cuda::makeDriver(api);
}

} // namespace ingot::driver
