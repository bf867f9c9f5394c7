// How vocabularies spell the bytes that a token stands for.
#pragma once

#include "artifact/Vocabulary_generated.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// U+2581, which SentencePiece writes for a space.
inline constexpr std::string_view spaceMark = "\xE2\x96\x81";
/// What WordPiece puts before a token that continues a word.
inline constexpr std::string_view continuationMark = "##";

/// The byte that a spelling like `<0x0A>` names.
std::optional<uint8_t> parseByteToken(std::string_view spelling);

/// Undoes GPT-2's alphabet. Empty if `spelling` has a character from outside it.
std::optional<std::string> fromByteAlphabet(std::string_view spelling);

/// What a token adds to decoded text.
std::string pieceOf(std::string_view spelling, schema::TokenType type,
                    schema::TokenAlgorithm algorithm);

} // namespace ingot
