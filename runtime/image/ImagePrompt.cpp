#include "runtime/image/ImagePrompt.h"

#include "runtime/scheduler/ContentKey.h"
#include "text/TextSteps.h"

namespace ingot {

size_t countMarkers(std::string_view text, const schema::ImageEncoderT &encoder) {
  size_t count = 0;
  for (size_t place; (place = text.find(encoder.marker)) != text.npos; ++count)
    text.remove_prefix(place + encoder.marker.size());
  return count;
}

std::string surroundMarkers(std::string_view text, const schema::ImageEncoderT &encoder) {
  return replaceAll(text, encoder.marker, encoder.before + encoder.marker + encoder.after);
}

Result<std::vector<uint32_t>> addPlaceholders(std::span<const uint32_t> tokens,
                                              const Tokenizer &tokenizer,
                                              const schema::ImageEncoderT &encoder) {
  INGOT_ASSIGN(auto marker, tokenizer.encode(encoder.marker, {.addBos = false}));
  if (marker.size() != 1)
    return fail("the model's vocabulary has no token {}, which marks an image", encoder.marker);
  std::vector<uint32_t> result;
  for (uint32_t token : tokens) {
    result.push_back(token);
    if (token == marker.front())
      result.insert(result.end(), encoder.tokens, encoder.placeholder);
  }
  return result;
}

Result<std::vector<Span>> bindImages(std::span<uint32_t> tokens, std::span<const Image> images,
                                     const schema::ImageEncoderT &encoder) {
  std::vector<Span> spans;
  for (int64_t begin = 0; begin < std::ssize(tokens); ++begin) {
    if (tokens[begin] != encoder.placeholder)
      continue;
    int64_t end = begin;
    while (end < std::min(begin + encoder.tokens, std::ssize(tokens)) &&
           tokens[end] == encoder.placeholder)
      tokens[end++] = 0;
    if (end - begin != encoder.tokens)
      return fail("the image placeholder, token {}, stands {} time(s) in a row at position {}; an "
                  "image takes {}",
                  encoder.placeholder, end - begin, begin, encoder.tokens);
    spans.push_back({.begin = begin, .end = end});
    begin = end - 1;
  }
  if (spans.size() != images.size())
    return fail("the prompt has places for {} image(s), but {} came with it; a place is token {}, "
                "{} times in a row",
                spans.size(), images.size(), encoder.placeholder, encoder.tokens);
  for (size_t index = 0; index < spans.size(); ++index) {
    spans[index].image = &images[index];
    spans[index].contentKey = contentKeyOf(std::as_bytes(std::span(images[index].pixels)));
  }
  return spans;
}

} // namespace ingot
