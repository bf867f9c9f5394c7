#include "runtime/decoder/RoundLayout.h"

#include "runtime/sampling/Sampler.h"

namespace ingot {

DraftPasses::DraftPasses(const schema::DrafterT &drafter, const StepShape &round)
    : isBlock(drafter.kind == schema::DraftKind::Block), modelRows(round.tokens),
      count(isBlock ? 1 : round.sequenceTokens - 1), shape(round) {
  if (!isBlock) {
    shape.tokens = shape.outputs = round.sequences;
    shape.sequenceTokens = 1;
    shape.isRound = false;
  }
  shape.draws = shape.tokens;
}

Status checkRound(const Capacity &capacity, int64_t mostRows, const StepShape &shape,
                  std::span<const SequenceStep> sequences) {
  for (const SequenceStep &sequence : sequences)
    if (std::ssize(sequence.tokens) != 1 + sequence.drafts ||
        sequence.logitRows != 1 + sequence.drafts || sequence.takesPick)
      return fail("in a round, each sequence has one token and its draft, and all their logits");
  int64_t rows = shape.stages.drafts ? shape.sequences * shape.sequenceTokens : shape.tokens;
  if (shape.sequenceTokens > mostRows || rows > capacity.roundTokens)
    return fail("a round has {} rows and {} of one sequence, and the limits are {} and {}", rows,
                shape.sequenceTokens, capacity.roundTokens, mostRows);
  return {};
}

void layOutDrafts(const schema::DrafterT &drafter, std::span<const SequenceStep> sequences,
                  StepLayout &layout) {
  DraftPasses passes(drafter, layout.shape);
  std::vector<batch::TokenRow> &rows = layout.rows;
  rows.resize(passes.endRow());
  for (int64_t index = 0; index < std::ssize(sequences); ++index) {
    int64_t start = layout.starts[index];
    if (passes.isBlock)
      rows[passes.proposer(index, start, 0)] = rows[start];
    for (int64_t draft = 1; draft <= sequences[index].drafts; ++draft) {
      int64_t proposer = passes.proposer(index, start, draft);
      rows[proposer] = rows[start + draft - (passes.isBlock ? 0 : 1)];
      if (passes.isBlock)
        rows[proposer].token = static_cast<int32_t>(drafter.mask_token);
      if (drafter.kind == schema::DraftKind::Assistant)
        rows[proposer].position = rows[start].position;
      rows[start + draft].token = ~static_cast<int32_t>(proposer);
    }
  }
}

void layOutRoundResults(const schema::DrafterT *drafter, const StepShape &shape,
                        std::span<const SequenceStep> sequences, ResultLayout &layout) {
  std::optional<DraftPasses> passes;
  if (drafter)
    passes.emplace(*drafter, shape);
  layout.reset(passes ? passes->endRow() : shape.tokens);
  int64_t end = 0;
  for (int64_t index = 0; index < std::ssize(sequences); ++index) {
    const SequenceStep &sequence = sequences[index];
    int64_t start = std::exchange(end, end + sequence.logitRows);
    if (!sequence.sampler) {
      layout.hostLogits.push_back({start, sequence.logitRows});
      continue;
    }
    const Sampler &sampler = *sequence.sampler;
    ResultLayout::Range usual = layout.addAdjustments(sampler.adjustments());
    for (int64_t ahead = 0; ahead <= sequence.judgedDrafts; ++ahead) {
      DraftRow own = {sampler.adjustments(), ahead == 0 ? sequence.mask : decltype(own.mask)()};
      if (ahead > 0 && !sequence.draftRows.empty())
        own = sequence.draftRows[ahead - 1];
      bool isUsual = own.adjustments.data() == sampler.adjustments().data();
      layout.setDraw(start + ahead, sampler.drawAhead(ahead), start + ahead,
                     isUsual ? usual : layout.addAdjustments(own.adjustments));
      layout.setExtras(start + ahead, own.mask, sequence.topScores);
    }
    for (int64_t draft = 1; passes && draft <= sequence.drafts; ++draft) {
      int64_t proposer = passes->proposer(index, start, draft);
      layout.setDraw(proposer, sampler.drawAhead(draft - 1),
                     (proposer - passes->modelRows) % passes->shape.tokens, usual);
    }
  }
}

} // namespace ingot
