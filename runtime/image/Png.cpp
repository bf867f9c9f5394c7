// Decodes a PNG file through libpng.
#include "runtime/image/Raster.h"

#include <png.h>

namespace ingot::image {
namespace {

constexpr int64_t rgbaBytes = 4;

/// libpng reports an error by a long jump, so all that has a destructor lives here.
class PngReader {
public:
  explicit PngReader(std::string_view file)
      : unread(file), png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, onError, onWarning)),
        info(png_create_info_struct(png)) {}
  PngReader(const PngReader &) = delete;
  PngReader &operator=(const PngReader &) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  Result<RasterSize> measure() {
    if (!info)
      return fail("there is no memory to decode a PNG file");
    if (!survives(&PngReader::readHeader))
      return damaged();
    INGOT_TRY(checkSize(raster.width, raster.height));
    return RasterSize{raster.width, raster.height, raster.width * raster.height * rgbaBytes};
  }

  /// The pixels have four bytes each, alpha last.
  Result<StoredRaster> read() {
    INGOT_TRY(measure());
    if (!survives(&PngReader::readPixels))
      return damaged();
    return std::move(raster);
  }

private:
  bool survives(void (PngReader::*step)()) {
    if (setjmp(png_jmpbuf(png)))
      return false;
    (this->*step)();
    return true;
  }

  void readHeader() {
    png_set_read_fn(png, this, supply);
    // Our own limit has the better message.
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Texts and colour profiles are not used, and may inflate to gigabytes.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png, info);
    raster.width = png_get_image_width(png, info);
    raster.height = png_get_image_height(png, info);
  }

  void readPixels() {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    int64_t rowBytes = raster.width * rgbaBytes;
    raster.pixels.resize(raster.height * rowBytes);
    for (int pass = 0; pass < passes; ++pass)
      for (int64_t row = 0; row < raster.height; ++row)
        png_read_row(png, &raster.pixels[row * rowBytes], nullptr);
    png_read_end(png, info);

    png_uint_32 size = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif))
      raster.exif.assign(exif, exif + size);
  }

  tl::unexpected<Error> damaged() const { return fail("the PNG file is damaged: {}", complaint); }

  static void supply(png_structp png, png_bytep bytes, size_t count) {
    std::string_view &unread = static_cast<PngReader *>(png_get_io_ptr(png))->unread;
    if (count > unread.size())
      png_error(png, "it ends too soon");
    unread.remove_prefix(unread.copy(reinterpret_cast<char *>(bytes), count));
  }

  static void onError(png_structp png, const char *message) {
    static_cast<PngReader *>(png_get_error_ptr(png))->complaint = message;
    png_longjmp(png, 1);
  }

  static void onWarning(png_structp, const char *) {}

  std::string_view unread;
  std::string complaint;
  StoredRaster raster;
  png_structp png;
  png_infop info;
};

/// As transformers' `convert_to_rgb` does.
void layOnWhite(Raster &raster) {
  constexpr int full = UINT8_MAX;
  uint8_t *bytes = raster.pixels.data();
  int64_t count = raster.width * raster.height;
  for (int64_t pixel = 0; pixel < count; ++pixel) {
    const uint8_t *source = bytes + pixel * rgbaBytes;
    int alpha = source[Raster::channels];
    for (int64_t channel = 0; channel < Raster::channels; ++channel)
      bytes[pixel * Raster::channels + channel] =
          (source[channel] * alpha + full * (full - alpha) + full / 2) / full;
  }
  raster.pixels.resize(count * Raster::channels);
}

} // namespace

Result<RasterSize> measurePng(std::string_view file) { return PngReader(file).measure(); }

Result<StoredRaster> decodePng(std::string_view file) {
  INGOT_ASSIGN(StoredRaster raster, PngReader(file).read());
  layOnWhite(raster);
  return raster;
}

} // namespace ingot::image
