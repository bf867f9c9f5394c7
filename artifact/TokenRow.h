// One row of a step; see artifact/Batch.h. Kernels compile this file too, so it includes nothing.
#pragma once

namespace ingot::batch {

/// The position of a row that only fills a graph's batch. It reads and writes no page. Only
/// variants that limit `sequence_tokens` to 1 accept such rows, each as a sequence of its own.
inline constexpr int paddingPosition = -1;

struct TokenRow {
  int token = 0;
  int position = paddingPosition;
  /// The sequence's row in each page table, which is int32[slots][pagesPerSequence]. Kernels read
  /// only entries for pages that the group's `keep_first` and `keep_last` keep alive.
  int slot = 0;
  /// The positions [spanBegin, spanEnd) of the span that holds this token; both 0 outside spans.
  int spanBegin = 0;
  int spanEnd = 0;
  /// The token's row of `image_rows`, or -1 if it is no part of an image.
  int imageRow = -1;
};

} // namespace ingot::batch
