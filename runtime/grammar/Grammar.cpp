// A language of byte strings, as a network of states that may call each other.
#include "runtime/grammar/Grammar.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace ingot::grammar {

using Kind = Node::Kind;

static constexpr size_t maxStates = 500'000;
static constexpr size_t maxSpent = 1 << 20;

Status Grammar::spend(size_t values) {
  spent += values;
  if (spent > maxSpent)
    return fail(
        "its patterns, and what its '$ref's and choices lead to, exceed the limit of {} characters "
        "and values",
        maxSpent);
  return {};
}

bool Grammar::isTooLarge() const { return nodes.size() >= maxStates; }

State Grammar::add(const Node &node) {
  if (isTooLarge())
    return deadEnd;
  nodes.push_back(node);
  return nodes.size() - 1;
}

State Grammar::bytes(uint8_t least, uint8_t most, State next) {
  return add({.kind = Kind::Byte, .next = next, .least = least, .most = most});
}

State Grammar::text(std::string_view literal, State next) {
  for (size_t index = literal.size(); index-- > 0;)
    next = bytes(literal[index], literal[index], next);
  return next;
}

State Grammar::either(State first, State second) {
  if (first == deadEnd || second == deadEnd)
    return first == deadEnd ? second : first;
  return add({.kind = Kind::Fork, .next = first, .other = second});
}

State Grammar::repeat(State rule, uint32_t least, uint32_t most, State next) {
  if (least > most)
    return deadEnd;
  return add({.kind = Kind::Repeat, .next = next, .other = rule, .least = least, .most = most});
}

State Grammar::tally(uint32_t most, State next) {
  return add({.kind = Kind::Tally, .next = next, .most = most});
}

State Grammar::rawBytes(uint8_t least, uint8_t most, State next) {
  return add({.kind = Kind::Byte, .isRaw = true, .next = next, .least = least, .most = most});
}

State Grammar::textThrough(const std::vector<Exit> &exits, State instead) {
  // A state stands for the longest end of the text that starts a marker.
  std::map<std::string, State, std::less<>> states = {{"", declare()}};
  std::set<uint8_t> markerBytes;
  for (const Exit &exit : exits) {
    markerBytes.insert(exit.marker.begin(), exit.marker.end());
    for (size_t length = 1; length < exit.marker.size(); ++length)
      states.emplace(exit.marker.substr(0, length), declare());
  }
  auto stateAfter = [&](std::string_view text) {
    for (const Exit &exit : exits)
      if (text.ends_with(exit.marker))
        return exit.next;
    while (!states.contains(text))
      text.remove_prefix(1);
    return states.find(text)->second;
  };
  State none = states[""];
  for (const auto &[matched, state] : states) {
    State ways = instead;
    unsigned least = 0;
    for (uint8_t byte : markerBytes) {
      if (State next = stateAfter(matched + static_cast<char>(byte)); next != none) {
        ways = either(ways, byte > least ? bytes(least, byte - 1, none) : deadEnd);
        ways = either(ways, bytes(byte, byte, next));
        least = byte + 1;
      }
    }
    define(state, either(ways, least <= UINT8_MAX ? bytes(least, UINT8_MAX, none) : deadEnd));
  }
  return none;
}

State Grammar::declare() { return add({.kind = Kind::Fork}); }

void Grammar::define(State declared, State definition) {
  if (declared != deadEnd)
    nodes[declared].next = definition;
}

void Grammar::removeDeadEnds() {
  std::vector<std::vector<State>> users(nodes.size());
  for (State state = 0; state < nodes.size(); ++state) {
    users[nodes[state].next].push_back(state);
    if (nodes[state].other != deadEnd)
      users[nodes[state].other].push_back(state);
  }
  std::vector<bool> isLive(nodes.size());
  auto canEnd = [&](const Node &node) -> bool {
    if (node.kind == Kind::Fork)
      return isLive[node.next] || isLive[node.other];
    if (node.kind == Kind::Repeat)
      return isLive[node.next] && (node.least == 0 || isLive[node.other]);
    return isLive[node.next] && node.least <= node.most;
  };
  isLive[ruleEnd] = true;
  for (std::vector<State> pending = {ruleEnd}; !pending.empty();) {
    State live = pending.back();
    pending.pop_back();
    for (State user : users[live]) {
      if (!isLive[user] && canEnd(nodes[user])) {
        isLive[user] = true;
        pending.push_back(user);
      }
    }
  }
  for (State state = 0; state < nodes.size(); ++state)
    if (!isLive[state])
      nodes[state] = {};
}

bool Grammar::recursesWithoutReading() const {
  auto reachedAtOnce = [](const Node &node) {
    return std::array{node.kind == Kind::Fork ? node.next : deadEnd, node.other};
  };
  // Peels off the states that nothing leads to. What remains lies on or behind a cycle.
  std::vector<uint32_t> entries(nodes.size());
  for (const Node &node : nodes)
    for (State target : reachedAtOnce(node))
      ++entries[target];
  std::vector<State> peeled;
  for (State state = 0; state < nodes.size(); ++state)
    if (entries[state] == 0)
      peeled.push_back(state);
  for (size_t index = 0; index < peeled.size(); ++index)
    for (State target : reachedAtOnce(nodes[peeled[index]]))
      if (--entries[target] == 0)
        peeled.push_back(target);
  // The dead end leads to itself.
  return peeled.size() + 1 < nodes.size();
}

Status Grammar::finish(State start) {
  if (isTooLarge())
    return fail("it needs more than {} states, which is the limit", maxStates);
  if (recursesWithoutReading())
    return fail("a '$ref' leads back to itself with no object or array between");
  removeDeadEnds();
  if (nodes[start].kind == Kind::Dead)
    return fail("no value satisfies it");
  first = start;
  return {};
}

} // namespace ingot::grammar
