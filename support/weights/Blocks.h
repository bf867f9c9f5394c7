// Takes the blocks of any quantized type apart, without loss, into fields of whole bytes.
#pragma once

#include "support/weights/WeightType.h"

#include <vector>

namespace ingot {

/// What the second half of a block's header does.
enum class BlockBias {
  None,       ///< weight = step * level
  Added,      ///< weight = step * level + bias
  Subtracted, ///< weight = step * level - bias * subMinimum
  ZeroPoint,  ///< weight = step * (level - bias)
};

/// One of support/weights/Codebooks.h.
struct Codebook {
  /// Of every entry, end to end.
  std::span<const uint8_t> levels;
  int indexBits;
  float step;
};

/// How the fields of a type's block make a weight. A level is `levels[code]` or, without a table,
/// `code - codeOffset`. The step is the header's scale, times `int8_t(subScale) - subScaleOffset`
/// if the block has sub-blocks.
///
/// With a codebook, a level comes from an entry, and a code is its sign bit. The step is the
/// header's scale, times `2 * subScale + 1`, times the codebook's step.
struct BlockLayout {
  int weights;
  int bytes;
  int codeBits;
  int codeOffset = 0;
  const int8_t *levels = nullptr;
  const Codebook *codebook = nullptr;
  /// Runs of weights that have a sub-scale of their own.
  int subBlocks = 0;
  /// Of a sub-scale, and of a sub-minimum.
  int subScaleBits = 0;
  int subScaleOffset = 0;
  BlockBias bias = BlockBias::None;
  /// The scale is a byte e that means 2^(e - 128), rather than an f16.
  bool hasExponentScale = false;
};

/// `type` is quantized.
const BlockLayout &layoutOf(WeightType type);

/// Raw bits, as the file has them.
struct BlockHeader {
  /// An f16, or MXFP4's exponent.
  uint16_t scale;
  /// An f16, or 0 with `BlockBias::None`.
  uint16_t bias;
};

/// One or more consecutive blocks. Reusing one for every row of a matrix allocates only once.
struct UnpackedBlocks {
  /// One for each block.
  std::vector<BlockHeader> headers;
  /// One for each sub-block. Only Q6_K's are signed: they keep their two's complement.
  std::vector<uint8_t> subScales;
  /// One for each sub-block, with `BlockBias::Subtracted` only.
  std::vector<uint8_t> subMinimums;
  /// One for each weight, in order. Q8_0's signed bytes are offset by 128.
  std::vector<uint8_t> codes;
  /// One for each entry's worth of weights, with a codebook only.
  std::vector<uint16_t> indices;
};

/// `bytes` is a whole number of blocks, at any address.
void unpackBlocks(WeightType type, std::span<const std::byte> bytes, UnpackedBlocks &unpacked);

/// The inverse of `unpackBlocks`, for a grouped type.
void packGroups(WeightType type, const UnpackedBlocks &unpacked, std::span<std::byte> bytes);

/// Rounds as ggml does. `values` may end inside the last block.
void decodeUnpacked(WeightType type, const UnpackedBlocks &unpacked, std::span<float> values);

} // namespace ingot
