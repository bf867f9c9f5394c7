// Decodes a JPEG file through libjpeg.
#include "runtime/image/Raster.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <jpeglib.h>
#include <span>
// It needs jpeglib.h before it.
#include <jerror.h>

namespace ingot::image {
namespace {

using namespace std::string_view_literals;

constexpr int exifMarker = JPEG_APP0 + 1;
constexpr int cmykBytes = 4;
/// A scan of a few bytes costs a pass over the whole picture. Encoders write about ten.
constexpr int maxScans = 100;
/// Cameras write files that draw these, and the picture is whole. After any other warning, libjpeg
/// makes up the pixels that it lacks.
constexpr std::array harmlessWarnings = {JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                         JWRN_NOT_SEQUENTIAL};

/// Like Pillow, this takes the inks to be stored inverted, as Adobe's programs write them.
void convertInks(const uint8_t *inks, uint8_t *pixels, int64_t count) {
  for (int64_t pixel = 0; pixel < count; ++pixel, inks += cmykBytes)
    for (int64_t channel = 0; channel < Raster::channels; ++channel)
      *pixels++ = (inks[channel] * inks[Raster::channels] + UINT8_MAX / 2) / UINT8_MAX;
}

/// libjpeg reports an error by a long jump, so all that has a destructor lives here.
class JpegReader {
public:
  explicit JpegReader(std::string_view file) : file(file) {
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = this;
    errors.error_exit = onError;
    errors.emit_message = onMessage;
    progress.progress_monitor = onProgress;
  }
  JpegReader(const JpegReader &) = delete;
  JpegReader &operator=(const JpegReader &) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  Result<RasterSize> measure() {
    bool hasHeader = survives(&JpegReader::readHeader);
    // This comes first, since libjpeg's own limit is an error too.
    INGOT_TRY(checkSize(jpeg.image_width, jpeg.image_height));
    if (!hasHeader)
      return damaged();
    RasterSize size{jpeg.image_width, jpeg.image_height};
    size.rasterBytes = size.width * size.height * Raster::channels;
    // With several scans, libjpeg keeps every coefficient until the last.
    if (jpeg_has_multiple_scans(&jpeg))
      for (const jpeg_component_info &part : std::span(jpeg.comp_info, jpeg.num_components))
        size.decoderBytes += sizeof(JBLOCK) * part.width_in_blocks * part.height_in_blocks;
    return size;
  }

  Result<StoredRaster> read() {
    INGOT_TRY(measure());
    if (survives(&JpegReader::readPixels))
      return std::move(raster);
    if (jpeg.input_scan_number > maxScans)
      return fail("the JPEG file has more scans than the limit of {}", maxScans);
    return damaged();
  }

private:
  tl::unexpected<Error> damaged() const {
    return fail("the JPEG file is damaged, or of a rare kind: {}", complaint.data());
  }

  bool survives(void (JpegReader::*step)()) {
    if (setjmp(escape))
      return false;
    (this->*step)();
    return true;
  }

  void readHeader() {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, reinterpret_cast<const uint8_t *>(file.data()), file.size());
    jpeg_set_marker_processor(&jpeg, exifMarker, onExifMarker);
    jpeg_read_header(&jpeg, TRUE);
  }

  void readPixels() {
    bool hasInks = jpeg.out_color_space == JCS_CMYK;
    if (!hasInks)
      jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    raster.width = jpeg.output_width;
    raster.height = jpeg.output_height;
    raster.pixels.resize(raster.width * raster.height * Raster::channels);
    inks.resize(raster.width * cmykBytes);
    for (int64_t row = 0; row < raster.height; ++row) {
      uint8_t *pixels = &raster.pixels[row * raster.width * Raster::channels];
      JSAMPROW target = hasInks ? inks.data() : pixels;
      jpeg_read_scanlines(&jpeg, &target, 1);
      if (hasInks)
        convertInks(inks.data(), pixels, raster.width);
    }
    jpeg_finish_decompress(&jpeg);
  }

  /// `jpeg_save_markers` would keep them all, in time that is quadratic in their number.
  static boolean onExifMarker(j_decompress_ptr jpeg) {
    constexpr std::string_view name = "Exif\0\0"sv;
    constexpr size_t lengthBytes = 2;
    const uint8_t *next = jpeg->src->next_input_byte;
    size_t left = jpeg->src->bytes_in_buffer;
    size_t length = left < lengthBytes ? 0 : next[0] << 8 | next[1];
    if (length < lengthBytes || length > left)
      ERREXIT(jpeg, JERR_BAD_LENGTH);
    std::string_view data(reinterpret_cast<const char *>(next) + lengthBytes, length - lengthBytes);
    std::string &exif = static_cast<JpegReader *>(jpeg->client_data)->raster.exif;
    if (exif.empty() && data.starts_with(name))
      exif = data.substr(name.size());
    jpeg->src->skip_input_data(jpeg, static_cast<long>(length));
    return TRUE;
  }

  static void onError(j_common_ptr jpeg) {
    auto &reader = *static_cast<JpegReader *>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader.complaint.data());
    std::longjmp(reader.escape, 1);
  }

  static void onMessage(j_common_ptr jpeg, int level) {
    bool isWarning = level < 0;
    if (isWarning && std::ranges::count(harmlessWarnings, jpeg->err->msg_code) == 0)
      onError(jpeg);
  }

  static void onProgress(j_common_ptr jpeg) {
    auto &reader = *static_cast<JpegReader *>(jpeg->client_data);
    if (reader.jpeg.input_scan_number > maxScans)
      std::longjmp(reader.escape, 1);
  }

  std::string_view file;
  jpeg_decompress_struct jpeg = {};
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {};
  std::jmp_buf escape = {};
  std::array<char, JMSG_LENGTH_MAX> complaint = {};
  std::vector<uint8_t> inks;
  StoredRaster raster;
};

} // namespace

Result<RasterSize> measureJpeg(std::string_view file) { return JpegReader(file).measure(); }

Result<StoredRaster> decodeJpeg(std::string_view file) { return JpegReader(file).read(); }

} // namespace ingot::image
