// The HIP calls that the simulator exports. Handles are pointers, and enums 32-bit integers.
#pragma once

#include <cstddef>

#define INGOT_SIM_HIP_CALLS(CALL)                                                                  \
  CALL(hipInit, int(unsigned))                                                                     \
  CALL(hipRuntimeGetVersion, int(int *))                                                           \
  CALL(hipGetErrorName, const char *(int))                                                         \
  CALL(hipGetErrorString, const char *(int))                                                       \
  CALL(hipGetDeviceCount, int(int *))                                                              \
  CALL(hipSetDevice, int(int))                                                                     \
  CALL(hipGetDevice, int(int *))                                                                   \
  CALL(hipGetDevicePropertiesR0600, int(void *, int))                                              \
  CALL(hipDeviceGetAttribute, int(int *, int, int))                                                \
  CALL(hipDeviceSynchronize, int())                                                                \
  CALL(hipDeviceCanAccessPeer, int(int *, int, int))                                               \
  CALL(hipDeviceEnablePeerAccess, int(int, unsigned))                                              \
  CALL(hipMemGetInfo, int(std::size_t *, std::size_t *))                                           \
  CALL(hipMalloc, int(void **, std::size_t))                                                       \
  CALL(hipFree, int(void *))                                                                       \
  CALL(hipHostMalloc, int(void **, std::size_t, unsigned))                                         \
  CALL(hipHostFree, int(void *))                                                                   \
  CALL(hipMemcpy, int(void *, const void *, std::size_t, int))                                     \
  CALL(hipMemcpyAsync, int(void *, const void *, std::size_t, int, void *))                        \
  CALL(hipMemcpyPeerAsync, int(void *, int, const void *, int, std::size_t, void *))               \
  CALL(hipMemset, int(void *, int, std::size_t))                                                   \
  CALL(hipMemsetAsync, int(void *, int, std::size_t, void *))                                      \
  CALL(hipModuleLoadData, int(void **, const void *))                                              \
  CALL(hipModuleGetFunction, int(void **, void *, const char *))                                   \
  CALL(hipModuleUnload, int(void *))                                                               \
  CALL(hipModuleLaunchKernel, int(void *, unsigned, unsigned, unsigned, unsigned, unsigned,        \
                                  unsigned, unsigned, void *, void **, void **))                   \
  CALL(hipStreamCreate, int(void **))                                                              \
  CALL(hipStreamCreateWithFlags, int(void **, unsigned))                                           \
  CALL(hipStreamQuery, int(void *))                                                                \
  CALL(hipStreamSynchronize, int(void *))                                                          \
  CALL(hipStreamDestroy, int(void *))                                                              \
  CALL(hipStreamWaitEvent, int(void *, void *, unsigned))                                          \
  CALL(hipEventCreate, int(void **))                                                               \
  CALL(hipEventCreateWithFlags, int(void **, unsigned))                                            \
  CALL(hipEventRecord, int(void *, void *))                                                        \
  CALL(hipEventQuery, int(void *))                                                                 \
  CALL(hipEventSynchronize, int(void *))                                                           \
  CALL(hipEventElapsedTime, int(float *, void *, void *))                                          \
  CALL(hipEventDestroy, int(void *))                                                               \
  CALL(hipStreamBeginCapture, int(void *, int))                                                    \
  CALL(hipStreamEndCapture, int(void *, void **))                                                  \
  CALL(hipGraphInstantiate, int(void **, void *, void **, char *, std::size_t))                    \
  CALL(hipGraphLaunch, int(void *, void *))                                                        \
  CALL(hipGraphExecDestroy, int(void *))                                                           \
  CALL(hipGraphDestroy, int(void *))
