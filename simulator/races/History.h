// What happens before what, in one run of a grid.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace ingot::sim {

/// Stands for the events of one clock up to a time. No event has clock 0.
struct Stamp {
  uint32_t clock = 0;
  uint32_t time = 0;
};

/// A set of events that never changes. 0 is the empty one.
using Past = uint32_t;

/// Does the work of vector clocks. Those would be copied at each link of a chain of atomics, which
/// takes time in the square of the grid. Here a union is a node of a graph, and only a question
/// about a shared byte walks the graph.
class History {
public:
  /// The first time of a new clock.
  Stamp newClock() { return {++clocks, 1}; }
  Past join(Past first, Past second);
  Past add(Past past, Stamp stamp);
  bool includes(Past past, Stamp stamp);

private:
  struct Node {
    Stamp stamp;
    Past first = 0;
    Past second = 0;
  };

  /// A walk from one node, as far as the questions about it have needed.
  struct Walk {
    std::unordered_map<uint32_t, uint32_t> latestTimes;
    std::unordered_set<Past> met;
    std::deque<Past> ahead;
  };

  uint32_t clocks = 0;
  std::vector<Node> nodes = {Node()};
  std::unordered_map<Past, Walk> walks;
};

} // namespace ingot::sim
