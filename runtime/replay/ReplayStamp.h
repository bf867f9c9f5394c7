// What the host and ReplayCheck.hip tell each other. Both compile it, so it includes nothing.
#pragma once

namespace ingot::replay {

/// A part of what the host has copied to the device for a step.
struct Piece {
  unsigned long long address;
  unsigned words;
  /// The step's number, plus the term of each word.
  unsigned digest;
};

inline constexpr unsigned maxPieces = 4096;

/// It travels with a step's inputs, without the pieces that are unused.
struct Stamp {
  /// Replays are counted from 1.
  unsigned number;
  unsigned pieceCount;
  /// Of each piece but an upload's last. The rows are the first upload, so a kernel that changes
  /// one can find its digest.
  unsigned pieceWords;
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
  unsigned long long rows, starts, outputs;
  int rowCount, startCount, outputCount;
};

inline constexpr unsigned threads = 32;

/// What a word at that place in its piece adds to the digest. No two words add the same.
constexpr unsigned digestTerm(unsigned place, unsigned word) {
  unsigned bits = (word + place * 0x7feb352d) * 0x9e3779b1;
  return (bits ^ bits >> 15) * 0x85ebca6b;
}

} // namespace ingot::replay
