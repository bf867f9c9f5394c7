// Gives images their places among a prompt's tokens.
#pragma once

#include "artifact/Artifact_generated.h"
#include "runtime/image/Image.h"
#include "runtime/scheduler/Span.h"
#include "text/Tokenizer.h"

namespace ingot {

size_t countMarkers(std::string_view text, const schema::ImageEncoderT &encoder);

/// Puts the encoder's text around each marker. That must precede tokenizing, since its line ends
/// may merge with the prompt's own.
std::string surroundMarkers(std::string_view text, const schema::ImageEncoderT &encoder);

/// Puts an image's worth of placeholders after each marker.
Result<std::vector<uint32_t>> addPlaceholders(std::span<const uint32_t> tokens,
                                              const Tokenizer &tokenizer,
                                              const schema::ImageEncoderT &encoder);

/// A span for each image, over the next `encoder.tokens` placeholders, which become valid ids. The
/// spans point into `images`.
Result<std::vector<Span>> bindImages(std::span<uint32_t> tokens, std::span<const Image> images,
                                     const schema::ImageEncoderT &encoder);

} // namespace ingot
