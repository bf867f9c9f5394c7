// The tokens with which a model is asked to fill in the middle of a text.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ingot::schema {
struct Vocabulary;
} // namespace ingot::schema

namespace ingot::server {

struct GapMarkers {
  uint32_t prefix = 0;
  uint32_t suffix = 0;
  uint32_t middle = 0;
  /// What goes before a repository's name, and before each file's.
  std::optional<uint32_t> repository;
  std::optional<uint32_t> file;
  /// All of these and the padding. Writing one is a model's way to say that the gap is filled.
  std::vector<uint32_t> all;
};

/// Finds them by their spelling. Empty unless the model has the three that are needed.
std::optional<GapMarkers> findGapMarkers(const schema::Vocabulary &vocabulary);

} // namespace ingot::server
