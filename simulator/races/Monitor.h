// What an interpreter tells the checks on global memory, whatever its instruction set.
#pragma once

#include <cstdint>
#include <span>

namespace ingot::sim {

/// "Atomic" means of agent scope or wider. An atomic of a narrower scope is a plain access to every
/// other workgroup.
enum class Touch : uint8_t {
  Read,
  ConstantRead, ///< Through a cache that no acquire refreshes.
  Write,
  MaybeAtomicWrite, ///< Where an atomic store and a plain one are the same instruction.
  AtomicRead,
  AtomicWrite,
  AtomicUpdate,
  AtomicFetch, ///< An update that returns the old value.
};

constexpr bool writes(Touch touch) {
  return touch != Touch::Read && touch != Touch::ConstantRead && touch != Touch::AtomicRead;
}
constexpr bool isAtomic(Touch touch) { return touch >= Touch::AtomicRead; }
/// Whether it can tell a strand what another workgroup has done.
constexpr bool polls(Touch touch) {
  return touch == Touch::AtomicRead || touch == Touch::AtomicFetch;
}

/// Who accesses memory, and how. A strand is what runs in order: a wave, or a thread of PTX.
struct Access {
  uint32_t strand; ///< Its number in the workgroup.
  uint32_t site;   ///< The instruction, below `GridJob::sites`. A site always has the same `touch`.
  Touch touch;
  uint32_t bytes; ///< For each lane. Those of a site may vary.
};

/// The steps that releases, acquires and barriers are made of. Those of one set happen in the order
/// given here.
namespace step {
enum : uint8_t {
  AwaitLoads = 1,   ///< Earlier loads and fetches are complete.
  AwaitStores = 2,  ///< So are earlier stores, updates and write-backs.
  WriteBack = 4,    ///< Once complete, it has released all that came before it.
  Acquire = 8,      ///< What the complete atomics have read reaches the strand's compute unit.
  Refresh = 16,     ///< What has reached it, also through a barrier, orders later accesses.
  Release = 32,     ///< Later atomics publish all that came before, if none of it is incomplete.
  Arrive = 64,      ///< The next barrier passes on the complete accesses.
  ArriveEarly = 128 ///< It passes on the incomplete ones too.
};
/// Whole fences of agent scope. One goes before an atomic that releases, or after one that
/// acquires.
constexpr uint8_t releaseFence = AwaitLoads | AwaitStores | Release;
constexpr uint8_t acquireFence = AwaitLoads | Acquire | Refresh;
} // namespace step

/// Watches one workgroup at a time. Any call may fault.
class Monitor {
public:
  virtual ~Monitor() = default;

  /// Call it after the bounds check and before the access, for allocations only. Each lane is at
  /// `base` plus its offset, and an inactive one repeats an active one's. Returns whether the
  /// strand seems to wait, and so should end its turn after this access.
  virtual bool access(const Access &access, uint64_t base, std::span<const uint32_t> offsets) = 0;
  bool accessOne(const Access &what, uint64_t address) {
    static constexpr uint32_t oneLane[] = {0};
    return access(what, address, oneLane);
  }

  /// Unless this is set, no strand waits, and the calls below do nothing and may be left out.
  const bool takesTurns;

  virtual void order(uint32_t /*strand*/, uint8_t /*steps*/) {}
  /// These strands, which have all arrived, pass a barrier.
  virtual void meet(std::span<const uint32_t> /*strands*/) {}
  /// A whole barrier that orders the global accesses of these strands.
  void barrier(std::span<const uint32_t> strands) {
    for (uint32_t strand : strands)
      order(strand, step::ArriveEarly);
    meet(strands);
    for (uint32_t strand : strands)
      order(strand, step::Refresh);
  }

protected:
  explicit Monitor(bool takesTurns) : takesTurns(takesTurns) {}
};

} // namespace ingot::sim
