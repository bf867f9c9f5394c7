// Hands one step's picks to the next on the device, so that the host need not see them first.
//
// A round does the same with its drafter's picks, and then judges them by the model's. The kernels
// are the runtime's own, so they serve every artifact that has a sampler.
#pragma once

#include "runtime/feed/FeedArguments.h"
#include "runtime/replay/ReplayCheck.h"

namespace ingot {

class TokenFeed {
public:
  /// The names of its kernels begin so.
  static constexpr std::string_view kernelPrefix = "ingot_feed_";

  /// With a communicator, every rank takes the picks of rank 0. It and the device must outlive the
  /// feed.
  static Result<TokenFeed> load(driver::Device &device, const ReplayCheck::Peers &peers,
                                int64_t mostPicks, int64_t choices);

  /// `StepLayout` says which rows take a pick.
  struct Step {
    driver::DeviceAddress rows = 0;
    int64_t firstRow = 0;
    int64_t rowCount = 0;
    /// Only those of rank 0 are read.
    driver::DeviceAddress picks = 0;
    int64_t pickCount = 0;
    /// At most `feed::maxEndTokens`.
    std::span<const uint32_t> endTokens;
    /// `ReplayCheck::stampAddress`, if the step is checked.
    driver::DeviceAddress stamp = 0;
    /// Whether this rank alone takes its own picks.
    bool isLocal = false;
  };

  /// It comes after the copies of the rows and of their digests. Unless the step is local, all
  /// ranks call it together.
  Status enqueue(const Step &step);
  Status enqueue(feed::Judging round);

private:
  driver::Device *gpu = nullptr;
  ReplayCheck::Peers peers;
  uint32_t choices = 0;
  driver::Module code;
  driver::Function kernel;
  driver::Function judge;
  /// With peers: room for the picks of every rank.
  driver::DeviceBuffer gathered;
};

} // namespace ingot
