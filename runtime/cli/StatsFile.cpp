#include "runtime/cli/StatsFile.h"

#include "runtime/cli/Json.h"

namespace ingot::cli {

Result<StatsFile> StatsFile::create(const std::string &path, const Placement &placement) {
  for (const Placement::Seat &seat : placement.seats)
    if (seat.device->info().simulated)
      INGOT_TRY(seat.device->enableCounters());
  StatsFile stats;
  INGOT_ASSIGN(stats.file, OutputFile::create(path));
  INGOT_TRY(stats.file.write(
      fmt::format(R"({{"device": {}, "steps": [)", toText(placement.device().info().label()))));
  return stats;
}

Status StatsFile::add(const batching::StepReport &report) {
  const Engine &engine = report.engine;
  const StepResult &step = report.result;
  const Stages &stages = step.prepared->shape.stages;
  bool isSplit = countRanks(*engine.program().header) > 1;
  Json launches = Json::array();
  Json transfers = Json::array();
  for (const auto &rank : engine.ranks()) {
    INGOT_ASSIGN(auto counted, takeCounts(*rank));
    for (const CountedLaunch &launch : counted) {
      launches.push_back({{"kernel", launch.kernel->name}, {"role", launch.kernel->role}});
      if (isSplit)
        launches.back()["rank"] = rank->program().rank;
      if (launch.counts) {
        addCounts(launches.back(), *launch.counts, isPriced(launch.costs));
        addPlacement(launches.back(), launch.costs);
      }
    }
    for (const exec::Launch &launch : rank->latestStep().model().launches)
      if (stages.model && !launch.kernel && !launch.skipped)
        transfers.push_back({{"rank", rank->program().rank},
                             {"kind", schema::EnumNameTransfer(launch.source->transfer)},
                             {"bytes", launch.transferBytes}});
  }
  Json entry = {
      {"phase", step.prepared->variant().phase}, {"variant", step.prepared->variant().name},
      {"tokens", step.prepared->shape.tokens},   {"graph", step.replayedGraph},
      {"pages_in_use", report.pagesInUse},       {"launches", std::move(launches)}};
  if (!stages.model)
    entry["phase"] = entry["variant"] = stages.drafts ? "draft" : "follow";
  if (!step.kept.empty())
    entry["kept"] = step.kept.front();
  if (isSplit)
    entry["transfers"] = std::move(transfers);
  return file.write((std::exchange(hasSteps, true) ? ",\n" : "\n") + toText(entry));
}

Status StatsFile::commit() {
  INGOT_TRY(file.write("]}\n"));
  return file.commit();
}

} // namespace ingot::cli
