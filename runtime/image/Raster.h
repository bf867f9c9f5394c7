// A picture of any size, and the steps from its file to the size that an encoder takes.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

#include <string_view>
#include <vector>

namespace ingot::image {

inline constexpr int64_t maxPixels = int64_t{1} << 26;
/// JPEG's own limit.
inline constexpr int64_t maxSide = 65500;

struct Raster {
  static constexpr int64_t channels = 3;

  int64_t width = 0;
  int64_t height = 0;
  /// Row by row, red first.
  std::vector<uint8_t> pixels;
};

/// A picture as its file stores it, which need not be upright.
struct StoredRaster : Raster {
  /// From its TIFF header on. May be empty.
  std::string exif;
};

inline Status checkSize(int64_t width, int64_t height) {
  if (width <= maxSide && height <= maxSide && width * height <= maxPixels)
    return {};
  return fail("the image has {} by {} pixels; the limit is {} pixels, and {} on a side", width,
              height, maxPixels, maxSide);
}

/// What a file's header says.
struct RasterSize {
  int64_t width = 0;
  int64_t height = 0;
  /// The memory of the decoded raster, and what else the decoder takes meanwhile.
  int64_t rasterBytes = 0;
  int64_t decoderBytes = 0;
};

Result<RasterSize> measurePng(std::string_view file);
Result<RasterSize> measureJpeg(std::string_view file);

/// Both check the size before they allocate for it.
Result<StoredRaster> decodePng(std::string_view file);
Result<StoredRaster> decodeJpeg(std::string_view file);

/// Turns and mirrors the picture as its EXIF data asks. Data that cannot be read asks for nothing.
Raster makeUpright(StoredRaster stored);

/// Stretches the picture to a square, with the very bytes that Pillow's `resize` gives.
Raster resize(Raster raster, int64_t size, schema::Resampling resampling);

} // namespace ingot::image
