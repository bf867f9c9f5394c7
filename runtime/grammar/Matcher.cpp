// Follows a text through a grammar, a few bytes at a time.
#include "runtime/grammar/Matcher.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ingot::grammar {
namespace {

constexpr uint32_t unknownStep = UINT32_MAX;
/// Work is counted in comparisons of a byte. The limit is some tens of milliseconds.
constexpr size_t maxWork = 16 << 20;
constexpr size_t workOfExpanding = 32;
constexpr size_t maxRememberedBytes = 2 << 20;
/// Within one walk of a vocabulary.
constexpr size_t maxBytesOfWalk = 8 << 20;
constexpr size_t maxFrames = 1 << 20;

} // namespace

Matcher::Matcher(std::shared_ptr<const Grammar> grammar) : grammar(std::move(grammar)) {
  restart(expand({{this->grammar->start(), 0}}));
}

bool Matcher::isExhausted() const { return work > maxWork || frames.size() > maxFrames; }

size_t Matcher::memoryBytes() const {
  // With its node in the map.
  constexpr size_t frameBytes = 80;
  return rememberedBytes + frames.size() * frameBytes + allowed.size() * sizeof(uint32_t);
}

void Matcher::restart(const Position &position) {
  positions.clear();
  positionIds.clear();
  steps.clear();
  rememberedBytes = 0;
  allowedAt.reset();
  remember({});
  current = remember(position);
}

uint32_t Matcher::remember(const Position &position) {
  auto [entry, isNew] = positionIds.try_emplace(position, positions.size());
  if (isNew) {
    positions.push_back(position);
    steps.emplace_back().fill(unknownStep);
    rememberedBytes += sizeof(steps[0]) + 2 * sizeof(Reading) * position.readings.size();
  }
  return entry->second;
}

uint32_t Matcher::idOf(const Frame &frame) {
  auto [entry, isNew] = frameIds.try_emplace(frame, frames.size());
  if (isNew)
    frames.push_back(frame);
  return entry->second;
}

void Matcher::continueRepeat(Frame frame, std::vector<Reading> &pending) {
  const Node &repeat = (*grammar)[frame.repeat];
  if (frame.finishedRounds >= repeat.least)
    pending.push_back({repeat.next, frame.parent});
  if (frame.finishedRounds >= repeat.most)
    return;
  // Rounds past the least are all alike when there is no most.
  if (repeat.most == unbounded)
    frame.finishedRounds = std::min(frame.finishedRounds, repeat.least);
  pending.push_back({repeat.other, idOf(frame)});
}

Matcher::Position Matcher::expand(std::vector<Reading> pending) {
  Position position;
  std::unordered_set<uint64_t> seen;
  while (!pending.empty()) {
    work += workOfExpanding;
    if (isExhausted())
      return {};
    Reading reading = pending.back();
    pending.pop_back();
    if (!seen.insert(uint64_t{reading.state} << 32 | reading.frame).second)
      continue;
    const Node &node = (*grammar)[reading.state];
    switch (node.kind) {
    case Node::Kind::Dead:
      break;
    case Node::Kind::Byte:
      position.readings.push_back(reading);
      break;
    case Node::Kind::Fork:
      pending.push_back({node.next, reading.frame});
      pending.push_back({node.other, reading.frame});
      break;
    case Node::Kind::Repeat:
      continueRepeat({reading.state, 0, reading.frame}, pending);
      break;
    case Node::Kind::Tally:
      if (Frame frame = frames[reading.frame]; frame.finishedRounds++ < node.most)
        pending.push_back({node.next, idOf(frame)});
      break;
    case Node::Kind::End:
      if (reading.frame == 0) {
        position.isComplete = true;
      } else {
        Frame frame = frames[reading.frame];
        ++frame.finishedRounds;
        continueRepeat(frame, pending);
      }
      break;
    }
  }
  std::ranges::sort(position.readings);
  return position;
}

Matcher::Position Matcher::step(const Position &from, uint8_t byte) {
  std::string_view marker = grammar->rawEnd();
  auto isAt = [&](size_t index) {
    return marker.substr(index).starts_with(static_cast<char>(byte));
  };
  size_t matched = isAt(from.rawEndBytes) ? from.rawEndBytes + 1 : static_cast<size_t>(isAt(0));
  bool endsRawText = matched == marker.size();
  std::vector<Reading> moved;
  for (Reading reading : from.readings) {
    const Node &node = (*grammar)[reading.state];
    if (node.least <= byte && byte <= node.most && !(node.isRaw && endsRawText))
      moved.push_back({node.next, reading.frame});
  }
  work += from.readings.size();
  Position reached = expand(std::move(moved));
  if (!reached.readings.empty() && !endsRawText)
    reached.rawEndBytes = matched;
  return reached;
}

/// Also notes the step for the bytes around this one that no reading tells apart from it.
uint32_t Matcher::learnStep(uint32_t place, uint8_t byte) {
  Position reached = step(positions[place], byte);
  if (isExhausted())
    return 0;
  uint32_t first = 0, end = steps[place].size();
  auto partAt = [&](uint32_t bound) {
    if (bound <= byte)
      first = std::max(first, bound);
    else
      end = std::min(end, bound);
  };
  for (Reading reading : positions[place].readings) {
    partAt((*grammar)[reading.state].least);
    partAt((*grammar)[reading.state].most + 1);
  }
  for (uint8_t ofMarker : grammar->rawEnd()) {
    partAt(ofMarker);
    partAt(ofMarker + 1);
  }
  uint32_t id = remember(reached);
  std::fill(steps[place].begin() + first, steps[place].begin() + end, id);
  return id;
}

uint32_t Matcher::follow(std::string_view bytes) {
  uint32_t place = current;
  for (uint8_t byte : bytes) {
    if (place == 0 || isExhausted())
      return 0;
    place = steps[place][byte] != unknownStep ? steps[place][byte] : learnStep(place, byte);
  }
  return place;
}

bool Matcher::allows(std::string_view bytes) { return follow(bytes) != 0; }

const std::vector<uint32_t> *Matcher::allowedOf(const TokenTree &tree) {
  if (allowedAt == current)
    return &allowed;
  if (callsToSkip > 0) {
    --callsToSkip;
    return nullptr;
  }
  allowedAt.reset();
  allowed.assign((tree.tokens + 31) / 32, 0);
  // This takes nothing from the work that single tokens may need afterwards.
  size_t workBefore = work;
  auto isTooMuch = [&] {
    return isExhausted() || work - workBefore > maxWork / 4 || frames.size() > maxFrames / 2 ||
           rememberedBytes > maxBytesOfWalk;
  };

  // The position after each byte of the present prefix.
  std::vector<uint32_t> places(tree.longestPiece + 1, current);
  size_t index = 0;
  while (index < tree.nodes.size()) {
    const TokenTree::Node &node = tree.nodes[index];
    uint32_t place = steps[places[node.depth]][node.byte];
    if (place == unknownStep) {
      place = isTooMuch() ? 0 : learnStep(places[node.depth], node.byte);
      if (isTooMuch())
        break;
    }
    if (place != 0 && node.token != TokenTree::noToken)
      allowed[node.token / 32] |= 1U << node.token % 32;
    places[node.depth + 1] = place;
    index = place == 0 ? node.end : index + 1;
  }
  work = workBefore;
  if (index < tree.nodes.size()) {
    callsToSkip = std::exchange(nextSkip, 4 * nextSkip);
    return nullptr;
  }
  allowedAt = current;
  return &allowed;
}

const std::vector<uint32_t> *Matcher::allowedAfter(std::string_view bytes, const TokenTree &tree,
                                                   bool &isComplete) {
  // What may never come must not use up the limits of what does.
  if (callsToSkip > 0 || frames.size() > maxFrames / 4)
    return nullptr;
  std::tuple before(current, work, callsToSkip, nextSkip);
  current = follow(bytes);
  isComplete = positions[current].isComplete;
  const std::vector<uint32_t> *found = isExhausted() ? nullptr : allowedOf(tree);
  std::tie(current, work, callsToSkip, nextSkip) = before;
  return found;
}

void Matcher::advance(std::string_view bytes) {
  current = follow(bytes);
  if (!isExhausted())
    work = 0;
  if (rememberedBytes > maxRememberedBytes)
    restart(Position(positions[current]));
}

} // namespace ingot::grammar
