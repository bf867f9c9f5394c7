// Guards the way into the machine for CUDA's calls, and names their errors.
#include "simulator/cuda/Entry.h"

namespace ingot::sim::cuda {
namespace {

thread_local void *threadContext = nullptr;

constexpr std::pair<Code, const char *> cudaErrorNames[] = {
    {Code{0}, "CUDA_SUCCESS"},
    {Code::InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
    {Code::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
    {Code::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
    {Code::NoDevice, "CUDA_ERROR_NO_DEVICE"},
    {Code::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
    {Code::InvalidImage, "CUDA_ERROR_INVALID_IMAGE"},
    {Code::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
    {Code::NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
    {Code::InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
    {Code::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
    {Code::IllegalState, "CUDA_ERROR_ILLEGAL_STATE"},
    {Code::NotFound, "CUDA_ERROR_NOT_FOUND"},
    {Code::NotReady, "CUDA_ERROR_NOT_READY"},
    {Code::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
    {Code::ContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED"},
    {Code::LaunchFailure, "CUDA_ERROR_LAUNCH_FAILED"},
    {Code::StreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
    {Code::StreamCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
    {Code::StreamCaptureMerge, "CUDA_ERROR_STREAM_CAPTURE_MERGE"},
    {Code::StreamCaptureUnmatched, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED"},
    {Code::StreamCaptureUnjoined, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED"},
    {Code::StreamCaptureIsolation, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION"},
    {Code::StreamCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
    {Code::CapturedEvent, "CUDA_ERROR_CAPTURED_EVENT"},
    {Code::StreamCaptureWrongThread, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD"},
};

} // namespace

void setThreadContext(void *context) { threadContext = context; }

int enterStarted(const char *call, const Body &body) {
  return hip::enterUnstarted(call, [&](std::unique_ptr<Machine> &machine) -> Outcome {
    if (!machine || !machine->hasStartedCuda)
      return refuse(Code::NotInitialized, "cuInit has not succeeded");
    return body(*machine);
  });
}

int enterContext(const char *call, const Body &body) {
  return enterStarted(call, [&](Machine &machine) -> Outcome {
    const hip::Gpu &gpu = machine.gpus[machine.current()];
    if (threadContext != gpu.context)
      return refuse(Code::InvalidContext, "this thread has no current context");
    if (gpu.contextHolders == 0)
      return refuse(Code::ContextIsDestroyed, "this thread's context has been released");
    return body(machine);
  });
}

int forward(const char *call, const Body &check, const std::function<int()> &twin) {
  if (int code = enterContext(call, check))
    return code;
  int code = hip::callUnderName(call, twin);
  return code == static_cast<int>(Code::InvalidMemcpyDirection)
             ? static_cast<int>(Code::InvalidValue)
             : code;
}

int forward(const char *call, const std::function<int()> &twin) {
  return forward(call, [](Machine &) { return Outcome(); }, twin);
}

} // namespace ingot::sim::cuda

int cuGetErrorName(int code, const char **name) {
  using ingot::sim::hip::Code;
  if (!name)
    return static_cast<int>(Code::InvalidValue);
  *name = nullptr;
  for (auto [known, text] : ingot::sim::cuda::cudaErrorNames)
    if (static_cast<int>(known) == code)
      *name = text;
  return *name ? 0 : static_cast<int>(Code::InvalidValue);
}
