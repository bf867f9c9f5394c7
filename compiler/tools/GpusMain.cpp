// `ingot-gpus`: prints the processors of this machine's GPUs on one line, separated by spaces, and
// then what `ingot devices` prints.
//
// It is a process of its own because ROCm brings its own LLVM, which must not meet the compiler's.
#include "runtime/driver/DeviceChoice.h"

#include <cstdio>
#include <unistd.h>

int main() try {
  // Whatever a driver prints goes to stderr.
  std::FILE *answer = fdopen(dup(STDOUT_FILENO), "w");
  if (!answer || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return 1;
  ingot::driver::DeviceSurvey survey = ingot::driver::surveyDevices();
  for (const ingot::driver::DeviceInfo &device : survey.devices)
    std::fprintf(answer, "%s ", device.processor.c_str());
  std::fprintf(answer, "\n%s", describe(survey).c_str());
  return std::fclose(answer) == 0 ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
