// The fixed parts of an artifact file: a preamble, then blobs, then the FlatBuffers header.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ingot::artifact {

static_assert(std::endian::native == std::endian::little, "artifacts are little-endian");

/// What the compiler writes. The runtime reads every version from 1 to this.
inline constexpr uint32_t formatVersion = 2;
/// As in PNG, the last bytes reveal a transfer that rewrote line ends.
inline constexpr std::array<char, 8> magic = {'I', 'N', 'G', 'O', 'T', '\r', '\n', '\x1a'};
/// Of every blob and of the header. The gaps hold zeros.
inline constexpr uint64_t alignment = 256;

struct Preamble {
  std::array<char, 8> magic = artifact::magic;
  uint32_t version = formatVersion;
  uint32_t reserved = 0;
  /// The header ends the file.
  uint64_t headerOffset = 0;
  uint64_t headerBytes = 0;
  uint64_t headerChecksum = 0;
  /// Of the fields above.
  uint64_t checksum = 0;
};

} // namespace ingot::artifact
