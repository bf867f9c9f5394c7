// What the host and ReplayCheck.hip tell each other. Both compile it, so it includes nothing.
#pragma once

namespace ingot::replay {

/// A part of what the host has copied to the device for a step.
struct Piece {
  unsigned long long address;
  unsigned words;
  /// Of the step's number, then of each word.
  unsigned digest;
};

inline constexpr unsigned maxPieces = 4096;

/// It travels with a step's inputs, without the pieces that are unused.
struct Stamp {
  /// Replays are counted from 1.
  unsigned number;
  unsigned pieceCount;
  alignas(16) Piece pieces[maxPieces];
};

/// It comes back with the results.
struct Receipt {
  /// The stamp's, as the graph's last kernel saw it.
  unsigned number;
  /// Never cleared.
  unsigned isStale;
};

/// The inputs that say which memory a step touches, with the number of entries in each.
struct Indices {
  unsigned long long rows, starts, outputs, draws;
  int rowCount, startCount, outputCount, drawCount;
};

inline constexpr unsigned threads = 32;

/// A change of either argument alone always changes the result.
constexpr unsigned digestWith(unsigned digest, unsigned word) {
  return ((digest << 13 | digest >> 19) ^ word) * 0x9e3779b1;
}

} // namespace ingot::replay
