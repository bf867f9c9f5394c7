// How vocabularies spell the bytes that a token stands for.
#include "text/Spelling.h"

#include "text/Utf8.h"

#include <array>
#include <charconv>

namespace ingot {
namespace {

/// Visible Latin-1 characters stand for their own byte. The other 68 bytes take the code points
/// from 256 on, in order.
constexpr auto byteOfCodePoint = [] {
  std::array<std::optional<uint8_t>, 256 + 68> bytes;
  size_t next = 256;
  for (unsigned byte = 0; byte < 256; ++byte) {
    bool isVisible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[isVisible ? byte : next++] = std::optional<uint8_t>(byte);
  }
  return bytes;
}();

std::string fromSpaceMarks(std::string_view spelling) {
  std::string piece;
  while (!spelling.empty()) {
    bool isMark = spelling.starts_with(spaceMark);
    piece += isMark ? ' ' : spelling.front();
    spelling.remove_prefix(isMark ? spaceMark.size() : 1);
  }
  return piece;
}

} // namespace

std::optional<uint8_t> parseByteToken(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>'))
    return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5])
    return std::nullopt;
  return byte;
}

std::optional<std::string> fromByteAlphabet(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    utf8::Character character = utf8::first(spelling);
    if (character.codePoint >= byteOfCodePoint.size() || !byteOfCodePoint[character.codePoint])
      return std::nullopt;
    bytes += static_cast<char>(*byteOfCodePoint[character.codePoint]);
    spelling.remove_prefix(character.length);
  }
  return bytes;
}

std::string pieceOf(std::string_view spelling, schema::TokenType type,
                    schema::TokenAlgorithm algorithm) {
  using schema::TokenType;
  if (type == TokenType::Unused)
    return {};
  if (type == TokenType::Control || type == TokenType::Unknown)
    return std::string(spelling);
  if (auto byte = parseByteToken(spelling); byte && type == TokenType::Byte)
    return {static_cast<char>(*byte)};
  if (algorithm == schema::TokenAlgorithm::WordPiece)
    return spelling.starts_with(continuationMark)
               ? std::string(spelling.substr(continuationMark.size()))
               : " " + std::string(spelling);
  if (algorithm != schema::TokenAlgorithm::ByteBpe)
    return fromSpaceMarks(spelling);
  if (type == TokenType::UserDefined)
    return std::string(spelling);
  return fromByteAlphabet(spelling).value_or(std::string(spelling));
}

} // namespace ingot
