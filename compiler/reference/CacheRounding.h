// Replaces values with those that a KV cache of each format would give back.
#pragma once

#include <span>

namespace ingot::reference {

void roundToF16(std::span<float> values);
/// With no limit on the exponent, as where a scale keeps the values in range.
void roundToF16Precision(std::span<float> values);
void roundToBF16(std::span<float> values);

/// The kind of E4M3 that a GPU has: OCP reaches 448, and FNUZ 240 with finer steps near zero.
enum class Fp8Flavour { Ocp, Fnuz };
float largestFp8(Fp8Flavour flavour);
/// Saturates.
void roundToFp8(std::span<float> values, Fp8Flavour flavour);

// These take whole blocks of 32, and round as ggml does.
void roundToQ8(std::span<float> values);
/// q4_0 and q5_0.
void roundToScaledLevels(std::span<float> values, int bits);
/// q4_1 and q5_1.
void roundToOffsetLevels(std::span<float> values, int bits);
/// iq4_nl.
void roundToNonlinearLevels(std::span<float> values);

} // namespace ingot::reference
