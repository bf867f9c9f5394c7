// Lists the GPUs of a HIP library.
#include "runtime/driver/GpuFiles.h"
#include "runtime/driver/HipDevice.h"

#include <cstring>

namespace ingot::driver {
namespace {

std::string fieldText(const std::array<char, 256> &field) {
  return {field.data(), strnlen(field.data(), field.size())};
}

Result<DeviceInfo> readDevice(const hip::Api &api, int ordinal) {
  hip::Properties properties = {};
  INGOT_TRY(api.check(api.hipGetDevicePropertiesR0600(&properties, ordinal),
                      fmt::format("reading the properties of device {}", ordinal)));
  // A full name has feature suffixes, as in gfx90a:sramecc+:xnack-.
  std::string fullTarget = fieldText(properties.gcnArchName);
  DeviceInfo info = {
      .index = ordinal,
      .vendor = Vendor::Amd,
      .name = fieldText(properties.name),
      .processor = fullTarget.substr(0, fullTarget.find(':')),
      .memoryBytes = properties.totalGlobalMem,
      .integrated = properties.integrated != 0,
      .simulated = api.simulated(),
      .computeUnits = properties.multiProcessorCount,
  };
  // From gfx10 on, HIP counts workgroup processors, which are pairs of compute units.
  if (info.processor.size() >= std::strlen("gfx1000"))
    info.computeUnits *= 2;
  if (info.simulated)
    return info;

  if (properties.clockRate > 0)
    info.clockHertz = properties.clockRate * 1e3;
  // HIP reports the memory controller's clock. Only HBM2 moves two bits a pin in each of its
  // cycles; GDDR6 and HBM3 move more, by a factor that HIP does not give.
  bool hasHbm2 = info.processor == "gfx908" || info.processor == "gfx90a";
  if (hasHbm2 && properties.memoryClockRate > 0 && properties.memoryBusWidth > 0)
    info.memoryBytesPerSecond =
        doubleDataRateBandwidth(properties.memoryClockRate, properties.memoryBusWidth);
  return info;
}

Result<std::string> describeLibrary(const hip::Api &api) {
  int version = 0;
  INGOT_TRY(api.check(api.hipRuntimeGetVersion(&version), "reading HIP's version"));
  int major = version / 10'000'000;
  int minor = version / 100'000 % 100;
  std::string text = fmt::format("{} (HIP {}.{})", api.libraryName, major, minor);
  if (major != 6 && major != 7)
    text += "\n  warning: ingot supports HIP 6 and 7";
  std::vector names(visibilityVariables.begin(), visibilityVariables.end());
  names.push_back("HSA_OVERRIDE_GFX_VERSION");
  for (const char *name : names) {
    if (auto value = environmentValue(name))
      text += fmt::format("\n  {}={} is set", name, *value);
  }
  return text;
}

} // namespace

Result<Driver> hip::makeDriver(const Api &api) {
  Driver driver;
  INGOT_ASSIGN(driver.description, describeLibrary(api));
  hip::Code started = api.hipInit(0);
  if (started == hip::errorNoDevice)
    return driver;
  INGOT_TRY(api.check(started, "starting " + api.libraryName));

  int count = 0;
  if (hip::Code counted = api.hipGetDeviceCount(&count); counted != hip::errorNoDevice)
    INGOT_TRY(api.check(counted, "counting devices"));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    INGOT_ASSIGN(DeviceInfo info, readDevice(api, ordinal));
    driver.devices.push_back(std::move(info));
  }
  driver.open = [api](int ordinal, const DeviceInfo &info) {
    return hip::openDevice(api, ordinal, info);
  };
  return driver;
}

Result<Driver> loadHipDriver() {
  INGOT_ASSIGN(hip::Api api, hip::loadApi());
  if (api.simulated())
    INGOT_TRY(api.check(api.ingotSimSelectDevices(nullptr), "starting the simulator"));
  Result<Driver> driver = hip::makeDriver(api);
  if (!driver)
    driver.error().message += explainGpuFiles();
  else if (driver->devices.empty())
    driver->description += explainGpuFiles();
  return driver;
}

} // namespace ingot::driver
