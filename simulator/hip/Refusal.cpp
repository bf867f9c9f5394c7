// Names HIP's error codes, and maps the executor's failures to them.
#include "simulator/hip/Refusal.h"

namespace ingot::sim::hip {
namespace {

Code codeFor(FailureKind kind) {
  switch (kind) {
  case FailureKind::InvalidImage:
    return Code::InvalidImage;
  case FailureKind::WrongProcessor:
    return Code::NoBinaryForGpu;
  case FailureKind::OutOfMemory:
    return Code::OutOfMemory;
  case FailureKind::InvalidValue:
    return Code::InvalidValue;
  case FailureKind::IllegalAddress:
    return Code::IllegalAddress;
  case FailureKind::KernelFault:
    break;
  }
  return Code::LaunchFailure;
}

} // namespace

tl::unexpected<Refusal> refuse(const Failure &failure) {
  return tl::unexpected(Refusal{codeFor(failure.kind), failure.message});
}

const char *errorName(int code) {
  switch (code) {
  case 0:
    return "hipSuccess";
#define INGOT_SIM_NAME(name, value)                                                                \
  case value:                                                                                      \
    return "hipError" #name;
    INGOT_SIM_HIP_ERRORS(INGOT_SIM_NAME)
#undef INGOT_SIM_NAME
  default:
    return "hipErrorUnknown";
  }
}

} // namespace ingot::sim::hip
