#include "support/weights/Blocks.h"

#include "support/weights/Codebooks.h"
#include "support/weights/NarrowFloats.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>

namespace ingot {
namespace {

/// Where one block's fields go. They start as zeros.
struct Fields {
  BlockHeader header{};
  uint8_t *subScales;
  uint8_t *subMinimums;
  uint8_t *codes;
  uint16_t *indices;
};

/// ggml packs all its narrow fields alike: each run of `Run` bytes gives its lowest `Bits` bits,
/// then the next ones up. This adds them to `fields`, from bit `Shift` on.
template <int Bits, int Run, int Shift = 0, size_t Bytes>
void spread(const std::array<uint8_t, Bytes> &packed, uint8_t *__restrict fields) {
  constexpr int perByte = 8 / Bits;
  for (size_t run = 0; run < Bytes / Run; ++run) {
#pragma unroll
    for (int field = 0; field < perByte; ++field)
      for (int byte = 0; byte < Run; ++byte) {
        uint8_t bits = (packed[run * Run + byte] >> (field * Bits)) & ((1 << Bits) - 1);
        fields[(run * perByte + field) * Run + byte] |= bits << Shift;
      }
  }
}

/// Gives each code its bit `Shift` from consecutive bits, eight codes at a time.
template <int Shift, size_t Bytes>
void spreadBits(const std::array<uint8_t, Bytes> &packed, uint8_t *codes) {
  for (size_t byte = 0; byte < packed.size(); ++byte) {
    // Byte i keeps bit i of its copy, and the sum carries that into its top bit.
    uint64_t kept = (packed[byte] * 0x0101010101010101ULL) & 0x8040201008040201;
    uint64_t eight = 0;
    std::memcpy(&eight, codes + 8 * byte, sizeof eight);
    eight |= ((kept + 0x7f7f7f7f7f7f7f7f) & 0x8080808080808080) >> (7 - Shift);
    std::memcpy(codes + 8 * byte, &eight, sizeof eight);
  }
}

/// Eight scales and eight minimums of six bits. The last four of each borrow the top bits of the
/// bytes of the first four.
void spreadSixBitPairs(const std::array<uint8_t, 12> &packed, Fields &fields) {
  for (int i = 0; i < 4; ++i) {
    fields.subScales[i] = packed[i] & 63;
    fields.subMinimums[i] = packed[i + 4] & 63;
    fields.subScales[i + 4] = (packed[i + 8] & 15) | (packed[i] >> 6 << 4);
    fields.subMinimums[i + 4] = (packed[i + 8] >> 4) | (packed[i + 4] >> 6 << 4);
  }
}

// Each struct has the members of a block in the file, in their order.

struct BlockQ8Centered {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 34, .codeBits = 8, .codeOffset = 128};
  uint16_t scale;
  std::array<uint8_t, 32> levels;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    std::ranges::transform(levels, fields.codes, [](uint8_t level) { return level ^ 128; });
  }
};

struct BlockQ4Centered {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 18, .codeBits = 4, .codeOffset = 8};
  uint16_t scale;
  std::array<uint8_t, 16> low;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    spread<4, 16>(low, fields.codes);
  }
};

struct BlockIQ4NL : BlockQ4Centered {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 18, .codeBits = 4, .levels = dev::NonlinearLevels::levels};
};

struct BlockMXFP4 {
  static constexpr BlockLayout layout = {.weights = 32,
                                         .bytes = 17,
                                         .codeBits = 4,
                                         .levels = dev::DoubledFp4Levels::levels,
                                         .hasExponentScale = true};
  uint8_t exponent;
  std::array<uint8_t, 16> low;

  void unpack(Fields &fields) const {
    fields.header = {exponent};
    spread<4, 16>(low, fields.codes);
  }
};

struct BlockQ4WithMinimum {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 20, .codeBits = 4, .bias = BlockBias::Added};
  BlockHeader header;
  std::array<uint8_t, 16> low;

  void unpack(Fields &fields) const {
    fields.header = header;
    spread<4, 16>(low, fields.codes);
  }
};

struct BlockQ5Centered {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 22, .codeBits = 5, .codeOffset = 16};
  uint16_t scale;
  std::array<uint8_t, 4> high;
  std::array<uint8_t, 16> low;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    spread<4, 16>(low, fields.codes);
    spreadBits<4>(high, fields.codes);
  }
};

struct BlockQ5WithMinimum {
  static constexpr BlockLayout layout = {
      .weights = 32, .bytes = 24, .codeBits = 5, .bias = BlockBias::Added};
  BlockHeader header;
  std::array<uint8_t, 4> high;
  std::array<uint8_t, 16> low;

  void unpack(Fields &fields) const {
    fields.header = header;
    spread<4, 16>(low, fields.codes);
    spreadBits<4>(high, fields.codes);
  }
};

struct BlockQ2K {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 84,
                                         .codeBits = 2,
                                         .subBlocks = 16,
                                         .subScaleBits = 4,
                                         .bias = BlockBias::Subtracted};
  std::array<uint8_t, 16> pairs;
  std::array<uint8_t, 64> low;
  BlockHeader header;

  void unpack(Fields &fields) const {
    fields.header = header;
    std::ranges::transform(pairs, fields.subScales, [](uint8_t pair) { return pair & 15; });
    std::ranges::transform(pairs, fields.subMinimums, [](uint8_t pair) { return pair >> 4; });
    spread<2, 32>(low, fields.codes);
  }
};

struct BlockQ3K {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 110,
                                         .codeBits = 3,
                                         .codeOffset = 4,
                                         .subBlocks = 16,
                                         .subScaleBits = 6,
                                         .subScaleOffset = 32};
  std::array<uint8_t, 32> high;
  std::array<uint8_t, 64> low;
  std::array<uint8_t, 8> lowScales;
  std::array<uint8_t, 4> highScales;
  uint16_t scale;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    spread<4, 8>(lowScales, fields.subScales);
    spread<2, 4, 4>(highScales, fields.subScales);
    spread<2, 32>(low, fields.codes);
    spread<1, 32, 2>(high, fields.codes);
  }
};

struct BlockQ4K {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 144,
                                         .codeBits = 4,
                                         .subBlocks = 8,
                                         .subScaleBits = 6,
                                         .bias = BlockBias::Subtracted};
  BlockHeader header;
  std::array<uint8_t, 12> pairs;
  std::array<uint8_t, 128> low;

  void unpack(Fields &fields) const {
    fields.header = header;
    spreadSixBitPairs(pairs, fields);
    spread<4, 32>(low, fields.codes);
  }
};

struct BlockQ5K {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 176,
                                         .codeBits = 5,
                                         .subBlocks = 8,
                                         .subScaleBits = 6,
                                         .bias = BlockBias::Subtracted};
  BlockHeader header;
  std::array<uint8_t, 12> pairs;
  std::array<uint8_t, 32> high;
  std::array<uint8_t, 128> low;

  void unpack(Fields &fields) const {
    fields.header = header;
    spreadSixBitPairs(pairs, fields);
    spread<4, 32>(low, fields.codes);
    spread<1, 32, 4>(high, fields.codes);
  }
};

struct BlockQ6K {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 210,
                                         .codeBits = 6,
                                         .codeOffset = 32,
                                         .subBlocks = 16,
                                         .subScaleBits = 8};
  std::array<uint8_t, 128> low;
  std::array<uint8_t, 64> high;
  std::array<uint8_t, 16> scales;
  uint16_t scale;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    std::ranges::copy(scales, fields.subScales);
    spread<4, 64>(low, fields.codes);
    spread<2, 32, 4>(high, fields.codes);
  }
};

struct BlockIQ4XS {
  static constexpr BlockLayout layout = {.weights = 256,
                                         .bytes = 136,
                                         .codeBits = 4,
                                         .levels = dev::NonlinearLevels::levels,
                                         .subBlocks = 8,
                                         .subScaleBits = 6,
                                         .subScaleOffset = 32};
  uint16_t scale;
  std::array<uint8_t, 2> highScales;
  std::array<uint8_t, 4> lowScales;
  std::array<uint8_t, 128> low;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    spread<4, 1>(lowScales, fields.subScales);
    spread<2, 1, 4>(highScales, fields.subScales);
    spread<4, 16>(low, fields.codes);
  }
};

template <class Book>
constexpr dev::CodebookLevels<Book> codebookLevels = dev::levelsOf<Book>();
template <class Book>
constexpr Codebook codebook = {codebookLevels<Book>.bytes, Book::indexBits, Book::step};

template <class Book>
constexpr BlockLayout codebookLayout(int bytes) {
  return {.weights = 256,
          .bytes = bytes,
          .codeBits = 1,
          .codebook = &codebook<Book>,
          .subBlocks = 8,
          .subScaleBits = 4};
}

struct BlockIQ3S {
  static constexpr BlockLayout layout = codebookLayout<dev::codebooks::Iq3S>(110);
  uint16_t scale;
  std::array<uint8_t, 64> low;
  std::array<uint8_t, 8> high;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 4> scales;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    spread<4, 1>(scales, fields.subScales);
    spreadBits<0>(signs, fields.codes);
    for (size_t i = 0; i < low.size(); ++i)
      fields.indices[i] = low[i] | (high[i / 8] >> i % 8 & 1) << 8;
  }
};

struct BlockIQ3XXS {
  static constexpr BlockLayout layout = codebookLayout<dev::codebooks::Iq3Xxs>(98);
  uint16_t scale;
  std::array<uint8_t, 64> indices;
  /// For each sub-block, four times seven signs, and then its scale.
  std::array<std::array<uint8_t, 4>, 8> words;

  void unpack(Fields &fields) const {
    fields.header = {scale};
    std::ranges::copy(indices, fields.indices);
    std::array<uint8_t, 32> signs;
    for (size_t i = 0; i < signs.size(); ++i) {
      auto word = std::bit_cast<uint32_t>(words[i / 4]);
      fields.subScales[i / 4] = word >> 28;
      uint32_t seven = word >> i % 4 * 7 & 127;
      // Of eight weights, an even number are negative.
      signs[i] = seven | std::popcount(seven) << 7;
    }
    spreadBits<0>(signs, fields.codes);
  }
};

template <int Bits, int Size>
struct Group {
  static constexpr BlockLayout layout = {.weights = Size,
                                         .bytes = sizeof(BlockHeader) + Size * Bits / 8,
                                         .codeBits = Bits,
                                         .bias = BlockBias::ZeroPoint};
  BlockHeader header;
  std::array<uint8_t, Size * Bits / 8> packed;

  void unpack(Fields &fields) const {
    fields.header = header;
    spread<Bits, 1>(packed, fields.codes);
  }
};

template <class Block>
void unpackAll(std::span<const std::byte> bytes, UnpackedBlocks &unpacked) {
  constexpr BlockLayout layout = Block::layout;
  static_assert(sizeof(Block) == layout.bytes);
  constexpr int subMinimums = layout.bias == BlockBias::Subtracted ? layout.subBlocks : 0;
  constexpr int indices = layout.codebook ? layout.weights / dev::entryWeights : 0;
  size_t count = bytes.size() / layout.bytes;
  unpacked.headers.resize(count);
  unpacked.subScales.assign(count * layout.subBlocks, 0);
  unpacked.subMinimums.assign(count * subMinimums, 0);
  unpacked.codes.assign(count * layout.weights, 0);
  unpacked.indices.resize(count * indices);
  for (size_t index = 0; index < count; ++index) {
    Block block;
    std::memcpy(&block, &bytes[index * sizeof block], sizeof block);
    Fields fields = {.subScales = unpacked.subScales.data() + index * layout.subBlocks,
                     .subMinimums = unpacked.subMinimums.data() + index * subMinimums,
                     .codes = unpacked.codes.data() + index * layout.weights,
                     .indices = unpacked.indices.data() + index * indices};
    block.unpack(fields);
    unpacked.headers[index] = fields.header;
  }
}

struct BlockType {
  WeightType type;
  BlockLayout layout;
  void (*unpack)(std::span<const std::byte>, UnpackedBlocks &);
};

template <class Block>
constexpr BlockType describe(WeightType type) {
  return {type, Block::layout, unpackAll<Block>};
}

constexpr std::array blockTypes = {
    describe<BlockQ8Centered>(WeightType::Q8_0),    describe<BlockQ4Centered>(WeightType::Q4_0),
    describe<BlockQ4WithMinimum>(WeightType::Q4_1), describe<BlockQ5Centered>(WeightType::Q5_0),
    describe<BlockQ5WithMinimum>(WeightType::Q5_1), describe<BlockQ2K>(WeightType::Q2_K),
    describe<BlockQ3K>(WeightType::Q3_K),           describe<BlockQ4K>(WeightType::Q4_K),
    describe<BlockQ5K>(WeightType::Q5_K),           describe<BlockQ6K>(WeightType::Q6_K),
    describe<BlockIQ4NL>(WeightType::IQ4_NL),       describe<BlockIQ4XS>(WeightType::IQ4_XS),
    describe<BlockIQ3S>(WeightType::IQ3_S),         describe<BlockIQ3XXS>(WeightType::IQ3_XXS),
    describe<BlockMXFP4>(WeightType::MXFP4),        describe<Group<4, 16>>(WeightType::Q4_G16),
    describe<Group<4, 32>>(WeightType::Q4_G32),     describe<Group<4, 64>>(WeightType::Q4_G64),
    describe<Group<4, 128>>(WeightType::Q4_G128),   describe<Group<8, 16>>(WeightType::Q8_G16),
    describe<Group<8, 32>>(WeightType::Q8_G32),     describe<Group<8, 64>>(WeightType::Q8_G64),
    describe<Group<8, 128>>(WeightType::Q8_G128),
};

const BlockType &blockTypeOf(WeightType type) {
  assert(isQuantized(type));
  return *std::ranges::find(blockTypes, type, &BlockType::type);
}

void decodeLevels(const BlockLayout &layout, const UnpackedBlocks &unpacked,
                  std::span<float> values) {
  const uint8_t *codes = unpacked.codes.data();
  if (layout.codebook) {
    for (size_t i = 0; i < values.size(); ++i) {
      size_t entry = unpacked.indices[i / dev::entryWeights];
      int level = layout.codebook->levels[entry * dev::entryWeights + i % dev::entryWeights];
      values[i] = float(codes[i] ? -level : level);
    }
    return;
  }
  if (layout.levels) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = layout.levels[codes[i]];
    return;
  }
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = float(codes[i] - layout.codeOffset);
}

/// Turns levels that share a step into weights. Each kind has its own loop, because adding a zero
/// would change the sign of a negative zero.
void scaleLevels(BlockBias kind, float step, float bias, std::span<float> values) {
  auto apply = [&](auto weightOf) { std::ranges::transform(values, values.begin(), weightOf); };
  switch (kind) {
  case BlockBias::None:
    return apply([=](float level) { return step * level; });
  case BlockBias::Added:
    return apply([=](float level) { return step * level + bias; });
  case BlockBias::Subtracted:
    return apply([=](float level) { return step * level - bias; });
  case BlockBias::ZeroPoint:
    return apply([=](float level) { return step * (level - bias); });
  }
}

} // namespace

const BlockLayout &layoutOf(WeightType type) { return blockTypeOf(type).layout; }

void unpackBlocks(WeightType type, std::span<const std::byte> bytes, UnpackedBlocks &unpacked) {
  const BlockType &blockType = blockTypeOf(type);
  assert(bytes.size() % blockType.layout.bytes == 0);
  blockType.unpack(bytes, unpacked);
}

void packGroups(WeightType type, const UnpackedBlocks &unpacked, std::span<std::byte> bytes) {
  const BlockLayout layout = layoutOf(type);
  assert(isGrouped(type) && bytes.size() == unpacked.headers.size() * layout.bytes &&
         unpacked.codes.size() == unpacked.headers.size() * layout.weights);
  for (size_t index = 0; index < unpacked.headers.size(); ++index) {
    std::memcpy(&bytes[index * layout.bytes], &unpacked.headers[index], sizeof(BlockHeader));
    std::byte *__restrict packed = &bytes[index * layout.bytes + sizeof(BlockHeader)];
    const uint8_t *__restrict codes = &unpacked.codes[index * layout.weights];
    if (layout.codeBits == 8)
      std::memcpy(packed, codes, layout.weights);
    else
      for (int64_t byte = 0; byte < layout.weights / 2; ++byte)
        packed[byte] = std::byte(codes[2 * byte] | codes[2 * byte + 1] << 4);
  }
}

void decodeUnpacked(WeightType type, const UnpackedBlocks &unpacked, std::span<float> values) {
  const BlockLayout layout = layoutOf(type);
  assert(values.size() <= unpacked.codes.size());
  decodeLevels(layout, unpacked, values);
  size_t runWeights = layout.weights / std::max(layout.subBlocks, 1);
  for (size_t run = 0, first = 0; first < values.size(); ++run, first += runWeights) {
    BlockHeader header = unpacked.headers[first / layout.weights];
    float step =
        layout.hasExponentScale ? std::ldexp(1.0F, header.scale - 128) : fromF16(header.scale);
    float bias = fromF16(header.bias);
    if (layout.codebook)
      step *= float(2 * unpacked.subScales[run] + 1) * layout.codebook->step;
    else if (layout.subBlocks != 0)
      step *= float(int8_t(unpacked.subScales[run]) - layout.subScaleOffset);
    if (layout.bias == BlockBias::Subtracted)
      bias *= float(unpacked.subMinimums[run]);
    scaleLevels(layout.bias, step, bias,
                values.subspan(first, std::min(runWeights, values.size() - first)));
  }
}

} // namespace ingot
