// The memory that kernels can reach.
#pragma once

#include "simulator/Failure.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

namespace ingot::sim {

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t id = 0;     ///< Counts up from 1 and is never reused.
  bool pinned = false; ///< Host memory, whose address the host may use directly.

  /// Holds each byte XOR `storageMask`. Device memory is kept inverted, so that the zero pages of
  /// an untouched mapping cost nothing and read as all ones: a NaN in f32, f16 and bf16.
  std::byte *storage = nullptr;
  uint32_t storageMask = 0;

  bool contains(uint64_t first, uint64_t bytes) const {
    return first - address <= size && bytes <= size - (first - address);
  }
};

/// Not thread-safe: nothing may be allocated or released during a dispatch.
class Memory {
public:
  Memory() = default;
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  /// Device memory, full of NaN. Its addresses are unique in the process and fault when the host
  /// uses them. A gap follows it, and a released address is not handed out again soon.
  Expected<uint64_t> allocate(uint64_t bytes);
  /// Host memory that kernels may use too, full of NaN.
  Expected<void *> allocatePinned(uint64_t bytes);
  /// Frees either kind. Fails unless a live allocation starts at `address`.
  Expected<void> release(uint64_t address);

  /// The live allocation that holds `address`, or null.
  const Allocation *find(uint64_t address) const;
  /// By address.
  const std::map<uint64_t, Allocation> &allocations() const { return live; }

  // Each range must lie within one allocation, of either kind.
  Expected<void> write(uint64_t address, std::span<const std::byte> bytes);
  Expected<void> read(uint64_t address, std::span<std::byte> bytes) const;
  Expected<void> copy(uint64_t destination, uint64_t source, uint64_t bytes);
  Expected<void> fill(uint64_t address, uint8_t value, uint64_t bytes);

private:
  std::map<uint64_t, Allocation> live;
  uint64_t nextId = 1;
};

} // namespace ingot::sim
