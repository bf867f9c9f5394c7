// One GPU's entry points of a decoder, with the names of artifact/Batch.h looked up.
#pragma once

#include "artifact/Batch.h"
#include "artifact/Choices.h"
#include "runtime/decoder/Capacity.h"
#include "runtime/exec/EntryPoint.h"
#include "runtime/scheduler/SequenceStep.h"

#include <compare>

namespace ingot {

/// What is queued together, in this order.
struct Stages {
  /// The drafter's steps. Without them, a round's drafts come from the host.
  bool drafts = false;
  bool model = true;
  bool follows = false;
  /// A round's draws, its verdict and its commit, which otherwise come with its results.
  bool accepts = false;

  auto operator<=>(const Stages &) const = default;
};

/// The sizes of one step; artifact/Batch.h defines each.
struct StepShape {
  int64_t tokens = 0;
  int64_t sequences = 0;
  int64_t outputs = 0;
  int64_t sequenceTokens = 0;
  /// Only for the sampler: the tokens that it picks.
  int64_t draws = 0;
  int64_t keyPages = 0;
  int64_t uneven = 0;
  /// Whether a sequence has a draft. The longest has `sequenceTokens` - 1 tokens.
  bool isRound = false;
  Stages stages;

  auto operator<=>(const StepShape &) const = default;
};

/// The dimensions of artifact/Batch.h that are the same in every step.
struct CacheShape {
  int64_t slots = 0;
  int64_t states = 0;
  int64_t roundTokens = 0;
  std::vector<int64_t> poolPages;
};

/// The GPUs that an artifact runs on.
inline size_t countRanks(const schema::HeaderT &header) {
  return header.targets.front()->ranks.size();
}

/// The name of a cache group's pool, page table or count of pages.
inline std::string nameInGroup(std::string_view prefix, size_t group) {
  return fmt::format("{}{}", prefix, group);
}

/// An entry point whose dimensions are those of a step.
struct StepEntry {
  const schema::EntryPointT *entry = nullptr;
  exec::NamedDimensions named;

  explicit operator bool() const { return entry != nullptr; }
  const schema::EntryPointT &operator*() const { return *entry; }
  const schema::EntryPointT *operator->() const { return entry; }

  exec::Dimensions dimensions(const StepShape &step, const CacheShape &cache) const;
  const schema::VariantT &selectVariant(const exec::Dimensions &dimensions, Kernels kernels,
                                        bool isRound) const;
  /// The variant in which the bits of a generated token's row depend on no other row.
  const schema::VariantT &invariantVariant() const;
  /// The variant's limit on a dimension, by its name.
  std::optional<int64_t> limitOf(const schema::VariantT &variant, std::string_view name) const;
  /// Whether the variant accepts rows that only fill a graph's batch.
  bool acceptsPadding(const schema::VariantT &variant) const;
};

/// A view of a header, which must outlive it.
class DecoderProgram {
public:
  static Result<DecoderProgram> find(const schema::HeaderT &header, size_t target, size_t rank = 0);

  /// Those that this GPU has.
  exec::EntryPoints entryPoints() const;
  /// Without the entry points that such an engine never runs.
  DecoderProgram within(const Capacity &capacity) const;

  const schema::VariantT &selectVariant(const StepShape &shape, const CacheShape &cache,
                                        Kernels kernels) const {
    return model.selectVariant(model.dimensions(shape, cache), kernels, shape.isRound);
  }
  /// The most tokens of a round, and of one sequence in it. Both are 0 if it runs no rounds.
  int64_t mostRoundTokens() const { return limitOfRounds(batch::tokens); }
  int64_t mostRoundRows() const { return limitOfRounds(batch::sequenceTokens); }
  /// The most sequences in a step of `Kernels::InvariantDecode`.
  int64_t invariantDecodeSequences() const;
  int64_t choices() const { return countChoices(*decoder); }
  /// Whether its launches depend on how long the sequences are.
  bool followsKeys() const;
  bool hasLogits() const { return !model->outputs.empty(); }

  const schema::HeaderT *header = nullptr;
  const schema::DecoderT *decoder = nullptr;
  const schema::TargetT *target = nullptr;
  size_t rank = 0;
  /// From tokens to logits, or this GPU's part of that. Not every GPU has the others.
  StepEntry model;
  StepEntry sampler;
  /// These are those of artifact/Rounds.h.
  StepEntry commit;
  StepEntry follower;
  StepEntry followerCommit;
  StepEntry drafter;
  StepEntry draftSampler;
  const schema::EntryPointT *imageEncoder = nullptr;
  /// Every image has the same size.
  exec::Dimensions imageDimensions;

  /// What this GPU holds of a page of each cache group, and of a recurrent state. Any may be 0.
  std::vector<uint64_t> pageBytes;
  uint64_t stateBytes = 0;
  /// The same for the drafter. Its part of a page lies after the model's, which this includes.
  std::vector<uint64_t> pageBytesWithDrafter;
  uint64_t drafterStateBytes = 0;
  uint64_t rememberedBytes = 0;

private:
  Status checkOutputs() const;
  Status bindImageEncoder();
  Status measureCache();
  Status checkDrafter() const;
  int64_t limitOfRounds(std::string_view name) const;
};

} // namespace ingot
