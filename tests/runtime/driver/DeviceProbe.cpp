// device_probe [REQUEST TARGET...]: lists the GPUs, or prints the one that a request opens.
// device_probe --files FOLDER: says what an ordinary user is told if the folder is /dev.
// device_probe --rccl HIP_LIBRARY: lists where RCCL is looked for.
#include "runtime/driver/DeviceChoice.h"
#include "runtime/driver/GpuFiles.h"
#include "runtime/driver/RocmLibraries.h"

#include <cstdio>
#include <unistd.h>

using namespace ingot::driver;

int main(int argc, char **argv) {
  if (argc == 1) {
    std::fputs(describe(surveyDevices()).c_str(), stdout);
    return 0;
  }
  if (argc == 3 && argv[1] == std::string_view("--files")) {
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0 && seteuid(nobody) != 0)
      return 1;
    std::puts(explainGpuFiles(argv[2]).c_str());
    return 0;
  }
  if (argc == 3 && argv[1] == std::string_view("--rccl")) {
    for (const std::string &name : rcclCandidates(argv[2]))
      std::puts(name.c_str());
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
