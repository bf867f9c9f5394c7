// Turns text into token ids and token ids into text.
#include "text/Tokenizer.h"

#include "artifact/Vocabulary_generated.h"
#include "text/AddedTokens.h"
#include "text/Spelling.h"
#include "text/StreamDecoder.h"
#include "text/TextSteps.h"
#include "text/Utf8.h"
#include "text/WordEncoder.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot {
namespace {

using schema::TokenFlags;
using schema::TokenType;
using schema::VocabularyT;

constexpr size_t maxTokenBytes = 4096;
/// Keeps offsets within 32 bits after the text steps have grown the text.
constexpr size_t maxTextBytes = size_t{128} << 20;

/// Digits, because they pass unchanged through normalizers, changes of case and JSON's escapes.
const std::string &quotationMark() {
  static const std::string mark = [] {
    std::random_device random;
    return fmt::format("{:010}{:010}{:010}", random(), random(), random());
  }();
  return mark;
}

Status checkTokens(const VocabularyT &vocabulary) {
  size_t count = vocabulary.tokens.size();
  if (count == 0)
    return fail("it has no tokens");
  if (vocabulary.algorithm > schema::TokenAlgorithm::MAX)
    return fail("algorithm {} is unknown to this version", static_cast<int>(vocabulary.algorithm));
  if (vocabulary.types.size() != count)
    return fail("it has {} token types for {} tokens", vocabulary.types.size(), count);
  if (!vocabulary.flags.empty() && vocabulary.flags.size() != count)
    return fail("it has {} token flags for {} tokens", vocabulary.flags.size(), count);
  bool usesScores = vocabulary.algorithm == schema::TokenAlgorithm::SentencePiece;
  if (usesScores && vocabulary.scores.size() != count)
    return fail("it has {} scores for {} tokens", vocabulary.scores.size(), count);

  for (size_t id = 0; id < count; ++id) {
    if (vocabulary.tokens[id].size() > maxTokenBytes)
      return fail("token {} has {} bytes; the limit is {}", id, vocabulary.tokens[id].size(),
                  maxTokenBytes);
    if (vocabulary.types[id] > TokenType::MAX)
      return fail("token {} has the unknown type {}", id, static_cast<int>(vocabulary.types[id]));
    if (!vocabulary.flags.empty() && (vocabulary.flags[id] & ~TokenFlags::ANY) != TokenFlags::NONE)
      return fail("token {} has the unknown flags {}", id, static_cast<int>(vocabulary.flags[id]));
    if (usesScores && std::isnan(vocabulary.scores[id]))
      return fail("the score of token {} is not a number", id);
  }
  return {};
}

Status checkIds(const VocabularyT &vocabulary) {
  auto check = [&](std::string_view role, std::optional<uint32_t> id) -> Status {
    if (id && *id >= vocabulary.tokens.size())
      return fail("{} is token {}, but there are {} tokens", role, *id, vocabulary.tokens.size());
    return {};
  };
  INGOT_TRY(check("BOS", vocabulary.bos));
  INGOT_TRY(check("EOS", vocabulary.eos));
  INGOT_TRY(check("the unknown token", vocabulary.unknown));
  for (uint32_t id : vocabulary.end_of_generation)
    INGOT_TRY(check("an end of generation", id));
  for (const schema::TokenMerge &merge : vocabulary.merges)
    INGOT_TRY(check("part of a merge", std::max({merge.left(), merge.right(), merge.result()})));
  if (vocabulary.add_bos && !vocabulary.bos)
    return fail("it adds a BOS token but names none");
  if (vocabulary.add_eos && !vocabulary.eos)
    return fail("it adds an EOS token but names none");
  return {};
}

} // namespace

struct Tokenizer::Parts {
  WordEncoder words;
  TextSteps normalizers;
  TextSteps preTokenizers;
  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  /// Every control token, as it is spelled before normalization.
  AddedTokens controlTokens;
  std::vector<std::string> pieces;
  std::vector<TokenType> types;
  std::vector<uint32_t> endTokens;
  std::optional<uint32_t> bos;
  std::optional<uint32_t> leadingBos;
  std::optional<uint32_t> trailingEos;
  bool addsLeadingSpace;

  static Result<Parts> create(const VocabularyT &vocabulary);
  Status registerAddedToken(const VocabularyT &vocabulary, uint32_t id, Regex::Budget &budget);
  Status encodeFragment(std::string_view text, bool startsInput, bool parseSpecial,
                        Regex::Budget &budget, std::vector<uint32_t> &tokens) const;
};

Result<Tokenizer::Parts> Tokenizer::Parts::create(const VocabularyT &vocabulary) {
  INGOT_TRY(checkTokens(vocabulary));
  INGOT_TRY(checkIds(vocabulary));
  Parts parts{.words = WordEncoder(vocabulary),
              .types = vocabulary.types,
              .endTokens = vocabulary.end_of_generation,
              .bos = vocabulary.bos,
              .leadingBos = vocabulary.add_bos ? vocabulary.bos : std::nullopt,
              .trailingEos = vocabulary.add_eos ? vocabulary.eos : std::nullopt,
              .addsLeadingSpace = vocabulary.adds_leading_space};
  INGOT_ASSIGN(parts.normalizers, TextSteps::create(vocabulary.normalizers));
  INGOT_ASSIGN(parts.preTokenizers, TextSteps::create(vocabulary.pre_tokenizers));
  Regex::Budget budget;
  for (uint32_t id = 0; id < vocabulary.tokens.size(); ++id) {
    TokenType type = vocabulary.types[id];
    parts.pieces.push_back(pieceOf(vocabulary.tokens[id], type, vocabulary.algorithm));
    if (type == TokenType::Control || type == TokenType::Unknown || type == TokenType::UserDefined)
      INGOT_TRY(parts.registerAddedToken(vocabulary, id, budget));
  }
  return parts;
}

Status Tokenizer::Parts::registerAddedToken(const VocabularyT &vocabulary, uint32_t id,
                                            Regex::Budget &budget) {
  auto has = [&](TokenFlags flag) {
    return !vocabulary.flags.empty() && (vocabulary.flags[id] & flag) == flag;
  };
  AddedTokens::Token token{.id = id,
                           .isControl = vocabulary.types[id] != TokenType::UserDefined,
                           .stripsLeft = has(TokenFlags::StripLeft),
                           .stripsRight = has(TokenFlags::StripRight)};
  if (token.isControl)
    INGOT_TRY(controlTokens.add(vocabulary.tokens[id], token));
  if (!has(TokenFlags::Normalized))
    return rawTokens.add(vocabulary.tokens[id], token);
  budget.grantFor(vocabulary.tokens[id].size());
  INGOT_ASSIGN(TextPieces spelling, normalizers.apply(vocabulary.tokens[id], true, budget));
  return normalizedTokens.add(spelling.joined(), token);
}

Status Tokenizer::Parts::encodeFragment(std::string_view text, bool startsInput, bool parseSpecial,
                                        Regex::Budget &budget,
                                        std::vector<uint32_t> &tokens) const {
  INGOT_ASSIGN(TextPieces normalized, normalizers.apply(text, startsInput, budget));
  for (auto [plain, token] : normalizedTokens.split(normalized.joined(), parseSpecial)) {
    INGOT_ASSIGN(TextPieces cut,
                 preTokenizers.apply(replaceAll(plain, quotationMark(), ""), startsInput, budget));
    for (size_t index = 0; index < cut.size(); ++index)
      words.encode(cut[index], tokens);
    if (token)
      tokens.push_back(*token);
    startsInput = false;
  }
  return {};
}

Result<Tokenizer> Tokenizer::create(const schema::Vocabulary &vocabulary) {
  VocabularyT unpacked;
  vocabulary.UnPackTo(&unpacked);
  return create(unpacked);
}

Result<Tokenizer> Tokenizer::create(const VocabularyT &vocabulary) {
  Result<Parts> parts = Parts::create(vocabulary);
  if (!parts)
    return fail("the vocabulary cannot be used: {}", parts.error().message);
  return Tokenizer(std::make_shared<Parts>(std::move(*parts)));
}

Result<std::vector<uint32_t>> Tokenizer::encode(std::string_view text,
                                                EncodeOptions options) const {
  if (text.size() > maxTextBytes)
    return fail("the text has {} bytes; the limit is {} MiB", text.size(), maxTextBytes >> 20);
  std::vector<uint32_t> tokens;
  Regex::Budget budget;
  budget.grantFor(text.size());
  bool startsInput = true;
  for (auto [plain, token] : parts->rawTokens.split(text, options.parseSpecial)) {
    INGOT_TRY(parts->encodeFragment(plain, startsInput, options.parseSpecial, budget, tokens));
    if (token)
      tokens.push_back(*token);
    startsInput = false;
  }
  if (options.addBos) {
    ensureBos(tokens);
    if (parts->trailingEos)
      tokens.push_back(*parts->trailingEos);
  }
  return tokens;
}

std::string Tokenizer::quoteControls(std::string_view text,
                                     std::span<const uint32_t> spared) const {
  std::string quoted;
  while (!text.empty()) {
    size_t length = utf8::first(text).length;
    quoted += text.substr(0, length);
    std::optional<AddedTokens::Match> match = parts->controlTokens.matchAtStart(text, true);
    if (match && std::ranges::count(spared, match->token.id) == 0)
      quoted += quotationMark();
    text.remove_prefix(length);
  }
  return quoted;
}

void Tokenizer::ensureBos(std::vector<uint32_t> &tokens) const {
  if (parts->leadingBos && (tokens.empty() || tokens.front() != *parts->leadingBos))
    tokens.insert(tokens.begin(), *parts->leadingBos);
}

std::string_view Tokenizer::piece(uint32_t token) const {
  return token < size() ? std::string_view(parts->pieces[token]) : std::string_view();
}

std::string Tokenizer::decode(std::span<const uint32_t> tokens) const {
  StreamDecoder decoder(*this, {.showControl = true, .startsText = true});
  std::string text;
  for (uint32_t token : tokens)
    text += decoder.push(token);
  return text + decoder.finish();
}

bool Tokenizer::isControl(uint32_t token) const {
  return token < size() && parts->types[token] == TokenType::Control;
}

bool Tokenizer::isEndOfGeneration(uint32_t token) const {
  return std::ranges::find(parts->endTokens, token) != parts->endTokens.end();
}

std::span<const uint32_t> Tokenizer::endOfGenerationTokens() const { return parts->endTokens; }

std::optional<uint32_t> Tokenizer::bos() const { return parts->bos; }

bool Tokenizer::addsLeadingSpace() const { return parts->addsLeadingSpace; }

size_t Tokenizer::size() const { return parts->pieces.size(); }

} // namespace ingot
