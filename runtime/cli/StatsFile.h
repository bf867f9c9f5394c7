// Writes the file of `--stats`, a step at a time.
#pragma once

#include "runtime/batching/StepReport.h"
#include "support/OutputFile.h"

namespace ingot::cli {

class StatsFile {
public:
  static Result<StatsFile> create(const std::string &path, const Placement &placement);

  /// Records the step that has just run.
  Status add(const batching::StepReport &report);
  Status commit();

private:
  OutputFile file;
  bool hasSteps = false;
};

} // namespace ingot::cli
