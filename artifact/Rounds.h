// How the runtime describes a round of speculation to kernels, beyond artifact/Batch.h.
//
// In a round, a sequence's rows are its last token and then a draft. The variants of the phase
// "verify" run such a step, and are taken for no other. They also accept padding. A sequence of
// several rows leaves its recurrent state as it was, until the entry point's commit.
//
// An artifact with a drafter has a follower and a drafter on the GPU that picks tokens. Both are
// entry points of the decoder's form, with its pools and page tables, and each has its own `state`.
// The follower takes the rows of a step after the decoder. The drafter's state must be a copy of
// the follower's.
#pragma once

#include <string_view>

namespace ingot::rounds {

inline constexpr std::string_view verifyPhase = "verify";

// Entry points.
inline constexpr std::string_view follower = "follower";
inline constexpr std::string_view drafter = "drafter";
/// The sampler of artifact/Sampling.h, for the drafter's logits.
inline constexpr std::string_view draftSampler = "draft_sampler";
/// Follows the name of the decoder or the follower, if that has a recurrent state. It takes the
/// same dimensions and inputs, and brings the kept rows into the state.
inline constexpr std::string_view commitSuffix = ".commit";

/// A dimension: the most tokens of a step in which a sequence has a draft.
inline constexpr std::string_view roundTokens = "round_tokens";

// Inputs, which kernels also write.
/// What the decoder leaves for the follower.
inline constexpr std::string_view taps = "taps";
/// What an entry point leaves for its commit.
inline constexpr std::string_view log = "log";
/// Some rows for each of the `states`, end to end, which are copied along with those.
inline constexpr std::string_view remembered = "remembered";
/// int32[sequences]: how many of each sequence's rows are kept. At least one is.
inline constexpr std::string_view kept = "kept";

} // namespace ingot::rounds
