// Presents benchmark results against the limits of the card.
#pragma once

#include "runtime/bench/Benchmark.h"

namespace ingot::cli {

struct BenchReport {
  const schema::HeaderT &header;
  const schema::TargetT &target;
  const driver::DeviceInfo &device;
  const BenchmarkSettings &settings;
  std::span<const BenchmarkResult> results;

  std::string asText() const;
  std::string asJson() const;
};

} // namespace ingot::cli
