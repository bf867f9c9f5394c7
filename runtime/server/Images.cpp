// Reads the images of a chat request.
#include "runtime/server/Images.h"

#include "runtime/image/LoadImage.h"
#include "runtime/server/Limits.h"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/beast/core/detail/base64.hpp>
#include <nlohmann/json.hpp>

namespace ingot::server {
namespace {

std::string_view urlOf(const Fields &source) {
  return source.json().at("url").get_ref<const std::string &>();
}

/// Line ends may break the text, and its padding may be left out.
Result<std::string> fromBase64(std::string text) {
  namespace base64 = boost::beast::detail::base64;
  std::erase_if(text, [](char byte) { return byte == '\n' || byte == '\r' || byte == ' '; });
  std::string bytes(base64::decoded_size(text.size() + 3), '\0');
  auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (text.find_first_not_of('=', read) != text.npos)
    return fail("its data is not base64, from character {} on", read);
  bytes.resize(written);
  return bytes;
}

/// Calls `use` on the file of a part, with a loan for the file and `moreBytes`.
template <class T>
ApiResult<T> withFile(Fields &source, size_t moreBytes, const schema::ImageEncoderT &encoder,
                      Result<T> (*use)(std::string_view, const schema::ImageEncoderT &)) {
  std::string_view url = urlOf(source);
  INGOT_ASSIGN(Charge loan,
               source.charge().borrow(2 * url.size() + moreBytes, "the decoding of an image"));
  Result<T> result =
      fromBase64(std::string(url.substr(url.find(',') + 1))).and_then([&](const std::string &file) {
        return use(file, encoder);
      });
  if (result)
    return std::move(*result);
  source.refuse("url", fmt::format("cannot be used: {}", result.error().message));
  return tl::unexpected(source.status().error());
}

} // namespace

Fields readImagePart(Fields &part, const TextModel &model) {
  if (!model.imageEncoder)
    part.refuse("type", "is 'image_url', but this model takes only text: it was compiled without "
                        "an image encoder (--mmproj)");
  Fields source = part.object("image_url");
  // The encoder has one resolution.
  source.choice("detail", {"auto", "low", "high", "original"});
  source.pass({"url"});
  source.ignoreRest();
  if (!source.hasText("url")) {
    source.requiredText("url");
    return source;
  }
  constexpr std::string_view form = "send the image itself, as data:image/png;base64,...";
  std::string_view url = urlOf(source);
  size_t comma = url.find(',');
  if (!boost::istarts_with(url, "data:"))
    source.refuse("url", fmt::format("is no data: URL, and the server fetches no URL; {}", form));
  else if (comma == url.npos || !boost::iends_with(url.substr(0, comma), ";base64"))
    source.refuse("url", fmt::format("is not marked as base64; {}", form));
  return source;
}

ApiResult<std::shared_ptr<const std::vector<Image>>>
decodeImages(std::span<Fields> sources, const schema::ImageEncoderT &encoder) {
  struct Held {
    Charge charge;
    std::vector<Image> images;
  };
  auto held = std::make_shared<Held>();
  INGOT_ASSIGN(held->charge, sources.front().charge().hold(sources.size() * imageBytes(encoder),
                                                           "the decoded images"));
  for (Fields &source : sources) {
    // A small file may take hundreds of megabytes. It is not kept during the wait for those.
    INGOT_ASSIGN(size_t bytes, withFile(source, 0, encoder, loadingBytes));
    INGOT_ASSIGN(Image image, withFile(source, bytes, encoder, loadImage));
    // One that needed no resizing has the room of its alpha channel.
    image.pixels.shrink_to_fit();
    held->images.push_back(std::move(image));
  }
  return std::shared_ptr<const std::vector<Image>>(held, &held->images);
}

} // namespace ingot::server
