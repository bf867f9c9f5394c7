// Reads the declaration of a variable or a parameter.
#pragma once

#include "simulator/ptx/Tokens.h"

#include <optional>
#include <vector>

namespace ingot::sim::ptx {

enum class Space : uint8_t { Generic, Global, Shared, Local, Const, Param };

/// `name` has no dot.
std::optional<Space> findSpace(std::string_view name);
std::string_view nameOf(Space space);

constexpr uint32_t maxVariableBytes = 1 << 19;
constexpr uint32_t maxAlignment = 1 << 16;

struct Declaration {
  std::string_view name;
  Space space = Space::Generic;
  uint32_t alignment = 1;
  /// 0 for the shared array whose size the launch gives.
  uint32_t bytes = 0;
  /// It may be shorter than the variable, whose rest is zero.
  std::vector<std::byte> initial;
};

/// Reads from the state space to the end of the initializer. Nothing if no state space is next.
std::optional<Declaration> readDeclaration(Tokens &tokens);

inline uint32_t alignedUp(uint32_t offset, uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

} // namespace ingot::sim::ptx
