// What the reference interpreter is asked, and what it answers.
#pragma once

#include "compiler/reference/CacheRounding.h"
#include "compiler/reference/Rows.h"

#include <string>

namespace ingot::reference {

/// Positions `begin` to `end` - 1.
struct Span {
  int64_t begin;
  int64_t end;
};

/// One whole sequence, read in one step.
struct Request {
  std::vector<int32_t> tokens;
  std::vector<Span> spans;
  /// Rounds keys and values to each cache's formats. Otherwise they stay f32.
  bool roundCache = false;
  Fp8Flavour fp8Flavour = Fp8Flavour::Ocp;
};

struct Checkpoint {
  std::string name;
  Rows value;
};

struct Response {
  /// Of every position.
  Rows logits;
  /// In the order of the `llm.checkpoint` ops.
  std::vector<Checkpoint> checkpoints;
};

} // namespace ingot::reference
