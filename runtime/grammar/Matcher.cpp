// Follows a text through a grammar, a few bytes at a time.
#include "runtime/grammar/Matcher.h"

#include <algorithm>
#include <unordered_set>

namespace ingot::grammar {
namespace {

constexpr uint32_t unknownStep = UINT32_MAX;
/// Work is counted in comparisons of a byte. The limit is some tens of milliseconds.
constexpr size_t maxWork = 16 << 20;
constexpr size_t workOfExpanding = 32;
constexpr size_t maxRememberedBytes = 4 << 20;
constexpr size_t maxFrames = 1 << 20;

} // namespace

Matcher::Matcher(std::shared_ptr<const Grammar> grammar) : grammar(std::move(grammar)) {
  restart(expand({{this->grammar->start(), 0}}));
}

bool Matcher::isExhausted() const { return work > maxWork || frames.size() > maxFrames; }

size_t Matcher::memoryBytes() const {
  // With its node in the map.
  constexpr size_t frameBytes = 80;
  return rememberedBytes + frames.size() * frameBytes;
}

void Matcher::restart(const Position &position) {
  positions.clear();
  positionIds.clear();
  steps.clear();
  rememberedBytes = 0;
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

uint32_t Matcher::follow(std::string_view bytes) {
  uint32_t place = current;
  for (uint8_t byte : bytes) {
    if (place == 0 || isExhausted())
      return 0;
    if (steps[place][byte] == unknownStep) {
      uint32_t reached = remember(step(positions[place], byte));
      steps[place][byte] = reached;
    }
    place = steps[place][byte];
  }
  return place;
}

bool Matcher::allows(std::string_view bytes) { return follow(bytes) != 0; }

void Matcher::advance(std::string_view bytes) {
  current = follow(bytes);
  if (!isExhausted())
    work = 0;
  if (rememberedBytes > maxRememberedBytes)
    restart(Position(positions[current]));
}

} // namespace ingot::grammar
