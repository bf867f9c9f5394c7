// Picks the GPU that runs an artifact, or explains why none does.
#include "runtime/driver/DeviceChoice.h"

#include "runtime/driver/Driver.h"
#include "runtime/driver/SharedLibrary.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::driver {
namespace {

using Targets = std::span<const std::string>;

const std::string *firstAmdTarget(Targets targets) {
  for (const std::string &target : targets) {
    if (target.starts_with("gfx"))
      return &target;
  }
  return nullptr;
}

Result<Machine> startSimulator(const DeviceRequest &request, Targets targets) {
  std::string devices = request.simulatedProcessor;
  if (devices.empty() && !environmentValue("INGOT_SIM_DEVICES")) {
    const std::string *target = firstAmdTarget(targets);
    if (!target)
      return fail("the simulator runs only AMD targets, and the artifact was compiled for {}; "
                  "recompile with --target {},gfx1100",
                  fmt::join(targets, ", "), fmt::join(targets, ","));
    devices = *target;
  }
  Result<Driver> driver = loadSimulatorDriver(devices);
  if (!driver)
    return fail("--device sim: {}", driver.error().message);
  Machine machine;
  machine.add("simulator", std::move(driver));
  return machine;
}

Result<std::vector<DeviceInfo>> allowedDevices(const DeviceRequest &request,
                                               const Machine &machine) {
  if (request.indices.empty() || machine.devices.empty())
    return machine.devices;
  if (request.indices.size() > 1)
    return fail("--device {} names {} GPUs, but the artifact runs on one",
                fmt::join(request.indices, ","), request.indices.size());
  int index = request.indices.front();
  if (index >= std::ssize(machine.devices)) {
    std::string message = fmt::format("--device {}: there is no such GPU; found", index);
    for (const DeviceInfo &device : machine.devices)
      message += "\n  " + describe(device);
    return fail("{}", message);
  }
  return std::vector{machine.devices[index]};
}

/// An integrated GPU's memory is the host's, however large it looks, so discrete ones come first.
bool isBetter(const DeviceInfo &left, const DeviceInfo &right) {
  if (left.integrated != right.integrated)
    return right.integrated;
  if (left.memoryBytes != right.memoryBytes)
    return left.memoryBytes > right.memoryBytes;
  return left.index < right.index;
}

/// `candidates` are the devices that the request allows, best first.
std::string explainNoMatch(const Machine &machine, std::span<const DeviceInfo> candidates,
                           Targets targets) {
  std::string message =
      fmt::format("the artifact was compiled for {}, but ", fmt::join(targets, ", "));
  if (candidates.empty())
    message += "no GPU was found";
  else
    message += candidates.size() == 1 ? "the GPU is" : "the GPUs are";
  for (const DeviceInfo &device : candidates)
    message += "\n  " + describe(device);
  for (const std::string &note : machine.notes) {
    // Why a vendor's library is missing matters only if the artifact could have used it.
    bool relevant = note.starts_with("NVIDIA")
                        ? std::any_of(targets.begin(), targets.end(),
                                      [](const auto &name) { return name.starts_with("sm_"); })
                        : firstAmdTarget(targets) != nullptr;
    if (relevant)
      message += "\n" + note;
  }

  if (!candidates.empty())
    message +=
        fmt::format("\nTo run there, recompile: ingot compile MODEL --target {} -o OUT.ingot",
                    candidates.front().processor);
  if (const std::string *target = firstAmdTarget(targets)) {
    bool onSimulator = !candidates.empty() && candidates.front().simulated;
    message += fmt::format("\nTo run this artifact on the simulator, slowly, use --device sim{}",
                           onSimulator ? ":" + *target : "");
  } else {
    message += "\nThe simulator (--device sim) needs an artifact with an AMD target";
  }
  return message;
}

} // namespace

Result<OpenedDevice> openDevice(const DeviceRequest &request, Targets targets) {
  INGOT_ASSIGN(Machine machine,
               request.simulator ? startSimulator(request, targets) : findRealMachine());
  INGOT_ASSIGN(std::vector<DeviceInfo> candidates, allowedDevices(request, machine));
  std::sort(candidates.begin(), candidates.end(), isBetter);
  for (const DeviceInfo &candidate : candidates) {
    auto target = std::find(targets.begin(), targets.end(), candidate.processor);
    if (target == targets.end())
      continue;
    Result<std::unique_ptr<Device>> device = machine.open(candidate.index);
    if (!device)
      return fail("cannot open {}: {}", describe(candidate), device.error().message);
    return OpenedDevice{std::move(*device), static_cast<std::size_t>(target - targets.begin())};
  }
  return fail("{}", explainNoMatch(machine, candidates, targets));
}

} // namespace ingot::driver
