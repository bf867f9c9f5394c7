// Drafts from a text itself, which pays where a reply repeats a passage, as an edit does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

/// Adds `count` tokens to `draft`: what followed the longest earlier match of the text's end, and
/// of equals the latest. Adds none unless three tokens match.
void lookUpDraft(std::span<const uint32_t> text, int64_t count, std::vector<uint32_t> &draft);

} // namespace ingot
