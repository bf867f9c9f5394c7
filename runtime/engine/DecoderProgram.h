// One GPU's decoder entry point, with the names of artifact/Batch.h looked up.
#pragma once

#include "artifact/Artifact_generated.h"
#include "runtime/scheduler/SequenceStep.h"
#include "support/Result.h"

#include <compare>
#include <optional>
#include <span>

namespace ingot {

/// The sizes of one step; artifact/Batch.h defines each.
struct StepShape {
  int64_t tokens = 0;
  int64_t sequences = 0;
  int64_t outputs = 0;
  int64_t sequenceTokens = 0;
  /// The tokens that the sampler then picks.
  int64_t draws = 0;

  auto operator<=>(const StepShape &) const = default;
};

/// A value for each of the entry point's dimensions.
using Dimensions = std::vector<int64_t>;

/// The GPUs that an artifact runs on.
inline size_t countRanks(const schema::HeaderT &header) {
  return header.targets.front()->ranks.size();
}

/// A view of a header, which must outlive it.
class DecoderProgram {
public:
  static Result<DecoderProgram> find(const schema::HeaderT &header, size_t target, size_t rank = 0);

  Dimensions dimensions(const StepShape &shape, std::span<const int64_t> poolPages) const;
  const schema::VariantT &selectVariant(const Dimensions &dimensions,
                                        Kernels kernels = Kernels::Fastest) const;
  /// The most sequences in a step of `Kernels::InvariantDecode`.
  int64_t invariantDecodeSequences() const;
  /// The tokens that can be picked: logits past the vocabulary only pad a row.
  int64_t choices() const { return std::min(decoder->logit_count, decoder->vocabulary_size); }
  /// Whether the variant accepts rows that only fill a graph's batch.
  bool acceptsPadding(const schema::VariantT &variant) const;
  bool hasLogits() const { return !entry->outputs.empty(); }
  /// What this GPU holds of a page, and of a recurrent state. Either may be 0.
  uint64_t pageBytes(size_t group) const;
  uint64_t stateBytes() const;

  const schema::HeaderT *header = nullptr;
  const schema::DecoderT *decoder = nullptr;
  const schema::TargetT *target = nullptr;
  size_t rank = 0;
  const schema::EntryPointT *entry = nullptr;
  /// That of artifact/Sampling.h, if this GPU has it.
  const schema::EntryPointT *sampler = nullptr;
  const schema::EntryPointT *imageEncoder = nullptr;

  /// Positions among the entry point's inputs, which has no others.
  size_t tokenRows = 0;
  size_t sequenceStarts = 0;
  size_t outputRows = 0;
  std::optional<size_t> imageRows;

private:
  /// A field of the step's shape, or else the size of a group's pool.
  struct Source {
    int64_t StepShape::*field = nullptr;
    size_t group = 0;
  };

  Result<Source> findSource(const std::string &dimension) const;
  Result<size_t> findInput(std::string_view name) const;
  const schema::VariantT &lastDecodeVariant() const;

  std::vector<Source> sources;
};

} // namespace ingot
