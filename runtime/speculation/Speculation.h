// Settles where an artifact's drafts come from, and the room that they need.
#pragma once

#include "runtime/decoder/DecoderProgram.h"
#include "runtime/speculation/SpeculationOptions.h"

namespace ingot {

/// As --spec-type takes it.
std::string typeName(const schema::DrafterT &drafter);

struct Speculation {
  /// Fails if the artifact lacks what the options name.
  static Result<Speculation> choose(const DecoderProgram &program,
                                    const SpeculationOptions &options);

  explicit operator bool() const { return mostTokens > 0; }
  /// A small model takes about as long to follow a token as to draft one, so it follows late.
  bool followsLate() const { return drafter && drafter->kind == schema::DraftKind::Model; }
  /// Makes room for its rounds, but not in the pools.
  void widen(Capacity &capacity) const;

  /// Null where drafts are looked up in a request's own text.
  const schema::DrafterT *drafter = nullptr;
  /// Of one draft, and of a whole round.
  int64_t mostTokens = 0;
  int64_t mostRoundTokens = 0;
};

} // namespace ingot
