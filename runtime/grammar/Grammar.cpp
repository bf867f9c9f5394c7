// A language of byte strings, as a network of states that may call each other.
#include "runtime/grammar/Grammar.h"

#include <algorithm>
#include <array>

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

State Grammar::textThrough(std::string_view marker, State next, State instead) {
  State matchedNone = declare();
  State matchedOne = declare();
  State matchedMore = next;
  auto opening = static_cast<uint8_t>(marker.front());
  for (size_t matched = marker.size(); matched-- > 0;) {
    auto expected = static_cast<uint8_t>(marker[matched]);
    auto [low, high] = std::minmax(opening, expected);
    State ways = either(instead, bytes(expected, expected, matchedMore));
    if (matched > 0)
      ways = either(ways, bytes(opening, opening, matchedOne));
    ways = either(ways, bytes(0, low - 1, matchedNone));
    ways = either(ways, bytes(low + 1, high - 1, matchedNone));
    matchedMore = either(ways, bytes(high + 1, UINT8_MAX, matchedNone));
    if (matched == 1)
      define(matchedOne, matchedMore);
  }
  define(matchedNone, matchedMore);
  return matchedNone;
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
