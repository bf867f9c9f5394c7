// Finds the machine's GPUs and opens those that `--device` asks for.
#pragma once

#include "runtime/driver/Device.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::driver {

/// A parsed `--device` value. With no field set it means `auto`.
struct DeviceRequest {
  std::vector<int> indices;
  bool simulator = false;
  /// What follows "sim:", in lower case: one target for all GPUs, or one for each.
  std::string simulatedProcessor;
};

/// Parses `auto`, an index list, `sim` or `sim:TARGET[,...]`, in any letter case. Empty text stands
/// for INGOT_DEVICE, or for `auto` where that is unset. A failure is wrong usage.
Result<DeviceRequest> parseDeviceRequest(std::string_view text);

struct OpenedDevice {
  std::unique_ptr<Device> device;
  /// The position in `targets` of the one that the device runs.
  std::size_t target = 0;
};

/// Opens a device that runs one of an artifact's `targets`. The error names what was found and what
/// the artifact holds, and says what to do about it.
Result<OpenedDevice> openDevice(const DeviceRequest &request, std::span<const std::string> targets);
/// The same for an artifact of several ranks, with one GPU for each, in their order.
Result<std::vector<OpenedDevice>>
openDevices(const DeviceRequest &request, std::span<const std::string> targets, std::size_t count);
/// The GPU of one of several processes on this machine. A process that is told to use just one, by
/// `--device` or by hiding the rest, takes that.
Result<OpenedDevice> openNthDevice(const DeviceRequest &request,
                                   std::span<const std::string> targets, std::size_t position);

/// The real GPUs of this machine; the simulator is among them only in a vendor library's place.
struct DeviceSurvey {
  std::vector<DeviceInfo> devices;
  /// For each vendor, the library that was loaded and its version, or why it offers no GPU. An
  /// entry may have several lines.
  std::vector<std::string> notes;
};

DeviceSurvey surveyDevices();

/// The text that `ingot devices` prints, ending in a newline.
std::string describe(const DeviceSurvey &survey);

} // namespace ingot::driver
