#include "runtime/team/LinkCheck.h"

namespace ingot {

/// RCCL has other protocols for small messages than for large ones.
static constexpr std::array<size_t, 2> messageFloats = {256, 1 << 18};

/// Small whole numbers, whose sums are exact in any order.
static float valueOf(size_t rank, size_t index, size_t floats) {
  return static_cast<float>((rank + 1) * ((index + floats / 7) % 251 + 1));
}

Result<LinkCheck> LinkCheck::allocate(driver::Device &device, size_t ranks) {
  LinkCheck check;
  check.ranks = ranks;
  size_t bytes = (ranks + 2) * messageFloats.back() * sizeof(float);
  INGOT_ASSIGN(check.buffer.device, device.allocate(bytes));
  INGOT_ASSIGN(check.buffer.host, device.allocatePinned(bytes));
  return check;
}

Status LinkCheck::run(RankEngine &engine) const {
  driver::DeviceAddress start = buffer.device.address();
  for (size_t floats : messageFloats) {
    std::span<float> all = buffer.hostAs<float>().first((ranks + 2) * floats);
    std::ranges::fill(all, 0);
    for (size_t index = 0; index < floats; ++index)
      all[index] = valueOf(engine.program().rank, index, floats);
    INGOT_TRY(engine.device().copyToDevice(start, std::as_bytes(all)));
    INGOT_TRY(
        engine.executor.communicator->allReduce(start, start + floats * sizeof(float), floats));
    INGOT_TRY(
        engine.executor.communicator->allGather(start, start + 2 * floats * sizeof(float), floats));
    INGOT_TRY(engine.device().copyToHost(std::as_writable_bytes(all), start));
    INGOT_TRY(engine.executor.wait());

    size_t wrong = 0;
    for (size_t index = 0; index < floats; ++index) {
      float sum = 0;
      bool isGathered = true;
      for (size_t rank = 0; rank < ranks; ++rank) {
        sum += valueOf(rank, index, floats);
        isGathered &= all[(rank + 2) * floats + index] == valueOf(rank, index, floats);
      }
      wrong += !isGathered || all[floats + index] != sum;
    }
    if (wrong != 0)
      return fail(
          "data is corrupted on its way between the GPUs: a test all-reduce and all-gather got "
          "{} of {} values wrong. Try NCCL_P2P_DISABLE=1, check the host's IOMMU and PCIe ACS "
          "settings, or compile with --layer-split",
          wrong, floats);
  }
  return {};
}

} // namespace ingot
