// Finds the simulator's library, and resolves its own calls.
#include "runtime/driver/SimulatorApi.h"

#include <filesystem>

namespace ingot::driver {

void SimulatorApi::resolveSimulatorCalls(SharedLibrary &library) {
  if (!library.has("ingotSimLastFault"))
    return;
  SimulatorApi &api = *this;
  INGOT_SIMULATOR_CALLS(INGOT_RESOLVE_CALL)
  if (ingotSimPrintFaults)
    ingotSimPrintFaults(0);
}

std::string SimulatorApi::lastReason() const {
  return simulated() ? fmt::format(": {}", ingotSimLastFault()) : "";
}

static void appendLaunch(void *launches, const IngotSimLaunch *launch) {
  LaunchCounters counters = {.kernel = launch->kernel, .costs = launch->costs};
  for (auto [mnemonic, executed] : std::span(launch->instructions, launch->instructionCount))
    counters.instructions[mnemonic] = executed;
  for (const auto &[allocation, bytes] : std::span(launch->loads, launch->loadCount))
    counters.bytesLoaded[allocation] = bytes;
  static_cast<std::vector<LaunchCounters> *>(launches)->push_back(std::move(counters));
}

static tl::unexpected<Error> noCounters() {
  return fail("only the simulator counts instructions; use --device sim");
}

Status SimulatorApi::countLaunches(void *stream) const {
  if (!simulated())
    return noCounters();
  if (ingotSimCountLaunches(stream, 1) != 0)
    return fail("enabling counters failed{}", lastReason());
  return {};
}

Result<std::vector<LaunchCounters>> SimulatorApi::takeCounters(void *stream) const {
  if (!simulated())
    return noCounters();
  std::vector<LaunchCounters> launches;
  if (ingotSimTakeCounters(stream, appendLaunch, &launches) != 0)
    return fail("reading counters failed{}", lastReason());
  return launches;
}

std::vector<std::string> simulatorCandidates() {
  // Programs are in bin, libraries in lib, and the tests' programs in tests/bin.
  std::filesystem::path prefix = ownFile().parent_path().parent_path();
  std::vector<std::string> candidates = {prefix / "lib/libingot_sim.so"};
  if (prefix.filename() == "tests")
    candidates.push_back(prefix.parent_path() / "lib/libingot_sim.so");
  return candidates;
}

} // namespace ingot::driver
