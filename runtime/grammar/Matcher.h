// Follows a text through a grammar, a few bytes at a time.
#pragma once

#include "runtime/grammar/Grammar.h"
#include "runtime/grammar/TokenTree.h"

#include <array>
#include <compare>
#include <map>
#include <memory>
#include <optional>

namespace ingot::grammar {

/// Keeps every way in which the text so far can be read. Sets of readings, and the steps between
/// them, are remembered, so trying a whole vocabulary costs little more than a lookup for each
/// byte.
class Matcher {
public:
  explicit Matcher(std::shared_ptr<const Grammar> grammar);

  /// Whether the text so far, followed by `bytes`, starts a text of the language.
  bool allows(std::string_view bytes);
  /// The tokens whose bytes it allows, as bit t % 32 of word t / 32. Null if finding them all is
  /// too much work. They are valid until the next call, and every call must have the same tree.
  const std::vector<uint32_t> *allowedOf(const TokenTree &tree);
  /// The same after `bytes`, which it does not take. It then says whether that text `isComplete`.
  const std::vector<uint32_t> *allowedAfter(std::string_view bytes, const TokenTree &tree,
                                            bool &isComplete);
  void advance(std::string_view bytes);
  /// Whether the text so far is in the language.
  bool isComplete() const { return positions[current].isComplete; }
  /// Whether the work between two advances has passed its limit. Nothing is allowed from then on.
  bool isExhausted() const;
  /// About the memory of what it remembers.
  size_t memoryBytes() const;

private:
  /// A repeat that is under way.
  struct Frame {
    State repeat;
    /// A call has but one round, so its tallies are counted here.
    uint32_t finishedRounds;
    uint32_t parent;
    auto operator<=>(const Frame &) const = default;
  };
  struct Reading {
    State state;
    uint32_t frame;
    auto operator<=>(const Reading &) const = default;
  };
  struct Position {
    /// Each waits for a byte.
    std::vector<Reading> readings;
    bool isComplete = false;
    /// How much of the marker that ends raw text the text ends with.
    size_t rawEndBytes = 0;
    auto operator<=>(const Position &) const = default;
  };

  void restart(const Position &position);
  uint32_t remember(const Position &position);
  Position step(const Position &from, uint8_t byte);
  uint32_t learnStep(uint32_t place, uint8_t byte);
  uint32_t follow(std::string_view bytes);
  Position expand(std::vector<Reading> pending);
  uint32_t idOf(const Frame &frame);
  void continueRepeat(Frame frame, std::vector<Reading> &pending);

  std::shared_ptr<const Grammar> grammar;
  /// Frame 0 is the bottom of every stack.
  std::vector<Frame> frames = {{}};
  std::map<Frame, uint32_t> frameIds;
  /// Position 0 is that of a text which has left the language.
  std::vector<Position> positions;
  std::map<Position, uint32_t> positionIds;
  std::vector<std::array<uint32_t, 256>> steps;
  size_t rememberedBytes = 0;
  uint32_t current = 0;
  size_t work = 0;
  /// The last result of `allowedOf`, and its position. Inside a string, that stays the same.
  std::vector<uint32_t> allowed;
  std::optional<uint32_t> allowedAt;
  /// After giving up, it leaves out some calls: more each time.
  size_t callsToSkip = 0;
  size_t nextSkip = 4;
};

} // namespace ingot::grammar
