// Checks what a step is asked to do, and lays it out as every GPU is told it.
#pragma once

#include "artifact/Batch.h"
#include "artifact/Sampling.h"
#include "runtime/decoder/Capacity.h"
#include "runtime/decoder/DecoderProgram.h"
#include "runtime/kv_cache/KvCache.h"

namespace ingot {

/// The rows of a padded batch: a power of two, or whole tiles of a matrix product. Each further
/// tile takes as long as the first.
int64_t bucketOf(int64_t rows);

/// Those of an image's rows that belong to a step.
struct ImagePart {
  const Image *image = nullptr;
  int64_t spanTokens = 0;
  int64_t firstRow = 0;
  int64_t rows = 0;
};

struct ResultLayout;

/// What every GPU needs of it holds no pointer, so that it can go to another process.
struct StepLayout {
  /// With its padding.
  StepShape shape;
  Kernels kernels = Kernels::Fastest;
  bool asGraph = false;
  /// These two come before the step.
  std::vector<PageTableEdit> edits;
  std::vector<StateCopy> copies;

  /// The inputs of artifact/Batch.h.
  std::vector<batch::TokenRow> rows;
  std::vector<int32_t> starts;
  std::vector<int32_t> outputs;
  /// The rows of `image_rows` that are used.
  int64_t imageRows = 0;
  /// A row whose token is `~n` takes pick `n` of the step before. If any does, this many picks are
  /// enough, and a row that takes one of the end tokens becomes padding. A round takes its own
  /// drafter's picks, and keeps no row of an end token.
  int64_t earlierPicks = 0;
  std::vector<uint32_t> endTokens;

  /// Only for the first GPU, which computes those rows.
  std::vector<ImagePart> images;
  /// Only for the GPU that picks tokens, if the step's stages make draws.
  const ResultLayout *results = nullptr;
};

/// What is done with a step's logits, on the GPU whose logits are used.
struct ResultLayout {
  /// Of rows of logits, or of adjustments.
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
  };

  /// Leaves so many draws, which all only pad.
  void reset(size_t count);
  Range addAdjustments(std::span<const sampling::Adjustment> added);
  void setDraw(size_t index, sampling::Draw draw, int64_t row, Range adjusted);
  void setExtras(size_t index, std::span<const uint32_t> mask, std::optional<int32_t> topScores);

  /// These four have one entry for each pick.
  std::vector<sampling::Draw> draws;
  std::vector<sampling::Extras> extras;
  std::vector<std::span<const uint32_t>> masks;
  std::vector<int32_t> slots;
  std::vector<sampling::Adjustment> adjustments;
  std::vector<Range> hostLogits;
};

Status checkTokens(const schema::DecoderT &decoder, std::span<const uint32_t> tokens);

Status checkEdits(const schema::DecoderT &decoder, int64_t slots,
                  std::span<const int64_t> poolPages, std::span<const PageTableEdit> edits);

/// The step's shape without padding, if it is within `capacity` and the model's limits.
Result<StepShape> measureStep(const schema::DecoderT &decoder, const Capacity &capacity,
                              std::span<const SequenceStep> sequences);

/// Adds to the shape how long the sequences are, so roughly that few steps differ in it.
void measureKeys(std::span<const SequenceStep> sequences, StepShape &shape);

/// Whether the rows that read the most pages would keep the others waiting.
bool isUneven(int64_t mostPages, int64_t meanPages);

/// Sets the layout's images, and counts their rows.
void findImages(std::span<const SequenceStep> sequences, StepLayout &layout);

/// Sets the layout's rows, padded to its shape.
void layOutRows(std::span<const SequenceStep> sequences, StepLayout &layout);
/// Points the rows that take a pick at their draws in `earlier`, and fails if one has none.
Status layOutPicks(std::span<const SequenceStep> sequences, const ResultLayout &earlier,
                   int64_t slots, StepLayout &layout);
void layOutResults(std::span<const SequenceStep> sequences, ResultLayout &layout);

} // namespace ingot
