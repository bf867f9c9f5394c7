#include "runtime/cli/BenchReport.h"

#include "codegen/targets/Target.h"
#include "runtime/cli/Json.h"

#include <cmath>

namespace ingot::cli {

namespace {

/// Per second; 0 where unknown.
struct Peaks {
  double bytes = 0;
  double floatOperations = 0;
  double int8Operations = 0;
  /// Whose figures these are.
  std::string bandwidthSource;
  std::string matrixSource;
};

Peaks peaksOf(const BenchReport &report) {
  Peaks peaks;
  if (const auto &card = report.target.card)
    peaks = {card->gigabytes_per_second * 1e9, card->f16_tops * 1e12, card->int8_tops * 1e12,
             card->name, card->name};
  // Cards of one target differ widely in bandwidth.
  if (report.device.memoryBytesPerSecond) {
    peaks.bytes = *report.device.memoryBytesPerSecond;
    peaks.bandwidthSource = report.device.name;
  }
  return peaks;
}

std::optional<double> bandwidthShare(const BenchmarkResult &result, const Peaks &peaks) {
  if (peaks.bytes <= 0)
    return std::nullopt;
  return result.bytes / peaks.bytes / result.medianSeconds();
}

std::optional<double> matrixShare(const BenchmarkResult &result, const Peaks &peaks) {
  if (peaks.floatOperations <= 0 || peaks.int8Operations <= 0)
    return std::nullopt;
  double secondsAtPeak =
      result.floatOperations / peaks.floatOperations + result.int8Operations / peaks.int8Operations;
  return secondsAtPeak / result.medianSeconds();
}

KernelProfile totalOf(const BenchmarkResult &result) {
  KernelProfile total;
  for (const KernelProfile &profile : result.kernels) {
    total.launches += profile.launches;
    total.meetings += profile.meetings;
    total.seconds += profile.seconds;
    total.counts.add(profile.counts);
    total.issueTime += profile.issueTime;
    total.modelledSeconds += profile.modelledSeconds;
    total.waitSeconds.add(profile.waitSeconds);
    total.memoryBytes += profile.memoryBytes;
    total.multiplyAdds += profile.multiplyAdds;
  }
  return total;
}

size_t nameWidth(const BenchmarkResult &result) {
  size_t width = std::string_view("kernel").size();
  for (const KernelProfile &profile : result.kernels)
    width = std::max(width, profile.kernel->name.size());
  return width;
}

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

/// In clock cycles, like the issue time.
double memoryTime(const BenchReport &report, const BenchmarkResult &result,
                  const KernelProfile &profile) {
  double bandwidth = peaksOf(report).bytes;
  if (bandwidth <= 0 || result.kernels.empty())
    return 0;
  return profile.memoryBytes / bandwidth * result.kernels.front().largest.clockHertz;
}

const char *boundOf(double memoryTime, double issueTime) {
  return memoryTime >= issueTime ? "memory" : "issue";
}

double boundSeconds(const BenchReport &report, const BenchmarkResult &result,
                    const KernelProfile &profile) {
  return std::max(memoryTime(report, result, profile), profile.issueTime) /
         profile.largest.clockHertz;
}

/// As shares of the waves' time.
sim::Waits waitsOf(const KernelProfile &profile) {
  sim::Waits shares;
  if (profile.modelledSeconds > 0)
    shares.add(profile.waitSeconds, 1 / profile.modelledSeconds);
  return shares;
}

/// The parts of a run that follow one another, in seconds.
struct RunBound {
  /// The sum of the kernels' bounds.
  double kernels = 0;
  double launches = 0;
  double meetings = 0;
};

RunBound runBoundOf(const BenchReport &report, const BenchmarkResult &result) {
  // Published barriers of atomics take 0.4 to 2.5 microseconds.
  constexpr double meetingSeconds = 2e-6;
  Result<const Target *> target = findTarget(report.target.name);
  double launchSeconds = target ? (*target)->launchMicroseconds * 1e-6 : 0;
  RunBound bound;
  for (const KernelProfile &profile : result.kernels) {
    bound.kernels += boundSeconds(report, result, profile);
    bound.launches += profile.launches * launchSeconds;
    bound.meetings += profile.meetings * meetingSeconds;
  }
  return bound;
}

std::string describeRunBound(const BenchReport &report, const BenchmarkResult &result) {
  RunBound bound = runBoundOf(report, result);
  KernelProfile total = totalOf(result);
  return fmt::format("  the kernels' bounds come to {:.3f} ms; at fixed prices, {} launches add "
                     "{:.3f} ms, and {} meetings of workgroups {:.3f} ms\n",
                     bound.kernels * 1e3, total.launches, bound.launches * 1e3, total.meetings,
                     bound.meetings * 1e3);
}

std::string describeModel(const BenchReport &report, const BenchmarkResult &result) {
  constexpr std::string_view row = "  {:{}}  {:>11}  {:>11}  {:>6}  {:>16}  {:>7}  {:>11}\n";
  size_t width = nameWidth(result);
  std::string text = "\n" + fmt::format(row, "kernel", width, "bound us", "modelled us", "ratio",
                                        "waits for memory", "for LDS", "at barriers");
  auto addRow = [&](std::string_view name, const KernelProfile &profile, double bound) {
    sim::Waits waits = waitsOf(profile);
    text += fmt::format(row, name, width, fmt::format("{:.1f}", bound * 1e6),
                        fmt::format("{:.1f}", profile.modelledSeconds * 1e6),
                        fmt::format("{:.2f}", profile.modelledSeconds / bound),
                        percent(waits.memory), percent(waits.lds), percent(waits.barrier));
  };
  for (const KernelProfile &profile : result.kernels)
    addRow(profile.kernel->name, profile, boundSeconds(report, result, profile));
  addRow("total", totalOf(result), runBoundOf(report, result).kernels);
  return text;
}

std::string describeAcceptance(const BenchmarkResult &result) {
  if (result.draftTokens == 0)
    return "";
  return fmt::format("  {} rounds accepted {} of {} drafted tokens\n", result.test.rounds(),
                     result.acceptedTokens, result.draftTokens);
}

std::string describeCounts(const BenchReport &report, const BenchmarkResult &result) {
  constexpr std::string_view row =
      "  {:{}}  {:>8}  {:>12}  {:>12}  {:>11}  {:>11}  {:>11}  {:6}  {:>9}  {:>6}  {:>9}\n";
  size_t width = nameWidth(result);
  std::string text = fmt::format("\n{}\n", result.test.name());
  text +=
      fmt::format(row, "kernel", width, "launches", "instructions", "weight bytes", "cache bytes",
                  "memory time", "issue time", "bound", "occupancy", "fill", "conflicts");
  auto addRow = [&](std::string_view name, const KernelProfile &profile) {
    const Counts &counts = profile.counts;
    uint64_t instructions = 0;
    for (const auto &[mnemonic, count] : counts.instructions)
      instructions += count;
    double memory = memoryTime(report, result, profile);
    bool isKernel = profile.kernel != nullptr;
    std::optional<double> conflicts;
    if (counts.cycles.lds != 0)
      conflicts = static_cast<double>(counts.cycles.ldsConflicts) / counts.cycles.lds;
    text += fmt::format(row, name, width, profile.launches, instructions, counts.weights.total(),
                        counts.cache.total(), std::llround(memory), std::llround(profile.issueTime),
                        boundOf(memory, profile.issueTime),
                        isKernel ? fmt::format("{:g}", profile.largest.occupancy) : "-",
                        isKernel ? percent(profile.largest.fill) : "-", percent(conflicts));
  };
  for (const KernelProfile &profile : result.kernels)
    addRow(profile.kernel->name, profile);
  addRow("total", totalOf(result));
  return text + describeModel(report, result) + describeRunBound(report, result);
}

std::string describeCounting(const BenchReport &report) {
  return fmt::format("these are the simulator's counts, {}, and no measure of speed\n"
                     "times are the least clock cycles that the counts need on the {}\n"
                     "modelled times add the stalls that a model of that card finds\n",
                     report.settings.sample ? "scaled from a sample of each kind of launch"
                                            : "of every launch",
                     report.target.card ? report.target.card->name : "card");
}

std::string describeKernelTimes(const BenchmarkResult &result) {
  constexpr std::string_view row = "  {:{}}  {:>8}  {:>12}  {:>6}\n";
  size_t width = nameWidth(result);
  std::string text = fmt::format("\n{}, timed without graphs\n", result.test.name());
  text += fmt::format(row, "kernel", width, "launches", "us a launch", "share");
  double total = totalOf(result).seconds;
  // Of a round, only the model's launches are timed.
  for (const KernelProfile &profile : result.kernels)
    if (result.test.drafts == 0 || profile.seconds > 0)
      text += fmt::format(row, profile.kernel->name, width, profile.launches,
                          fmt::format("{:.1f}", 1e6 * profile.seconds / profile.launches),
                          percent(profile.seconds / total));
  return text;
}

std::string describeSpeeds(const BenchReport &report) {
  Peaks peaks = peaksOf(report);
  std::string text =
      fmt::format("median of {} runs after a warm-up\n", report.settings.repetitions);
  if (peaks.bytes > 0)
    text += fmt::format("bandwidth: {:.0f} GB/s ({})\n", peaks.bytes / 1e9, peaks.bandwidthSource);
  if (peaks.floatOperations > 0)
    text +=
        fmt::format("matrix peak: {:.0f} f16 and {:.0f} int8 TOPS ({})\n",
                    peaks.floatOperations / 1e12, peaks.int8Operations / 1e12, peaks.matrixSource);

  constexpr std::string_view row = "{:20} {:>10} {:>10} {:>10} {:>8} {:>12} {:>8} {:>14}\n";
  text += "\n" + fmt::format(row, "test", "tokens/s", "slowest", "fastest", "GB/s", "of bandwidth",
                             "TOPS", "of matrix peak");
  auto fixed = [](double value) { return fmt::format("{:.1f}", value); };
  for (const BenchmarkResult &result : report.results) {
    double seconds = result.medianSeconds();
    text += fmt::format(row, result.test.name(), fixed(result.medianTokensPerSecond()),
                        fixed(result.tokensPerSecond.front()), fixed(result.tokensPerSecond.back()),
                        fixed(result.bytes / seconds / 1e9), percent(bandwidthShare(result, peaks)),
                        fixed((result.floatOperations + result.int8Operations) / seconds / 1e12),
                        percent(matrixShare(result, peaks)));
  }
  return text;
}

Json orNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json toJson(const BenchReport &report, const BenchmarkResult &result) {
  auto addProfile = [&](Json &object, const KernelProfile &profile) {
    object["launches"] = profile.launches;
    object["multiply_adds"] = profile.multiplyAdds;
    if (!report.device.simulated) {
      object["kernel_seconds"] = profile.seconds;
      return;
    }
    double memory = memoryTime(report, result, profile);
    object["meetings"] = profile.meetings;
    object["memory_bytes"] = profile.memoryBytes;
    object["memory_time"] = memory;
    object["issue_time"] = profile.issueTime;
    object["bound"] = boundOf(memory, profile.issueTime);
    object["modelled_seconds"] = profile.modelledSeconds;
    sim::Waits waits = waitsOf(profile);
    object["waits"] = {{"memory", waits.memory}, {"lds", waits.lds}, {"barrier", waits.barrier}};
    if (profile.kernel) {
      object["bound_seconds"] = boundSeconds(report, result, profile);
      object["longest_wait_offset"] = profile.largest.longestWaitOffset;
      addPlacement(object, profile.largest);
    }
    addCounts(object, profile.counts);
  };
  Json test = {{"test", result.test.name()},
               {"phase", result.test.isPrompt ? "prefill" : "decode"},
               {"tokens", result.test.tokens},
               {"depth", result.test.depth},
               {"sequences", result.test.sequences},
               {"graph", result.replayedGraphs},
               {"least_bytes", result.bytes},
               {"float_operations", result.floatOperations},
               {"int8_operations", result.int8Operations}};
  if (result.test.drafts > 0)
    test.update({{"drafts", result.test.drafts},
                 {"rounds", result.test.rounds()},
                 {"expected_steps_per_round", result.expectedSteps}});
  if (result.draftTokens > 0)
    test.update({{"draft_n", result.draftTokens}, {"draft_n_accepted", result.acceptedTokens}});
  if (!report.device.simulated) {
    test["tokens_per_second"] = result.medianTokensPerSecond();
    test["samples"] = result.tokensPerSecond;
    test["bandwidth_share"] = orNull(bandwidthShare(result, peaksOf(report)));
    test["matrix_share"] = orNull(matrixShare(result, peaksOf(report)));
  } else {
    RunBound bound = runBoundOf(report, result);
    test["bound_seconds"] = bound.kernels;
    test["launch_seconds"] = bound.launches;
    test["meeting_seconds"] = bound.meetings;
  }
  addProfile(test, totalOf(result));
  test["kernels"] = Json::array();
  for (const KernelProfile &profile : result.kernels) {
    test["kernels"].push_back({{"name", profile.kernel->name}, {"role", profile.kernel->role}});
    addProfile(test["kernels"].back(), profile);
  }
  return test;
}

} // namespace

std::string BenchReport::asText() const {
  std::string text = fmt::format("{} on {}\n", header.name, driver::describe(device));
  text += device.simulated ? describeCounting(*this) : describeSpeeds(*this);
  for (const BenchmarkResult &result : results) {
    text += device.simulated ? describeCounts(*this, result) : describeKernelTimes(result);
    text += describeAcceptance(result);
  }
  return text;
}

std::string BenchReport::asJson() const {
  Json object = {{"model", header.name},       {"device", device.label()},
                 {"device_name", device.name}, {"simulated", device.simulated},
                 {"graph", settings.useGraph}, {"ubatch_size", settings.stepTokens},
                 {"settings", Json::object()}};
  for (const auto &setting : header.settings)
    object["settings"][setting->name] = setting->value;
  if (device.simulated) {
    object["sampled"] = settings.sample;
  } else {
    Peaks peaks = peaksOf(*this);
    object["peaks"] = {{"gigabytes_per_second", peaks.bytes / 1e9},
                       {"bandwidth_source", peaks.bandwidthSource},
                       {"f16_tops", peaks.floatOperations / 1e12},
                       {"int8_tops", peaks.int8Operations / 1e12},
                       {"matrix_source", peaks.matrixSource}};
  }
  object["tests"] = Json::array();
  for (const BenchmarkResult &result : results)
    object["tests"].push_back(toJson(*this, result));
  return toText(object, 2) + "\n";
}

} // namespace ingot::cli
