#include "runtime/engine/Upload.h"

#include "artifact/Validation.h"
#include "support/Progress.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace ingot {

static constexpr uint64_t maxStagingBytes = 32 << 20;

/// Random bytes that are finite in every float type, whatever the weight's layout: each 16-bit word
/// is about ±0.5 as f16, and about ±2^-15 as bf16 or as the top of an f32.
static std::vector<uint16_t> syntheticWords(uint64_t bytes) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): benchmarks should repeat.
  std::mt19937 random;
  std::vector<uint16_t> words((bytes + 1) / 2);
  for (uint16_t &word : words)
    word = 0x3800 | (random() & 0x803f);
  return words;
}

Status uploadWeights(artifact::Reader &artifact, driver::Device &device,
                     const DeviceMemory &memory) {
  uint64_t totalBytes = memory.plan.weightBytes();
  if (totalBytes == 0)
    return {};
  uint64_t stagingBytes = std::min(std::ranges::max(memory.plan.weights), maxStagingBytes);
  INGOT_ASSIGN(driver::PinnedBuffer staging, device.allocatePinned(stagingBytes));
  std::vector<uint16_t> noise = syntheticWords(artifact.hasSyntheticWeights() ? stagingBytes : 0);

  Progress progress("loading weights", totalBytes);
  for (size_t index = 0; index < memory.weights.size(); ++index) {
    const schema::WeightT &weight = *artifact.header().weights[index];
    const driver::DeviceBuffer &buffer = memory.weights[index];
    bool synthetic = artifact::isSynthetic(weight);
    std::span<const std::byte> source = std::as_bytes(std::span(noise));
    if (!synthetic && buffer.size != 0) {
      INGOT_ASSIGN(source, artifact.read(*weight.data));
    }
    for (uint64_t offset = 0; offset < buffer.size; offset += stagingBytes) {
      auto piece = staging.bytes().first(std::min(stagingBytes, buffer.size - offset));
      std::memcpy(piece.data(), source.data() + (synthetic ? 0 : offset), piece.size());
      INGOT_TRY(device.copyToDevice(buffer.address() + offset, piece));
      INGOT_TRY(device.synchronize());
      progress.advance(piece.size());
    }
  }
  return {};
}

} // namespace ingot
