#include "runtime/image/LoadImage.h"

#include "runtime/image/Raster.h"

#include <algorithm>

namespace ingot {

namespace {

struct Format {
  Result<image::RasterSize> (*measure)(std::string_view);
  Result<image::StoredRaster> (*decode)(std::string_view);
};

Result<Format> formatOf(std::string_view file) {
  if (file.starts_with("\x89PNG"))
    return Format{image::measurePng, image::decodePng};
  if (file.starts_with("\xff\xd8"))
    return Format{image::measureJpeg, image::decodeJpeg};
  return fail("the image is {}", file.empty() ? "empty" : "neither a PNG nor a JPEG file");
}

} // namespace

size_t imageBytes(const schema::ImageEncoderT &encoder) {
  return image::Raster::channels * encoder.size * encoder.size;
}

Result<size_t> loadingBytes(std::string_view file, const schema::ImageEncoderT &encoder) {
  INGOT_ASSIGN(Format format, formatOf(file));
  INGOT_ASSIGN(image::RasterSize size, format.measure(file));
  int64_t turned = size.width * size.height * image::Raster::channels;
  // The first pass of a resize leaves the shorter side, or one under twice as long.
  int64_t halfResized = (2 * std::min(size.width, size.height) + encoder.size) * encoder.size *
                        image::Raster::channels;
  return size.rasterBytes + std::max({size.decoderBytes, turned, halfResized});
}

Result<Image> loadImage(std::string_view file, const schema::ImageEncoderT &encoder) try {
  INGOT_ASSIGN(Format format, formatOf(file));
  INGOT_ASSIGN(image::StoredRaster stored, format.decode(file));
  image::Raster upright = image::makeUpright(std::move(stored));
  return Image{image::resize(std::move(upright), encoder.size, encoder.resampling).pixels};
} catch (const std::bad_alloc &) {
  return fail("there is no memory to decode the image");
}

} // namespace ingot
