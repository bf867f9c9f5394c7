#include "runtime/cli/Json.h"

namespace ingot::cli {

static Json byWidth(const LoadedBytes &bytes) {
  Json object = Json::object();
  for (size_t index = 0; index < bytes.byWidth.size(); ++index) {
    std::string name =
        index == sim::scalarLoads ? "scalar" : std::to_string(sim::loadWidths[index]);
    if (bytes.byWidth[index] != 0)
      object[name] = bytes.byWidth[index];
  }
  return object;
}

bool isPriced(const sim::Costs &costs) { return costs.clockHertz > 0; }

void addCounts(Json &object, const Counts &counts, bool withCycles) {
  object["instructions"] = counts.instructions;
  object["bytes_loaded"] = {{"weights", counts.weights.total()},
                            {"cache", counts.cache.total()},
                            {"other", counts.other.total()}};
  object["bytes_by_width"] = {{"weights", byWidth(counts.weights)},
                              {"cache", byWidth(counts.cache)},
                              {"other", byWidth(counts.other)}};
  if (!withCycles)
    return;
  const sim::Cycles &cycles = counts.cycles;
  object["cycles"] = {{"matrix", cycles.matrix}, {"vector", cycles.vector},
                      {"issue", cycles.issue},   {"scalar", cycles.scalar},
                      {"lds", cycles.lds},       {"lds_conflicts", cycles.ldsConflicts}};
}

void addPlacement(Json &object, const sim::Costs &costs) {
  object["workgroups"] = costs.workgroups;
  object["waves"] = costs.waves;
  if (!isPriced(costs))
    return;
  object["occupancy"] = costs.occupancy;
  object["fill"] = costs.fill;
  object["waves_per_unit"] = costs.wavesPerUnit;
  object["bytes_in_flight_per_unit"] = costs.bytesInFlightPerUnit;
}

} // namespace ingot::cli
