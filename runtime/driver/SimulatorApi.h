// The calls that the simulator's library has beside a vendor's.
#pragma once

#include "runtime/driver/Device.h"
#include "runtime/driver/SharedLibrary.h"
#include "simulator/hip/Extras.h"

#include <type_traits>

namespace ingot::driver {

#define INGOT_SIMULATOR_CALLS(CALL)                                                                \
  CALL(ingotSimSelectDevices, decltype(::ingotSimSelectDevices))                                   \
  CALL(ingotSimLastFault, decltype(::ingotSimLastFault))                                           \
  CALL(ingotSimPrintFaults, decltype(::ingotSimPrintFaults))                                       \
  CALL(ingotSimCountLaunches, decltype(::ingotSimCountLaunches))                                   \
  CALL(ingotSimSampleLaunches, decltype(::ingotSimSampleLaunches))                                 \
  CALL(ingotSimTakeCounters, decltype(::ingotSimTakeCounters))

struct SimulatorApi {
  /// Null in a vendor's own library.
  INGOT_SIMULATOR_CALLS(INGOT_DECLARE_CALL)

  std::string libraryName;

  bool simulated() const { return ingotSimLastFault != nullptr; }
  /// Does nothing unless the library is the simulator.
  void resolveSimulatorCalls(SharedLibrary &library);
  /// ": " and why the last call failed, or nothing where the library does not say.
  std::string lastReason() const;

  /// These fail unless the library is the simulator.
  Status countLaunches(void *stream) const;
  Result<std::vector<LaunchCounters>> takeCounters(void *stream) const;
};

/// The first candidate that has every call of `Api`, a SimulatorApi with one vendor's calls.
template <class Api>
Result<Api> loadApiFrom(std::span<const std::string> candidates) {
  Api api;
  auto resolveAll = [&](SharedLibrary &library) {
    api = {};
    api.resolveVendorCalls(library);
    api.resolveSimulatorCalls(library);
  };
  INGOT_ASSIGN(SharedLibrary library, SharedLibrary::loadFirst(candidates, resolveAll));
  api.libraryName = library.name();
  return api;
}

/// Where the simulator that was built or installed with this program may be.
std::vector<std::string> simulatorCandidates();

} // namespace ingot::driver
