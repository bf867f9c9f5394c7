#include "runtime/exec/Weights.h"

#include "artifact/Validation.h"
#include "support/Progress.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <random>

namespace ingot::exec {

static constexpr uint64_t maxStagingBytes = 32 << 20;
/// How far the reading of the file runs ahead of the copying.
static constexpr uint64_t batchBytes = 128 << 20;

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

namespace {

/// A weight whose bytes have passed their checksum. A synthetic one has none.
struct CheckedWeight {
  const driver::DeviceBuffer *buffer = nullptr;
  std::span<const std::byte> bytes;
};

} // namespace

/// Reads the weights from number `first` on, until they make a batch.
static Result<std::vector<CheckedWeight>>
readBatch(artifact::Reader &artifact, std::span<const driver::DeviceBuffer> buffers, size_t first) {
  std::vector<CheckedWeight> batch;
  uint64_t bytes = 0;
  for (size_t index = first; index < buffers.size() && bytes < batchBytes; ++index) {
    const schema::WeightT &weight = *artifact.header().weights[index];
    CheckedWeight &checked = batch.emplace_back(CheckedWeight{&buffers[index]});
    if (!artifact::isSynthetic(weight) && checked.buffer->size != 0) {
      INGOT_ASSIGN(checked.bytes, artifact.read(*weight.data));
    }
    bytes += checked.bytes.size();
  }
  return batch;
}

Status copyWeights(artifact::Reader &artifact, driver::Device &device,
                   std::span<const driver::DeviceBuffer> buffers) {
  uint64_t totalBytes = 0;
  uint64_t stagingBytes = 0;
  for (const driver::DeviceBuffer &buffer : buffers) {
    totalBytes += buffer.size;
    stagingBytes = std::clamp<uint64_t>(buffer.size, stagingBytes, maxStagingBytes);
  }
  if (totalBytes == 0)
    return {};
  INGOT_ASSIGN(driver::PinnedBuffer staging, device.allocatePinned(stagingBytes));
  std::vector<uint16_t> noise = syntheticWords(artifact.hasSyntheticWeights() ? stagingBytes : 0);

  Progress progress("loading weights", totalBytes);
  auto copy = [&](const CheckedWeight &weight) -> Status {
    for (uint64_t offset = 0; offset < weight.buffer->size; offset += stagingBytes) {
      auto piece = staging.bytes().first(std::min(stagingBytes, weight.buffer->size - offset));
      auto source =
          weight.bytes.empty() ? std::as_bytes(std::span(noise)) : weight.bytes.subspan(offset);
      std::memcpy(piece.data(), source.data(), piece.size());
      INGOT_TRY(device.copyToDevice(weight.buffer->address() + offset, piece));
      INGOT_TRY(device.synchronize());
      progress.advance(piece.size());
    }
    return {};
  };

  // The disk stays busy: another thread reads the next batch while this one copies.
  INGOT_ASSIGN(std::vector<CheckedWeight> batch, readBatch(artifact, buffers, 0));
  for (size_t next = batch.size(); !batch.empty(); next += batch.size()) {
    std::future ahead = std::async([&, next] { return readBatch(artifact, buffers, next); });
    for (const CheckedWeight &weight : batch)
      INGOT_TRY(copy(weight));
    INGOT_ASSIGN(batch, ahead.get());
  }
  return {};
}

} // namespace ingot::exec
