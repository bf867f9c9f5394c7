// Turns the width of a memory access into a constant, so that each lane's copy is one move.
#pragma once

#include <type_traits>

namespace ingot::sim {

template <class Use>
[[gnu::always_inline]] inline auto withAccessWidth(unsigned bytes, Use use) {
  switch (bytes) {
  case 1:
    return use(std::integral_constant<unsigned, 1>{});
  case 2:
    return use(std::integral_constant<unsigned, 2>{});
  case 4:
    return use(std::integral_constant<unsigned, 4>{});
  case 8:
    return use(std::integral_constant<unsigned, 8>{});
  case 12:
    return use(std::integral_constant<unsigned, 12>{});
  default:
    return use(std::integral_constant<unsigned, 16>{});
  }
}

} // namespace ingot::sim
