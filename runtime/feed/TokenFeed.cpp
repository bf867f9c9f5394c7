#include "runtime/feed/TokenFeed.h"

#include "artifact/Draws.h"
#include "runtime/replay/OwnCode.h"

#include <algorithm>
#include <cassert>

namespace ingot {
namespace {

using namespace std::string_view_literals;

constexpr OwnCode feedCode[] = {
#include "runtime/feed/TokenFeed.inc"
};

} // namespace

Result<TokenFeed> TokenFeed::load(driver::Device &device, const ReplayCheck::Peers &peers,
                                  int64_t mostPicks, int64_t choices) {
  TokenFeed feed;
  feed.gpu = &device;
  feed.peers = peers;
  feed.choices = choices;
  INGOT_ASSIGN(feed.code, loadOwnCode(device, feedCode));
  INGOT_ASSIGN(feed.kernel, device.findFunction(feed.code, fmt::format("{}tokens", kernelPrefix)));
  INGOT_ASSIGN(feed.judge, device.findFunction(feed.code, fmt::format("{}verdicts", kernelPrefix)));
  if (peers.communicator) {
    INGOT_ASSIGN(feed.gathered, device.allocate(peers.ranks * mostPicks * sizeof(sampling::Pick)));
  }
  return feed;
}

Status TokenFeed::enqueue(const Step &step) {
  assert(step.endTokens.size() <= feed::maxEndTokens);
  feed::Arguments given = {.rows = step.rows,
                           .picks = step.picks,
                           .stamp = step.stamp,
                           .firstRow = static_cast<uint32_t>(step.firstRow),
                           .rowCount = static_cast<uint32_t>(step.rowCount),
                           .choices = choices};
  std::ranges::fill(given.endTokens, UINT32_MAX);
  std::ranges::copy(step.endTokens, given.endTokens);
  if (peers.communicator && !step.isLocal) {
    // To gather moves bits, whatever their type. The other ranks give what their places hold.
    size_t bytes = step.pickCount * sizeof(sampling::Pick);
    given.picks = gathered.address();
    INGOT_TRY(peers.communicator->allGather(peers.rank == 0 ? step.picks
                                                            : given.picks + peers.rank * bytes,
                                            given.picks, bytes / sizeof(float)));
  }
  std::array<void *, 1> arguments = {&given};
  uint32_t groups = (given.rowCount - given.firstRow + feed::threads - 1) / feed::threads;
  return gpu->launch(kernel, {.grid = {groups, 1, 1}, .threads = feed::threads}, arguments);
}

Status TokenFeed::enqueue(feed::Judging round) {
  std::array<void *, 1> arguments = {&round};
  uint32_t groups = (round.sequences + feed::threads - 1) / feed::threads;
  return gpu->launch(judge, {.grid = {groups, 1, 1}, .threads = feed::threads}, arguments);
}

} // namespace ingot
