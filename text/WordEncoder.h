// Encodes one word: by joining neighbouring symbols, the best pair first, or as WordPiece does.
#pragma once

#include "artifact/Vocabulary_generated.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ingot {

class WordEncoder {
public:
  /// Every id in the vocabulary must be in range, and every list by token complete.
  explicit WordEncoder(const schema::VocabularyT &vocabulary);

  /// Appends the tokens of `word`, in O(n log n).
  void encode(std::string_view word, std::vector<uint32_t> &tokens) const;

private:
  struct Symbol;
  struct Join {
    /// The lowest is applied first.
    double rank;
    uint32_t token;
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::optional<uint32_t> find(std::string_view text) const;
  bool hasByteTokens(std::string_view text) const;
  std::vector<Symbol> firstSymbols(std::string_view word) const;
  std::optional<Join> findJoin(std::string_view word, const Symbol &left,
                               const Symbol &right) const;
  void joinSymbols(std::string_view word, std::vector<Symbol> &symbols) const;
  std::optional<std::vector<uint32_t>> longestPieces(std::string_view word) const;

  schema::TokenAlgorithm algorithm;
  bool ignoresMerges;
  bool fusesUnknown;
  std::optional<uint32_t> unknown;
  size_t maxWordCharacters;
  size_t longestTokenBytes = 0;
  std::vector<float> scores;
  /// The tokens that plain text can become, by the bytes they have in a word.
  std::unordered_map<std::string, uint32_t, TextHash, std::equal_to<>> tokensByText;
  std::array<std::optional<uint32_t>, 256> byteTokens;
  std::unordered_map<uint64_t, Join> merges;
};

} // namespace ingot
