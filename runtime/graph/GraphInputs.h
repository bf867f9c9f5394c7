// Checks the inputs of a plain graph, and works out its dimensions from them.
#pragma once

#include "runtime/graph/GraphRunner.h"

namespace ingot {

struct ElementTraits {
  /// As NumPy has it.
  std::string_view name;
  /// NumPy's letter: b, f, i or u, and V for bfloat16.
  char kind;
  size_t bytes;
};
ElementTraits traitsOf(schema::ElementType type);

/// The value of each of the entry point's dimensions. Fails unless the inputs meet every
/// requirement of the graph.
Result<std::vector<int64_t>> bindDimensions(const schema::EntryPointT &entry,
                                            const HostTensors &inputs);

} // namespace ingot
