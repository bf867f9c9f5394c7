// What the host tells TokenFeed.hip. Both compile it, so it includes no system header.
#pragma once

namespace ingot::feed {

inline constexpr unsigned threads = 64;
inline constexpr unsigned maxEndTokens = 16;

struct Arguments {
  /// The addresses of TokenRow[rowCount], and of the picks.
  unsigned long long rows, picks;
  /// That of the step's replay::Stamp, or 0 if it is not checked.
  unsigned long long stamp;
  /// Only the rows from `firstRow` on take picks.
  unsigned firstRow;
  unsigned rowCount;
  /// The tokens that can be picked.
  unsigned choices;
  /// Those that are not used are no token.
  unsigned endTokens[maxEndTokens];
};

/// The token of the pick after the last that a sequence keeps of its round.
inline constexpr int refusedToken = -1;

/// The addresses are of a round's rows, starts, draws and picks, of `maxEndTokens` tokens, and of
/// the count of each sequence's kept rows.
struct Judging {
  unsigned long long rows, starts, draws, picks, endTokens, kept;
  unsigned sequences;
  /// For counting a round's work where there are no weights.
  unsigned keepsAll;
};

} // namespace ingot::feed
