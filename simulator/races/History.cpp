// Builds the graph of events, and searches it from the newest back.
#include "simulator/races/History.h"

#include <algorithm>

namespace ingot::sim {

Past History::join(Past first, Past second) {
  auto plainlyHolds = [&](Past whole, Past part) {
    return part == 0 || part == whole || part == nodes[whole].first || part == nodes[whole].second;
  };
  if (plainlyHolds(first, second))
    return first;
  if (plainlyHolds(second, first))
    return second;
  nodes.push_back({.first = first, .second = second});
  return nodes.size() - 1;
}

Past History::add(Past past, Stamp stamp) {
  nodes.push_back({.stamp = stamp, .first = past});
  return nodes.size() - 1;
}

bool History::includes(Past past, Stamp stamp) {
  constexpr size_t keptWalks = 16;
  if (past == 0 || stamp.clock == 0)
    return false;
  if (walks.size() == keptWalks && !walks.contains(past))
    walks.clear();
  auto [entry, isNew] = walks.try_emplace(past);
  Walk &walk = entry->second;
  if (isNew)
    walk.ahead.push_back(past);

  const uint32_t &known = walk.latestTimes[stamp.clock];
  for (; known < stamp.time && !walk.ahead.empty(); walk.ahead.pop_front()) {
    const Node &node = nodes[walk.ahead.front()];
    uint32_t &latest = walk.latestTimes[node.stamp.clock];
    latest = std::max(latest, node.stamp.time);
    for (Past earlier : {node.first, node.second})
      if (earlier != 0 && walk.met.insert(earlier).second)
        walk.ahead.push_back(earlier);
  }
  return known >= stamp.time;
}

} // namespace ingot::sim
