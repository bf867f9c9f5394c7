// Makes an encoder's input from the bytes of a PNG or JPEG file.
#pragma once

#include "artifact/Artifact_generated.h"
#include "runtime/image/Image.h"
#include "support/Result.h"

#include <string_view>

namespace ingot {

/// The file's first bytes tell its format. Any thread may call this.
Result<Image> loadImage(std::string_view file, const schema::ImageEncoderT &encoder);

/// The memory of its result.
size_t imageBytes(const schema::ImageEncoderT &encoder);
/// About the most that it takes besides. This reads only the file's header.
Result<size_t> loadingBytes(std::string_view file, const schema::ImageEncoderT &encoder);

} // namespace ingot
