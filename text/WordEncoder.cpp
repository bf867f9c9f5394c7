// Encodes one word: by joining neighbouring symbols, the best pair first, or as WordPiece does.
#include "text/WordEncoder.h"

#include "text/Spelling.h"
#include "text/Utf8.h"

#include <algorithm>
#include <queue>

namespace ingot {

using schema::TokenAlgorithm;
using schema::TokenType;

/// A stretch of the word. One that has been joined to its left neighbour is empty.
struct WordEncoder::Symbol {
  uint32_t begin;
  uint32_t end;
  std::optional<uint32_t> token;
  /// Indices of the neighbours; out of range at the ends of the word.
  uint32_t previous;
  uint32_t next;

  bool isEmpty() const { return begin == end; }
};

static uint64_t pairKey(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

WordEncoder::WordEncoder(const schema::VocabularyT &vocabulary)
    : algorithm(vocabulary.algorithm), ignoresMerges(vocabulary.ignore_merges),
      fusesUnknown(vocabulary.fuse_unknown), unknown(vocabulary.unknown),
      maxWordCharacters(vocabulary.max_word_characters), scores(vocabulary.scores) {
  tokensByText.reserve(vocabulary.tokens.size());
  for (uint32_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string &spelling = vocabulary.tokens[id];
    TokenType type = vocabulary.types[id];
    if (type == TokenType::Control || type == TokenType::Unknown || type == TokenType::Unused)
      continue;
    longestTokenBytes = std::max(longestTokenBytes, spelling.size());
    if (auto byte = parseByteToken(spelling); byte && type == TokenType::Byte)
      byteTokens[*byte] = id;
    else if (algorithm != TokenAlgorithm::ByteBpe)
      tokensByText.try_emplace(spelling, id);
    else if (auto bytes = fromByteAlphabet(spelling))
      tokensByText.try_emplace(std::move(*bytes), id);
  }

  merges.reserve(vocabulary.merges.size());
  for (uint32_t rank = 0; rank < vocabulary.merges.size(); ++rank) {
    const schema::TokenMerge &merge = vocabulary.merges[rank];
    merges.try_emplace(pairKey(merge.left(), merge.right()),
                       Join{static_cast<double>(rank), merge.result()});
  }
}

std::optional<uint32_t> WordEncoder::find(std::string_view text) const {
  auto found = tokensByText.find(text);
  return found == tokensByText.end() ? std::nullopt : std::optional(found->second);
}

bool WordEncoder::hasByteTokens(std::string_view text) const {
  return std::ranges::all_of(text, [&](uint8_t byte) { return byteTokens[byte].has_value(); });
}

std::vector<WordEncoder::Symbol> WordEncoder::firstSymbols(std::string_view word) const {
  std::vector<Symbol> symbols;
  symbols.reserve(word.size());
  for (uint32_t begin = 0, end = 0; begin < word.size(); begin = end) {
    end += algorithm == TokenAlgorithm::ByteBpe ? 1 : utf8::first(word.substr(begin)).length;
    std::string_view text = word.substr(begin, end - begin);
    std::optional<uint32_t> token = find(text);
    // Where nothing can stand for a character, Hugging Face's BPE leaves it out before merging.
    if (!token && !unknown && !hasByteTokens(text) && algorithm != TokenAlgorithm::SentencePiece)
      continue;
    uint32_t index = symbols.size();
    symbols.push_back({begin, end, token, index - 1, index + 1});
  }
  return symbols;
}

std::optional<WordEncoder::Join> WordEncoder::findJoin(std::string_view word, const Symbol &left,
                                                       const Symbol &right) const {
  if (algorithm == TokenAlgorithm::SentencePiece) {
    std::optional<uint32_t> token = find(word.substr(left.begin, right.end - left.begin));
    return token ? std::optional(Join{-scores[*token], *token}) : std::nullopt;
  }
  if (!left.token || !right.token)
    return std::nullopt;
  auto found = merges.find(pairKey(*left.token, *right.token));
  return found == merges.end() ? std::nullopt : std::optional(found->second);
}

void WordEncoder::joinSymbols(std::string_view word, std::vector<Symbol> &symbols) const {
  struct Candidate {
    Join join;
    uint32_t left;
    /// Where the right symbol ended. If its end has moved since, the candidate is out of date.
    uint32_t end;

    bool operator>(const Candidate &other) const {
      return join.rank != other.join.rank ? join.rank > other.join.rank : left > other.left;
    }
  };
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  auto consider = [&](uint32_t left) {
    if (left >= symbols.size() || symbols[left].next >= symbols.size())
      return;
    const Symbol &right = symbols[symbols[left].next];
    if (std::optional<Join> join = findJoin(word, symbols[left], right))
      queue.push({*join, left, right.end});
  };

  for (uint32_t index = 0; index < symbols.size(); ++index)
    consider(index);
  while (!queue.empty()) {
    Candidate best = queue.top();
    queue.pop();
    Symbol &left = symbols[best.left];
    if (left.isEmpty() || left.next >= symbols.size() || symbols[left.next].end != best.end)
      continue;
    Symbol &right = symbols[left.next];
    left.token = best.join.token;
    left.end = right.end;
    left.next = right.next;
    right.begin = right.end;
    if (left.next < symbols.size())
      symbols[left.next].previous = best.left;
    consider(left.previous);
    consider(best.left);
  }
}

std::optional<std::vector<uint32_t>> WordEncoder::longestPieces(std::string_view word) const {
  if (utf8::countCharacters(word) > maxWordCharacters)
    return std::nullopt;
  std::vector<uint32_t> pieces;
  while (!word.empty()) {
    std::string spelling(pieces.empty() ? "" : continuationMark);
    size_t markBytes = spelling.size();
    spelling += word.substr(0, longestTokenBytes);
    std::optional<uint32_t> token;
    while (spelling.size() > markBytes && !(token = find(spelling)))
      spelling.pop_back();
    if (!token)
      return std::nullopt;
    pieces.push_back(*token);
    word.remove_prefix(spelling.size() - markBytes);
  }
  return pieces;
}

void WordEncoder::encode(std::string_view word, std::vector<uint32_t> &tokens) const {
  if (algorithm == TokenAlgorithm::WordPiece) {
    if (std::optional<std::vector<uint32_t>> pieces = longestPieces(word))
      tokens.insert(tokens.end(), pieces->begin(), pieces->end());
    else if (unknown)
      tokens.push_back(*unknown);
    return;
  }
  if (std::optional<uint32_t> whole = ignoresMerges ? find(word) : std::nullopt) {
    tokens.push_back(*whole);
    return;
  }
  std::vector<Symbol> symbols = firstSymbols(word);
  joinSymbols(word, symbols);

  bool followsUnknown = false;
  for (const Symbol &symbol : symbols) {
    if (symbol.isEmpty())
      continue;
    std::string_view text = word.substr(symbol.begin, symbol.end - symbol.begin);
    bool isUnknown = !symbol.token && !hasByteTokens(text);
    if (symbol.token) {
      tokens.push_back(*symbol.token);
    } else if (!isUnknown) {
      for (uint8_t byte : text)
        tokens.push_back(*byteTokens[byte]);
    } else if (unknown && !(fusesUnknown && followsUnknown)) {
      tokens.push_back(*unknown);
    }
    followsUnknown = isUnknown;
  }
}

} // namespace ingot
