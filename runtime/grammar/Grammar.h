// A language of byte strings, as a network of states that may call each other.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::grammar {

/// A place in a text. It stands for everything that may follow there.
using State = uint32_t;
/// Nothing may follow, not even the end.
inline constexpr State deadEnd = 0;
/// The end of a rule, or of the whole text. A rule is any state whose paths lead here.
inline constexpr State ruleEnd = 1;
inline constexpr uint32_t unbounded = UINT32_MAX;

struct Node {
  enum class Kind : uint8_t { Dead, End, Byte, Fork, Repeat, Tally };
  Kind kind = Kind::Dead;
  /// A byte that may not complete the marker that ends raw text.
  bool isRaw = false;
  State next = deadEnd;
  /// A fork's second way, or the rule that is repeated.
  State other = deadEnd;
  /// The range of a byte, or of the number of repeats or tallies.
  uint32_t least = 0;
  uint32_t most = 0;
};

/// Built from the end of a text to its start: each method takes the state that comes next.
class Grammar {
public:
  State bytes(uint8_t least, uint8_t most, State next);
  State text(std::string_view literal, State next);
  State either(State first, State second);
  State repeat(State rule, uint32_t least, uint32_t most, State next);
  State call(State rule, State next) { return repeat(rule, 1, 1, next); }
  /// Counts one, and goes on unless that makes more than `most` in this `call` of the rule. The
  /// caller sees to it that whatever passes can still end.
  State tally(uint32_t most, State next);

  struct Exit {
    std::string_view marker;
    State next;
  };
  /// Any bytes up to the first of the markers, then its `next`. Before that, the text may also go
  /// on with `instead`.
  State textThrough(const std::vector<Exit> &exits, State instead = deadEnd);

  /// Raw text has no escapes, so whatever else its rule allows, it cannot hold the marker that ends
  /// it. A grammar has one such marker, whose first byte must not occur in it again.
  void endRawTextAt(std::string_view marker) { rawEndMarker = marker; }
  State rawBytes(uint8_t least, uint8_t most, State next);
  std::string_view rawEnd() const { return rawEndMarker; }

  /// A state that can be used before it is defined, for recursion.
  State declare();
  void define(State declared, State definition);

  /// Removes the states from which no text can end, so that whatever has been matched can always be
  /// completed. Fails if that leaves nothing, or if a rule calls itself before reading a byte.
  Status finish(State start);

  /// Counts work that may add no state, such as reading a schema again. Fails past a limit that all
  /// of this grammar's schemas share.
  Status spend(size_t values);

  /// States past the limit are not stored, and `finish` fails.
  bool isTooLarge() const;
  size_t memoryBytes() const { return nodes.capacity() * sizeof(Node); }
  State start() const { return first; }
  const Node &operator[](State state) const { return nodes[state]; }

private:
  State add(const Node &node);
  void removeDeadEnds();
  bool recursesWithoutReading() const;

  std::vector<Node> nodes = {{Node::Kind::Dead}, {Node::Kind::End}};
  State first = deadEnd;
  size_t spent = 0;
  std::string rawEndMarker;
};

} // namespace ingot::grammar
