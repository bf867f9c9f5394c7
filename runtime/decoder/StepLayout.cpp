#include "runtime/decoder/StepLayout.h"

#include "runtime/sampling/Sampler.h"
#include "support/KernelSizes.h"

#include <bit>

namespace ingot {

Status checkTokens(const schema::DecoderT &decoder, std::span<const uint32_t> tokens) {
  for (uint32_t token : tokens)
    if (token >= decoder.vocabulary_size)
      return fail("token {} is outside the model's vocabulary of {}", token,
                  decoder.vocabulary_size);
  return {};
}

Result<StepShape> measureStep(const schema::DecoderT &decoder, const Capacity &capacity,
                              std::span<const SequenceStep> sequences) {
  StepShape shape{.sequences = std::ssize(sequences)};
  std::vector<bool> slotTaken(capacity.sequences);
  for (const SequenceStep &sequence : sequences) {
    int64_t rows = std::ssize(sequence.tokens);
    if (sequence.slot < 0 || sequence.slot >= capacity.sequences || slotTaken[sequence.slot])
      return fail("slot {} is used twice in a step, or is not one of the {} slots", sequence.slot,
                  capacity.sequences);
    slotTaken[sequence.slot] = true;
    if (sequence.position < 0 || sequence.position > decoder.context_length - rows)
      return fail("{} tokens at position {} do not fit the context of {}", rows, sequence.position,
                  decoder.context_length);
    if (sequence.logitRows < 0 || sequence.logitRows > rows)
      return fail("{} rows of logits are wanted from {} tokens", sequence.logitRows, rows);
    INGOT_TRY(checkTokens(decoder, sequence.tokens));
    shape.tokens += rows;
    shape.outputs += sequence.logitRows;
    shape.sequenceTokens = std::max(shape.sequenceTokens, rows);
    shape.isRound |= sequence.drafts > 0;
  }
  if (shape.tokens == 0)
    return fail("a step needs at least one token");
  if (shape.tokens > capacity.tokens || shape.outputs > capacity.outputs)
    return fail("a step has {} tokens and {} rows of logits, and memory was planned for {} and {}",
                shape.tokens, shape.outputs, capacity.tokens, capacity.outputs);
  return shape;
}

void measureKeys(std::span<const SequenceStep> sequences, StepShape &shape) {
  // No GPU has the workgroups to make use of more.
  constexpr int64_t plentyInAll = 1024, plentyForEach = 64;
  // About so many rows of a sequence read its keys together.
  constexpr int64_t rowsTogether = 16;
  int64_t total = 0, most = 0, readers = 0, read = 0;
  for (const SequenceStep &sequence : sequences) {
    int64_t own = (std::ssize(sequence.tokens) + rowsTogether - 1) / rowsTogether;
    int64_t pages = own == 0 ? 0 : batch::pagesPerSequence(sequence.end(), dev::pageTokens);
    total += pages;
    most = std::max(most, pages);
    readers += own;
    read += own * pages;
  }
  total = std::min(total, std::max(plentyInAll, plentyForEach * shape.sequences));
  shape.keyPages = std::bit_floor<uint64_t>(total);
  shape.uneven = isUneven(most, read / readers);
}

bool isUneven(int64_t mostPages, int64_t meanPages) {
  // Fewer take too little time to matter.
  constexpr int64_t manyPages = 32;
  return mostPages >= manyPages && 2 * mostPages > 3 * meanPages;
}

Status checkEdits(const schema::DecoderT &decoder, int64_t slots,
                  std::span<const int64_t> poolPages, std::span<const PageTableEdit> edits) {
  for (const PageTableEdit &edit : edits) {
    if (edit.group < 0 || edit.group >= std::ssize(poolPages))
      return fail("there is no cache group {}", edit.group);
    int64_t width = batch::pagesPerSequence(decoder.context_length,
                                            decoder.cache_groups[edit.group]->page_tokens);
    if (edit.slot < 0 || edit.slot >= slots || edit.index < 0 || edit.index >= width)
      return fail("the page table has no entry {} in slot {}", edit.index, edit.slot);
    if (edit.page != absentPage && (edit.page < 0 || edit.page >= poolPages[edit.group]))
      return fail("page {} is outside the pool of {} pages", edit.page, poolPages[edit.group]);
  }
  return {};
}

void findImages(std::span<const SequenceStep> sequences, StepLayout &layout) {
  layout.images.clear();
  layout.imageRows = 0;
  for (const SequenceStep &sequence : sequences) {
    auto span = std::ranges::upper_bound(sequence.spans, sequence.position, {}, &Span::end);
    for (; span != sequence.spans.end() && span->begin < sequence.end(); ++span) {
      int64_t first = std::max(span->begin, sequence.position);
      int64_t rows = std::min(span->end, sequence.end()) - first;
      if (!span->image || rows <= 0)
        continue;
      layout.images.push_back({span->image, span->end - span->begin, first - span->begin, rows});
      layout.imageRows += rows;
    }
  }
}

void layOutRows(std::span<const SequenceStep> sequences, StepLayout &layout) {
  layout.rows.assign(layout.shape.tokens, {.position = batch::paddingPosition});
  // Outputs that only pad the batch repeat the first row.
  layout.outputs.assign(layout.shape.outputs, 0);
  layout.starts.clear();
  int32_t row = 0;
  int32_t imageRows = 0;
  auto output = layout.outputs.begin();
  for (const SequenceStep &sequence : sequences) {
    layout.starts.push_back(row);
    auto position = static_cast<int32_t>(sequence.position);
    for (uint32_t token : sequence.tokens) {
      Span span = spanAt(sequence.spans, position);
      layout.rows[row++] = {.token = static_cast<int32_t>(token),
                            .position = position++,
                            .slot = sequence.slot,
                            .spanBegin = static_cast<int32_t>(span.begin),
                            .spanEnd = static_cast<int32_t>(span.end),
                            .imageRow = span.image ? imageRows++ : -1};
    }
    for (int32_t wanted = row - sequence.logitRows; wanted < row; ++wanted)
      *output++ = wanted;
  }
  // Each row of padding is a sequence.
  for (; row <= layout.shape.tokens; ++row)
    layout.starts.push_back(row);
}

Status layOutPicks(std::span<const SequenceStep> sequences, const ResultLayout &earlier,
                   int64_t slots, StepLayout &layout) {
  layout.earlierPicks = 0;
  if (std::ranges::none_of(sequences, &SequenceStep::takesPick))
    return {};
  layout.earlierPicks = std::ssize(earlier.slots);
  std::vector<std::optional<int32_t>> pickOfSlot(slots);
  for (int32_t pick = 0; int32_t slot : earlier.slots)
    pickOfSlot[slot] = pick++;
  for (size_t index = 0; index < sequences.size(); ++index) {
    const SequenceStep &sequence = sequences[index];
    if (!sequence.takesPick)
      continue;
    std::optional<int32_t> pick = pickOfSlot[sequence.slot];
    if (!pick || sequence.tokens.size() != 1)
      return fail("slot {} takes one token from the step before, which draws none for it",
                  sequence.slot);
    layout.rows[layout.starts[index]].token = ~*pick;
  }
  return {};
}

void ResultLayout::reset(size_t count) {
  draws.assign(count, {});
  extras.assign(count, {});
  masks.assign(count, {});
  slots.assign(count, 0);
  adjustments.clear();
  hostLogits.clear();
}

ResultLayout::Range ResultLayout::addAdjustments(std::span<const sampling::Adjustment> added) {
  Range range = {std::ssize(adjustments), std::ssize(added)};
  adjustments.insert(adjustments.end(), added.begin(), added.end());
  return range;
}

void ResultLayout::setDraw(size_t index, sampling::Draw draw, int64_t row, Range adjusted) {
  draw.row = static_cast<int32_t>(row);
  draw.firstAdjustment = static_cast<int32_t>(adjusted.first);
  draw.adjustmentCount = static_cast<int32_t>(adjusted.count);
  // A greedy draw uses no key, and without one it need not be sent again.
  if (draw.inverseTemperature == 0)
    draw.keyLow = draw.keyHigh = 0;
  draws[index] = draw;
}

void ResultLayout::setExtras(size_t index, std::span<const uint32_t> mask,
                             std::optional<int32_t> topScores) {
  extras[index] = {.isMasked = !mask.empty(),
                   .isScored = topScores.has_value(),
                   .topCount = topScores.value_or(0)};
  masks[index] = mask;
}

void layOutResults(std::span<const SequenceStep> sequences, ResultLayout &layout) {
  auto isWanted = [](const SequenceStep &sequence) {
    return !sequence.isDropped && sequence.logitRows > 0;
  };
  layout.reset(std::ranges::count_if(sequences, [&](const SequenceStep &sequence) {
    return isWanted(sequence) && sequence.sampler;
  }));
  int64_t rows = 0;
  size_t index = 0;
  for (const SequenceStep &sequence : sequences) {
    int64_t firstRow = std::exchange(rows, rows + sequence.logitRows);
    if (!isWanted(sequence))
      continue;
    if (!sequence.sampler) {
      layout.hostLogits.push_back({firstRow, sequence.logitRows});
      continue;
    }
    layout.setDraw(index, sequence.sampler->draw(), firstRow,
                   layout.addAdjustments(sequence.sampler->adjustments()));
    layout.setExtras(index, sequence.mask, sequence.topScores);
    layout.slots[index++] = sequence.slot;
  }
}

int64_t bucketOf(int64_t rows) {
  return std::min<int64_t>(std::bit_ceil<uint64_t>(rows), dev::roundUp(rows, dev::matrixSize));
}

} // namespace ingot
