#include "support/weights/WeightType.h"

#include "support/weights/Blocks.h"
#include "support/weights/NarrowFloats.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cctype>
#include <cstring>

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

/// A float type is a block of one weight.
template <class Bits, float (*Widen)(Bits), Bits (*Narrow)(float) = nullptr>
struct FloatBlock {
  static constexpr int weights = 1;
  Bits bits;

  void decode(float *values) const { *values = Widen(bits); }
  void encode(const float *values)
    requires(Narrow != nullptr)
  {
    bits = Narrow(*values);
  }
};

float unchanged(float value) { return value; }

/// The first value of the largest magnitude, with its sign. A NaN wins, so that it shows in the
/// scale.
float extremeOf(std::span<const float, 32> values) {
  auto magnitudeBits = [](float value) { return std::bit_cast<int32_t>(value) & 0x7fffffff; };
  int32_t largest = 0;
  for (float value : values)
    largest = std::max(largest, magnitudeBits(value));
  return largest == 0 ? 0 : *std::ranges::find(values, largest, magnitudeBits);
}

float inverseOrZero(float scale) { return scale == 0 ? 0 : 1 / scale; }

/// Also defined for a NaN, which gives `lowest`.
int truncateWithin(float value, float lowest, float highest) {
  return int(std::min(highest, std::max(lowest, value)));
}

struct BlockQ8 {
  static constexpr int weights = 32;
  uint16_t scale;
  std::array<int8_t, weights> levels;

  void encode(const float *values) {
    // Adding the float just below a half and truncating is std::round, without the library call.
    constexpr float almostHalf = 0x1.fffffep-2F;
    float step = std::fabs(extremeOf(std::span<const float, weights>(values, weights))) / 127;
    float inverse = inverseOrZero(step);
    scale = toF16(step);
    for (int i = 0; i < weights; ++i) {
      float level = values[i] * inverse;
      levels[i] = truncateWithin(level + std::copysign(almostHalf, level), -127, 127);
    }
  }
};

struct BlockQ4 {
  static constexpr int weights = 32;
  static constexpr int half = weights / 2;
  uint16_t scale;
  /// Byte i has weight i in its low nibble and weight i + 16 in its high one.
  std::array<uint8_t, half> nibbles;

  void encode(const float *values) {
    float step = extremeOf(std::span<const float, weights>(values, weights)) / -8;
    float inverse = inverseOrZero(step);
    auto levelOf = [&](float value) { return truncateWithin(value * inverse + 8.5F, 0, 15); };
    scale = toF16(step);
    for (int i = 0; i < half; ++i)
      nibbles[i] = levelOf(values[i]) | (levelOf(values[i + half]) << 4);
  }
};

// Blocks are copied in and out because a file may hold them at any address.
template <class Block>
void decodeBlocks(const std::byte *bytes, std::span<float> values) {
  for (size_t index = 0; index < values.size() / Block::weights; ++index) {
    Block block;
    std::memcpy(&block, bytes + index * sizeof block, sizeof block);
    block.decode(&values[index * Block::weights]);
  }
}

template <class Block>
void encodeBlocks(std::span<const float> values, std::byte *bytes) {
  for (size_t index = 0; index < values.size() / Block::weights; ++index) {
    Block block;
    block.encode(&values[index * Block::weights]);
    std::memcpy(bytes + index * sizeof block, &block, sizeof block);
  }
}

struct Format {
  WeightType type;
  std::string_view name;
  void (*encode)(std::span<const float>, std::byte *) = nullptr;
  /// Only a float type has these: Blocks.cpp describes the others.
  void (*decode)(const std::byte *, std::span<float>) = nullptr;
  int64_t floatBytes = 0;
};

template <class Block>
constexpr Format describeFloat(WeightType type, std::string_view name) {
  Format format{
      .type = type, .name = name, .decode = decodeBlocks<Block>, .floatBytes = sizeof(Block)};
  if constexpr (requires(Block block) { block.encode(nullptr); })
    format.encode = encodeBlocks<Block>;
  return format;
}

constexpr auto formats = std::to_array<Format>({
    describeFloat<FloatBlock<float, unchanged, unchanged>>(WeightType::F32, "f32"),
    describeFloat<FloatBlock<uint16_t, fromF16, toF16>>(WeightType::F16, "f16"),
    describeFloat<FloatBlock<uint16_t, fromBF16, toBF16>>(WeightType::BF16, "bf16"),
    describeFloat<FloatBlock<uint8_t, fromF8E4M3>>(WeightType::F8E4M3, "f8_e4m3"),
    describeFloat<FloatBlock<uint8_t, fromF8E5M2>>(WeightType::F8E5M2, "f8_e5m2"),
    {WeightType::Q8_0, "q8_0", encodeBlocks<BlockQ8>},
    {WeightType::Q4_0, "q4_0", encodeBlocks<BlockQ4>},
    {WeightType::Q4_1, "q4_1"},
    {WeightType::Q5_0, "q5_0"},
    {WeightType::Q5_1, "q5_1"},
    {WeightType::Q2_K, "q2_k"},
    {WeightType::Q3_K, "q3_k"},
    {WeightType::Q4_K, "q4_k"},
    {WeightType::Q5_K, "q5_k"},
    {WeightType::Q6_K, "q6_k"},
    {WeightType::IQ4_NL, "iq4_nl"},
    {WeightType::IQ4_XS, "iq4_xs"},
    {WeightType::IQ3_S, "iq3_s"},
    {WeightType::IQ3_XXS, "iq3_xxs"},
    {WeightType::MXFP4, "mxfp4"},
    {WeightType::Q4_G16, "q4_g16"},
    {WeightType::Q4_G32, "q4_g32"},
    {WeightType::Q4_G64, "q4_g64"},
    {WeightType::Q4_G128, "q4_g128"},
    {WeightType::Q8_G16, "q8_g16"},
    {WeightType::Q8_G32, "q8_g32"},
    {WeightType::Q8_G64, "q8_g64"},
    {WeightType::Q8_G128, "q8_g128"},
});

const Format &formatOf(WeightType type) { return *std::ranges::find(formats, type, &Format::type); }

} // namespace

std::string_view nameOf(WeightType type) { return formatOf(type).name; }

std::optional<WeightType> parseWeightType(std::string_view name) {
  auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Format &format : formats)
    if (std::ranges::equal(name, format.name, {}, lower))
      return format.type;
  return std::nullopt;
}

bool isQuantized(WeightType type) { return formatOf(type).floatBytes == 0; }

bool isGrouped(WeightType type) {
  return isQuantized(type) && layoutOf(type).bias == BlockBias::ZeroPoint;
}

std::optional<WeightType> groupedType(int64_t bits, int64_t groupSize) {
  std::optional<WeightType> largest;
  for (const Format &format : formats)
    if (isGrouped(format.type) && layoutOf(format.type).codeBits == bits && groupSize > 0 &&
        groupSize % blockWeights(format.type) == 0)
      largest = format.type;
  return largest;
}

int64_t blockWeights(WeightType type) { return isQuantized(type) ? layoutOf(type).weights : 1; }

int64_t rowMultiple(WeightType type) { return isGrouped(type) ? 1 : blockWeights(type); }

int64_t bytesOf(WeightType type, int64_t weights) {
  if (!isQuantized(type))
    return weights * formatOf(type).floatBytes;
  assert(weights % rowMultiple(type) == 0);
  const BlockLayout &layout = layoutOf(type);
  return (weights + layout.weights - 1) / layout.weights * layout.bytes;
}

void decodeWeights(WeightType type, std::span<const std::byte> bytes, std::span<float> values) {
  assert(std::ssize(bytes) == bytesOf(type, std::ssize(values)));
  if (!isQuantized(type))
    return formatOf(type).decode(bytes.data(), values);
  UnpackedBlocks unpacked;
  unpackBlocks(type, bytes, unpacked);
  decodeUnpacked(type, unpacked, values);
}

bool isEncodable(WeightType type) { return formatOf(type).encode != nullptr; }

void encodeWeights(WeightType type, std::span<const float> values, std::span<std::byte> bytes) {
  assert(std::ssize(bytes) == bytesOf(type, std::ssize(values)) && isEncodable(type));
  formatOf(type).encode(values, bytes.data());
}

} // namespace ingot
