// The ways in which a model file stores weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ingot {

/// Quantized types have GGUF's blocks.
enum class WeightType { F32, F16, BF16, F8E4M3, F8E5M2, Q8_0, Q4_0 };

/// In lower case, such as "q8_0".
std::string_view nameOf(WeightType type);
/// Ignores letter case.
std::optional<WeightType> parseWeightType(std::string_view name);

bool isQuantized(WeightType type);
/// Weights in one block: 1 for a float type.
int64_t blockWeights(WeightType type);
/// `weights` is a whole number of blocks.
int64_t bytesOf(WeightType type, int64_t weights);

void decodeWeights(WeightType type, std::span<const std::byte> bytes, std::span<float> values);
/// The fp8 types are only ever read.
bool isEncodable(WeightType type);
/// Rounds as ggml does.
void encodeWeights(WeightType type, std::span<const float> values, std::span<std::byte> bytes);

} // namespace ingot
