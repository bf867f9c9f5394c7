// The ways in which a model file stores weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ingot {

enum class WeightType {
  F32,
  F16,
  BF16,
  F8E4M3,
  F8E5M2,
  // These have GGUF's blocks.
  Q8_0,
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q2_K,
  Q3_K,
  Q4_K,
  Q5_K,
  Q6_K,
  IQ4_NL,
  IQ4_XS,
  IQ3_S,
  IQ3_XXS,
  MXFP4,
  // The grouped types, for GPTQ, AWQ and MatMulNBits. A block is an f16 scale, an f16 zero point
  // and 16 to 128 unsigned codes, for scale * (code - zero). Neighbouring 4-bit codes share a byte,
  // low nibble first.
  Q4_G16,
  Q4_G32,
  Q4_G64,
  Q4_G128,
  Q8_G16,
  Q8_G32,
  Q8_G64,
  Q8_G128,
};

/// In lower case, such as "q8_0".
std::string_view nameOf(WeightType type);
/// Ignores letter case.
std::optional<WeightType> parseWeightType(std::string_view name);

bool isQuantized(WeightType type);
bool isGrouped(WeightType type);
/// The grouped type of 4 or 8 bits with the largest block that divides `groupSize`, if any does.
std::optional<WeightType> groupedType(int64_t bits, int64_t groupSize);
/// Weights in one block: 1 for a float type.
int64_t blockWeights(WeightType type);
/// What a row's length is a multiple of. A row of a grouped type may end inside its last block.
int64_t rowMultiple(WeightType type);
/// `weights` is a multiple of `rowMultiple`.
int64_t bytesOf(WeightType type, int64_t weights);

void decodeWeights(WeightType type, std::span<const std::byte> bytes, std::span<float> values);
/// True of f32, f16, bf16, q8_0 and q4_0. The others are only ever read.
bool isEncodable(WeightType type);
/// Rounds as ggml does.
void encodeWeights(WeightType type, std::span<const float> values, std::span<std::byte> bytes);

} // namespace ingot
