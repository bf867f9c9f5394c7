#include "runtime/speculation/RoundCosts.h"

#include "artifact/Expression.h"
#include "codegen/targets/Target.h"
#include "runtime/decoder/LaunchWork.h"
#include "runtime/decoder/RoundLayout.h"
#include "support/KernelSizes.h"

namespace ingot {

RoundCosts::RoundCosts(std::vector<const DecoderProgram *> given, const Speculation &speculation,
                       bool isInvariant)
    : programs(std::move(given)), speculation(speculation), isInvariant(isInvariant) {
  // What streams and thin matmuls reach of the peaks.
  constexpr double ofBandwidth = 0.9, ofMatrixPeak = 0.5;
  Result<const Target *> found = findTarget(programs.front()->target->name);
  if (!found)
    return;
  const Target &card = **found;
  bytesPerSecond = card.gigabytesPerSecond * 1e9 * ofBandwidth;
  floatsPerSecond = card.f16Teraops * 1e12 * ofMatrixPeak;
  int8sPerSecond = card.int8Teraops * 1e12 * ofMatrixPeak;
  launchSeconds = card.launchMicroseconds * 1e-6;
}

double RoundCosts::secondsOf(const DecoderProgram &program, const StepEntry &step,
                             const StepShape &shape) {
  if (!step)
    return 0;
  auto [entry, isNew] = known.try_emplace({&step, shape.tokens, shape.isRound});
  if (!isNew)
    return entry->second;
  CacheShape cache{.poolPages = std::vector<int64_t>(program.pageBytes.size())};
  exec::Dimensions dimensions = step.dimensions(shape, cache);
  Kernels kernels =
      isInvariant && &step == &program.model ? Kernels::InvariantDecode : Kernels::Fastest;
  // Several rows take whole tiles of a matrix product.
  double padding =
      shape.tokens == 1 ? 1 : dev::roundUp(shape.tokens, dev::matrixSize) / double(shape.tokens);
  for (const auto &launch : step.selectVariant(dimensions, kernels, shape.isRound).launches) {
    int64_t multiplyAdds = artifact::evaluate(launch->multiply_adds.get(), dimensions).value_or(0);
    double bytes = 0;
    if (multiplyAdds > 0)
      forEachWeightRead(*program.header, *launch, multiplyAdds, shape,
                        [&](uint32_t, double read) { bytes += read; });
    double peak = launch->multiplies_int8 ? int8sPerSecond : floatsPerSecond;
    entry->second +=
        launchSeconds + std::max(bytes / bytesPerSecond, 2 * padding * multiplyAdds / peak);
  }
  return entry->second;
}

double RoundCosts::cacheSeconds(const Round &round, bool ofDrafter) const {
  double bytes = 0;
  for (const DecoderProgram *program : programs) {
    for (size_t index = 0; index < program->pageBytes.size(); ++index) {
      const schema::CacheGroupT &group = *program->decoder->cache_groups[index];
      int64_t live = std::min<int64_t>(round.depth, group.keep_last.value_or(INT32_MAX));
      uint64_t page = program->pageBytes[index];
      if (ofDrafter)
        page = program->pageBytesWithDrafter[index] - page;
      bytes += static_cast<double>(page) * live / group.page_tokens;
    }
  }
  return bytes * round.sequences / bytesPerSecond;
}

double RoundCosts::estimate(const Round &round) {
  StepShape plain = {round.sequences, round.sequences, round.sequences, 1, round.sequences};
  StepShape verified = {round.rows, round.sequences, round.rows, round.drafts + 1, round.rows};
  verified.isRound = true;
  double ofCache = cacheSeconds(round, /*ofDrafter=*/false);
  double without = ofCache;
  // Where bits must not depend on the other rows, each row reads the cache for itself.
  double with = ofCache * (isInvariant ? round.rows / double(round.sequences) : 1);
  for (const DecoderProgram *program : programs) {
    // A step reads and writes the state, and a round reads it once more.
    double ofState = static_cast<double>(program->stateBytes) * round.sequences / bytesPerSecond;
    without += secondsOf(*program, program->model, plain) + 2 * ofState;
    with += secondsOf(*program, program->model, verified) + 3 * ofState +
            secondsOf(*program, program->follower, verified);
    if (!speculation.followsLate())
      without += secondsOf(*program, program->follower, plain);
    if (!program->drafter)
      continue;
    DraftPasses passes(*speculation.drafter, verified);
    double ofKeys = cacheSeconds(round, /*ofDrafter=*/true);
    // Each is followed by two launches that draw, and one that hands the tokens on.
    with += passes.count *
            (secondsOf(*program, program->drafter, passes.shape) + ofKeys + 3 * launchSeconds);
    with += speculation.followsLate() ? ofKeys : 0;
  }
  // The GPU waits for the host after a round, and after no other step.
  constexpr double waitSeconds = 100e-6;
  return (with + waitSeconds) / without;
}

double RoundCosts::nominal(const Round &round) {
  constexpr double ofRound = 0.05, ofDraft = 0.05;
  auto tiles = [](int64_t rows) { return double(dev::ceilDivide(rows, dev::matrixSize)); };
  return tiles(round.rows) / tiles(round.sequences) + ofRound + ofDraft * round.drafts;
}

} // namespace ingot
