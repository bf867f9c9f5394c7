// What the reference interpreter is asked, and what it answers.
#pragma once

#include "compiler/reference/CacheRounding.h"
#include "compiler/reference/Rows.h"

#include <optional>
#include <string>

namespace ingot::reference {

/// Positions `begin` to `end` - 1.
struct Span {
  int64_t begin;
  int64_t end;
};

struct Checkpoint {
  std::string name;
  Rows value;
};

struct Response {
  /// Of every position from `firstOutput` on.
  Rows logits;
  /// In the order of the `llm.checkpoint` ops.
  std::vector<Checkpoint> checkpoints;
  /// In the order of the `llm.experts` ops.
  std::vector<Rows> routerLogits;
  /// Those that the request's `draft` asks for.
  Rows draftLogits;
};

enum class ActivationRounding { Int8, F16, BF16 };

/// Makes a run err as right kernels do under `ingot verify`.
struct Imitation {
  /// A run of the same request without this. Its checkpoints replace this run's once those are
  /// recorded.
  const Response *exact;
  /// Float weights take F16 for Int8.
  ActivationRounding activations;
  bool byteScores;
  /// Each number gives other errors.
  uint32_t sample;
  /// The caller multiplies the errors that result by this.
  float margin;
};

/// Asks a module's drafter for `rows` rows of logits. Those of a block are of the one that starts
/// at `position`. Any other drafter starts a draft there, and at each position after it.
struct DraftRequest {
  int64_t position;
  int64_t rows;
};

/// One whole sequence, read in one step.
struct Request {
  std::vector<int32_t> tokens;
  std::vector<Span> spans;
  /// Rounds keys and values to each cache's formats. Otherwise they stay f32.
  bool roundCache = false;
  Fp8Flavour fp8Flavour = Fp8Flavour::Ocp;
  /// The first position whose logits are wanted.
  int64_t firstOutput = 0;
  std::optional<Imitation> imitation;
  std::optional<DraftRequest> draft;
};

} // namespace ingot::reference
