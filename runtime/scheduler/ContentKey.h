// Names bytes for the prefix cache, which does not keep them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

using ContentKey = std::array<uint64_t, 2>;

/// The prefix cache trusts this hash. It is keyed with a secret of the process, so that one client
/// cannot craft bytes that collide with another's.
ContentKey contentKeyOf(std::span<const std::byte> bytes);

} // namespace ingot
