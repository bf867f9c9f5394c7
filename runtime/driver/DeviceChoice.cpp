// Picks the GPUs that run an artifact, or explains why none do.
#include "runtime/driver/DeviceChoice.h"

#include "codegen/targets/Target.h"
#include "runtime/driver/Driver.h"
#include "runtime/driver/SharedLibrary.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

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

const std::string &targetToSimulate(Targets targets) {
  const std::string *target = firstAmdTarget(targets);
  return target ? *target : targets.front();
}

Result<Machine> startSimulator(const DeviceRequest &request, Targets targets, std::size_t count) {
  std::string devices = request.simulatedProcessor;
  if (devices.empty() && !environmentValue("INGOT_SIM_DEVICES") && !targets.empty())
    devices = targetToSimulate(targets);
  if (!devices.empty() && devices.find(',') == std::string::npos)
    devices = fmt::format("{}", fmt::join(std::vector(count, devices), ","));
  Result<Machine> machine = findSimulatedMachine(devices);
  if (!machine)
    return fail("--device sim: {}", machine.error().message);
  return machine;
}

std::string listOf(std::span<const DeviceInfo> devices) {
  std::string text;
  for (const DeviceInfo &device : devices)
    text += "\n  " + describe(device);
  return text;
}

/// An integrated GPU's memory is the host's, however large it looks, so discrete ones come first.
bool isBetter(const DeviceInfo &left, const DeviceInfo &right) {
  if (left.integrated != right.integrated)
    return right.integrated;
  if (left.memoryBytes != right.memoryBytes)
    return left.memoryBytes > right.memoryBytes;
  return left.index < right.index;
}

/// Those that the request names, in its order, or else all, best first.
Result<std::vector<DeviceInfo>> allowedDevices(const DeviceRequest &request,
                                               const Machine &machine) {
  std::vector<DeviceInfo> devices;
  if (request.indices.empty() || machine.devices.empty()) {
    devices = machine.devices;
    std::ranges::sort(devices, isBetter);
    return devices;
  }
  for (int index : request.indices) {
    if (index >= std::ssize(machine.devices))
      return fail("--device {}: there is no such GPU; found{}", index, listOf(machine.devices));
    if (std::ranges::count(request.indices, index) > 1)
      return fail("--device {} names GPU {} twice", fmt::join(request.indices, ","), index);
    devices.push_back(machine.devices[index]);
  }
  return devices;
}

bool hasTarget(const DeviceInfo &device) { return findTarget(device.processor).has_value(); }

/// `candidates` are the devices that the request allows, best first.
std::string explainNoMatch(const Machine &machine, std::span<const DeviceInfo> candidates,
                           Targets targets) {
  std::string message =
      fmt::format("the artifact was compiled for {}, but ", fmt::join(targets, ", "));
  if (candidates.empty())
    message += "no GPU was found";
  else
    message += candidates.size() == 1 ? "the GPU is" : "the GPUs are";
  message += listOf(candidates);
  for (const std::string &note : machine.notes) {
    // Why a vendor's library is missing matters only if the artifact could have used it.
    bool relevant = note.starts_with("NVIDIA")
                        ? std::any_of(targets.begin(), targets.end(),
                                      [](const auto &name) { return name.starts_with("sm_"); })
                        : firstAmdTarget(targets) != nullptr;
    if (relevant)
      message += "\n" + note;
  }

  if (auto best = std::ranges::find_if(candidates, hasTarget); best != candidates.end())
    message += fmt::format(
        "\nTo run there, recompile: ingot compile MODEL --target {} -o OUT.ingot", best->processor);
  else if (!candidates.empty())
    message += fmt::format("\ningot cannot compile for {}", candidates.front().processor);
  if (!targets.empty()) {
    bool onSimulator = !candidates.empty() && candidates.front().simulated;
    message += fmt::format("\nTo run this artifact on the simulator, slowly, use --device sim{}",
                           onSimulator ? ":" + targetToSimulate(targets) : "");
  }
  return message;
}

std::string explainTooFew(std::span<const DeviceInfo> candidates, std::size_t usable,
                          Targets targets, std::size_t count) {
  std::string message = fmt::format(
      "the artifact needs {} GPUs of {}, but only {} {} there; found{}", count,
      fmt::join(targets, " or "), usable, usable == 1 ? "is" : "are", listOf(candidates));
  if (std::cmp_less(std::ranges::count_if(candidates, hasTarget), count))
    return message + "\nRecompile with a smaller --tensor-parallel or --layer-split";
  std::set<std::string> processors;
  for (const DeviceInfo &device : candidates)
    if (hasTarget(device))
      processors.insert(device.processor);
  return message +
         fmt::format("\nTo run on these, recompile with --target {}", fmt::join(processors, ","));
}

/// A machine, and those of its GPUs that may run the artifact.
struct Choice {
  static Result<Choice> find(const DeviceRequest &request, Targets targets, std::size_t count) {
    Choice choice{.targets = targets};
    INGOT_ASSIGN(choice.machine,
                 request.simulator ? startSimulator(request, targets, count) : findRealMachine());
    INGOT_ASSIGN(choice.candidates, allowedDevices(request, choice.machine));
    for (const DeviceInfo &device : choice.candidates)
      if (std::ranges::count(targets, device.processor) > 0)
        choice.usable.push_back(device);
    if (choice.usable.empty())
      return fail("{}", explainNoMatch(choice.machine, choice.candidates, targets));
    return choice;
  }

  Status require(std::size_t count) const {
    return usable.size() >= count
               ? Status()
               : fail("{}", explainTooFew(candidates, usable.size(), targets, count));
  }

  Result<OpenedDevice> open(std::size_t position) const {
    const DeviceInfo &info = usable[position];
    Result<std::unique_ptr<Device>> device = machine.open(info.index);
    if (!device)
      return fail("cannot open {}: {}", describe(info), device.error().message);
    std::size_t target = std::ranges::find(targets, info.processor) - targets.begin();
    return OpenedDevice{std::move(*device), target};
  }

  Targets targets;
  Machine machine;
  std::vector<DeviceInfo> candidates;
  std::vector<DeviceInfo> usable;
};

} // namespace

Result<std::vector<OpenedDevice>> openDevices(const DeviceRequest &request, Targets targets,
                                              std::size_t count) {
  if (std::size_t named = request.indices.size(); named != 0 && named != count)
    return fail("--device {} names {} GPU{}, but the artifact runs on {}",
                fmt::join(request.indices, ","), named, named == 1 ? "" : "s",
                count == 1 ? "one" : std::to_string(count));
  INGOT_ASSIGN(Choice choice, Choice::find(request, targets, count));
  INGOT_TRY(choice.require(count));
  // Which of the best GPUs takes which share follows their numbers, so that users can foresee it.
  choice.usable.resize(count);
  if (request.indices.empty())
    std::ranges::sort(choice.usable, {}, &DeviceInfo::index);
  std::vector<OpenedDevice> devices(count);
  for (std::size_t rank = 0; rank < count; ++rank) {
    INGOT_ASSIGN(devices[rank], choice.open(rank));
  }
  return devices;
}

Result<OpenedDevice> openDevice(const DeviceRequest &request, Targets targets) {
  INGOT_ASSIGN(auto devices, openDevices(request, targets, 1));
  return std::move(devices.front());
}

Result<OpenedDevice> openNthDevice(const DeviceRequest &request, Targets targets,
                                   std::size_t position) {
  INGOT_ASSIGN(Choice choice, Choice::find(request, targets, position + 1));
  bool isOwn =
      !request.indices.empty() || std::ranges::any_of(visibilityVariables, [](const char *name) {
        return environmentValue(name).has_value();
      });
  if (choice.candidates.size() == 1 && isOwn)
    return choice.open(0);
  if (position >= choice.usable.size())
    return fail("each process needs a GPU of its own, but this machine runs at least {} and has "
                "only {} of {}; found{}",
                position + 1, choice.usable.size(), fmt::join(targets, " or "),
                listOf(choice.candidates));
  return choice.open(position);
}

} // namespace ingot::driver
