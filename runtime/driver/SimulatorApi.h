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

  bool simulated() const { return ingotSimLastFault != nullptr; }
  /// Does nothing unless the library is the simulator.
  void resolveSimulatorCalls(SharedLibrary &library);
  /// ": " and why the last call failed, or nothing where the library does not say.
  std::string lastReason() const;
};

/// A visitor for ingotSimTakeCounters, whose context is a vector of LaunchCounters.
void appendLaunch(void *launches, const IngotSimLaunch *launch);

/// Where the simulator that was built or installed with this program may be.
std::vector<std::string> simulatorCandidates();

} // namespace ingot::driver
