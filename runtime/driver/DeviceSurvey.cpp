// Gathers the GPUs of all vendors into one list.
#include "runtime/driver/DeviceChoice.h"
#include "runtime/driver/Driver.h"

#include <algorithm>

namespace ingot::driver {

void Machine::add(const char *title, Result<Driver> driver) {
  if (!driver) {
    notes.push_back(fmt::format("{}: {}", title, driver.error().message));
    return;
  }
  std::string note = fmt::format("{}: {}", title, driver->description);
  if (driver->devices.empty())
    note.insert(std::min(note.find('\n'), note.size()), " reports no GPU");
  notes.push_back(std::move(note));
  for (DeviceInfo device : driver->devices) {
    device.index = static_cast<int>(devices.size());
    devices.push_back(std::move(device));
  }
  drivers.push_back(std::move(*driver));
}

Result<std::unique_ptr<Device>> Machine::open(int index) const {
  int ordinal = index;
  auto driver = drivers.begin();
  for (; ordinal >= std::ssize(driver->devices); ++driver)
    ordinal -= static_cast<int>(driver->devices.size());
  return driver->open(ordinal, devices[index]);
}

Machine findRealMachine() {
  Machine machine;
  machine.add("AMD", loadHipDriver());
  machine.add("NVIDIA", loadCudaDriver());
  return machine;
}

DeviceSurvey surveyDevices() {
  Machine machine = findRealMachine();
  return {std::move(machine.devices), std::move(machine.notes)};
}

std::string describe(const DeviceInfo &device) {
  constexpr double mebibyte = 1 << 20;
  double mebibytes = static_cast<double>(device.memoryBytes) / mebibyte;
  std::string memory = mebibytes < 1024 ? fmt::format("{:.0f} MiB", mebibytes)
                                        : fmt::format("{:.1f} GiB", mebibytes / 1024);
  return fmt::format("device {}: {} ({}, {}{})", device.index, device.name, device.processor,
                     memory, device.integrated ? ", integrated" : "");
}

std::string describe(const DeviceSurvey &survey) {
  std::string text;
  for (const DeviceInfo &device : survey.devices) {
    const char *units = device.vendor == Vendor::Amd ? "compute units" : "multiprocessors";
    text += fmt::format("{}, {} {}", describe(device), device.computeUnits, units);
    if (device.memoryBytesPerSecond)
      text += fmt::format(", {:.0f} GB/s", *device.memoryBytesPerSecond / 1e9);
    text += '\n';
  }
  if (survey.devices.empty())
    text += "no GPU was found; --device sim runs on the simulator\n";
  for (const std::string &note : survey.notes)
    text += note + '\n';
  return text;
}

} // namespace ingot::driver
