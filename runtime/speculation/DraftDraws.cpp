#include "runtime/speculation/DraftDraws.h"

namespace ingot {

bool dropSuppressed(TokenMask &mask, std::span<const sampling::Adjustment> adjustments) {
  for (const sampling::Adjustment &adjustment : adjustments)
    if (adjustment.bias == suppressedBias)
      mask.set(adjustment.token, false);
  return !mask.isEmpty();
}

void DraftDraws::prepare(SequenceStep &part, TokenFilter *filter, int64_t choices,
                         int64_t mostAdjustments) {
  std::optional<Sampler> ahead;
  if (part.sampler->isPenalized())
    ahead = *part.sampler;
  held.resize(std::max<size_t>(held.size(), part.judgedDrafts));
  rows.clear();
  while (std::ssize(rows) < part.judgedDrafts) {
    Row &own = held[rows.size()];
    std::span<const uint32_t> drafted = part.tokens.subspan(1, rows.size() + 1);
    DraftRow row = {part.sampler->adjustments()};
    if (ahead) {
      ahead->accept(drafted.back());
      own.adjustments.assign(ahead->adjustments().begin(), ahead->adjustments().end());
      row.adjustments = own.adjustments;
    }
    if (std::ssize(row.adjustments) > mostAdjustments)
      break;
    if (filter) {
      using enum TokenFilter::Outlook;
      own.mask.reset(choices);
      TokenFilter::Outlook outlook = filter->listAllowedAfter(drafted, own.mask);
      if (outlook == Unknown || (outlook == Listed && !dropSuppressed(own.mask, row.adjustments)))
        break;
      if (outlook == Listed)
        row.mask = own.mask.words();
    }
    rows.push_back(row);
  }
  part.judgedDrafts = std::ssize(rows);
  part.draftRows = rows;
}

} // namespace ingot
