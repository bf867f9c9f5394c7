#include "runtime/rank/RoundRunner.h"

namespace ingot {

Result<RoundCalls> RoundRunner::prepare(const StepShape &shape) const {
  // None of these calls but the draws has a say in the model's bits.
  auto call = [&](const StepEntry &step, const exec::Buffers &given,
                  const StepShape &sizes) -> Result<exec::Call> {
    CacheShape cache = buffers.plan.cache;
    // The drafter's own states have no snapshots.
    if (&step == &program.drafter)
      cache.states = cache.slots;
    exec::Dimensions dimensions = step.dimensions(sizes, cache);
    const schema::VariantT &variant =
        step.selectVariant(dimensions, Kernels::Fastest, sizes.isRound);
    INGOT_ASSIGN(exec::Binding binding, executor.bind(*step, given));
    return binding.prepare(std::move(dimensions), &variant);
  };
  RoundCalls calls;
  if (shape.stages.drafts && program.drafter) {
    DraftPasses passes(*program.decoder->drafter, shape);
    for (int64_t pass = 0; pass < passes.count; ++pass) {
      int64_t first = passes.firstRow(pass);
      INGOT_ASSIGN(calls.drafts.emplace_back(),
                   call(program.drafter, buffers.forDrafter(first), passes.shape));
      INGOT_ASSIGN(calls.drafts.emplace_back(),
                   call(program.draftSampler, buffers.forDraftSampler(first), passes.shape));
    }
  }
  if (shape.stages.follows && program.follower) {
    INGOT_ASSIGN(calls.follow, call(program.follower, buffers.forFollower(), shape));
  }
  if (!shape.isRound || !shape.stages.model)
    return calls;
  if (program.sampler) {
    INGOT_ASSIGN(calls.draw, call(program.sampler, buffers.forSampler(), {.draws = shape.tokens}));
  }
  if (program.commit) {
    INGOT_ASSIGN(calls.commits.emplace_back(), call(program.commit, buffers.forModel(), shape));
  }
  if (calls.follow && program.followerCommit) {
    INGOT_ASSIGN(calls.commits.emplace_back(),
                 call(program.followerCommit, buffers.forFollower(), shape));
  }
  return calls;
}

Status RoundRunner::enqueueDrafts(const StepShape &shape, RoundCalls &calls,
                                  driver::DeviceAddress stamp) const {
  DraftPasses passes(*program.decoder->drafter, shape);
  auto takePicks = [&](int64_t firstRow, int64_t endRow, bool isLocal) {
    return feed->enqueue({.rows = buffers.tokenRows.device.address(),
                          .firstRow = firstRow,
                          .rowCount = endRow,
                          .picks = buffers.picks.device.address(),
                          .pickCount = passes.endRow(),
                          .stamp = stamp,
                          .isLocal = isLocal});
  };
  for (int64_t pass = 0; 2 * pass < std::ssize(calls.drafts); ++pass) {
    if (pass > 0)
      INGOT_TRY(takePicks(passes.firstRow(pass), passes.firstRow(pass + 1), /*isLocal=*/true));
    INGOT_TRY(executor.enqueue(calls.drafts[2 * pass]));
    INGOT_TRY(executor.enqueue(calls.drafts[2 * pass + 1]));
  }
  return shape.stages.model ? takePicks(0, shape.tokens, /*isLocal=*/false) : Status();
}

Status RoundRunner::enqueueEnd(const StepShape &shape, RoundCalls &calls) const {
  driver::DeviceAddress kept = buffers.kept.address();
  if (calls.draw) {
    INGOT_TRY(executor.enqueue(*calls.draw));
    INGOT_TRY(feed->enqueue(feed::Judging{.rows = buffers.tokenRows.device.address(),
                                          .starts = buffers.sequenceStarts.device.address(),
                                          .draws = buffers.draws.device.address(),
                                          .picks = buffers.picks.device.address(),
                                          .endTokens = buffers.endTokens.device.address(),
                                          .kept = kept,
                                          .sequences = static_cast<uint32_t>(shape.sequences),
                                          .keepsAll = keepsAll}));
  } else if (!executor.communicator) {
    return {};
  }
  // Rank 0's counts come first. To gather moves bits, whatever their type.
  if (executor.communicator && program.commit)
    INGOT_TRY(executor.communicator->allGather(
        kept + program.rank * shape.sequences * sizeof(int32_t), kept, shape.sequences));
  for (exec::Call &call : calls.commits)
    INGOT_TRY(executor.enqueue(call));
  return {};
}

Status RoundRunner::commit(RoundCalls &calls, std::span<const int32_t> kept) const {
  if (!calls.commits.empty())
    INGOT_TRY(executor.upload(buffers.kept.address(), std::as_bytes(kept)));
  for (exec::Call &call : calls.commits)
    INGOT_TRY(executor.enqueue(call));
  return {};
}

} // namespace ingot
