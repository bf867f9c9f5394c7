// device_probe [REQUEST TARGET...]: lists the GPUs, or prints the one that a request opens.
#include "runtime/driver/DeviceChoice.h"

#include <cstdio>

using namespace ingot::driver;

int main(int argc, char **argv) {
  if (argc == 1) {
    std::fputs(describe(surveyDevices()).c_str(), stdout);
    return 0;
  }
  auto request = parseDeviceRequest(argv[1]);
  if (!request) {
    std::fputs(request.error().message.c_str(), stderr);
    return 2;
  }
  std::vector<std::string> targets(argv + 2, argv + argc);
  auto opened = openDevice(*request, targets);
  if (!opened) {
    std::fputs(opened.error().message.c_str(), stderr);
    return 1;
  }
  const DeviceInfo &info = opened->device->info();
  std::printf("%d %s %s\n", info.index, info.label().c_str(), targets[opened->target].c_str());
  return 0;
}
