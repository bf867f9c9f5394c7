// Reads Hugging Face's tokenizer.json, in format 1.0 or 2.0.
#include "formats/vocabulary/TokenizerJson.h"

#include "formats/vocabulary/Building.h"
#include "formats/vocabulary/Patterns.h"
#include "formats/vocabulary/WordPiece.h"
#include "text/Spelling.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_set>

namespace ingot {
namespace {

using nlohmann::json;
using schema::TokenAlgorithm;
using schema::TokenFlags;
using schema::TokenType;
using schema::VocabularyT;
using Kind = schema::TextStepKind;

constexpr int64_t maxTokens = 1 << 22;
constexpr int maxSequenceDepth = 8;

/// The steps of a stage in order, with every Sequence opened. `listKey` names a Sequence's list.
Result<std::vector<const json *>> flatten(const json &stage, std::string_view listKey,
                                          int depth = 0) {
  std::vector<const json *> steps;
  if (stage.is_null())
    return steps;
  if (text(stage, "type") != "Sequence")
    return std::vector{&stage};
  if (depth == maxSequenceDepth)
    return fail("{} are nested more than {} deep", listKey, maxSequenceDepth);
  for (const json &step : member(stage, listKey)) {
    INGOT_ASSIGN(auto inner, flatten(step, listKey, depth + 1));
    steps.insert(steps.end(), inner.begin(), inner.end());
  }
  return steps;
}

Status readNormalizer(const json &step, VocabularyT &vocabulary) {
  std::string type = text(step, "type");
  if (type == "NFC") {
    addStep(vocabulary.normalizers, Kind::Nfc, {});
  } else if (type == "BertNormalizer") {
    bool lowercases = flag(step, "lowercase", true);
    addBertNormalizers(vocabulary, {.cleans = flag(step, "clean_text", true),
                                    .spacesChinese = flag(step, "handle_chinese_chars", true),
                                    .stripsAccents = flag(step, "strip_accents", lowercases),
                                    .lowercases = lowercases});
  } else if (type == "Prepend") {
    std::string prefix = text(step, "prepend");
    addStep(vocabulary.normalizers, Kind::Prepend, {}, prefix);
    vocabulary.adds_leading_space |= prefix == spaceMark || prefix == " ";
  } else if (type == "Replace") {
    const json &pattern = member(step, "pattern");
    if (!pattern.contains("String"))
      return fail("the normalizer 'Replace' with a regular expression is not supported");
    addStep(vocabulary.normalizers, Kind::Replace, text(pattern, "String"), text(step, "content"));
  } else {
    return fail(
        "the normalizer '{}' is not supported; BertNormalizer, NFC, Prepend and Replace are", type);
  }
  return {};
}

Result<Kind> splitKind(std::string_view behavior, bool inverted) {
  if (behavior == "Isolated")
    return Kind::Isolate;
  if (behavior == "Removed" && inverted)
    return Kind::KeepMatches;
  if (behavior == "MergedWithPrevious" && !inverted)
    return Kind::CutAfter;
  if (behavior == "MergedWithNext" && !inverted)
    return Kind::CutBefore;
  return fail("the pre-tokenizer 'Split' with behavior '{}' and invert {} is not supported",
              behavior, inverted);
}

Result<std::string> readPattern(const json &pattern) {
  if (pattern.contains("String"))
    return literalPattern(text(pattern, "String"));
  const json &regex = pattern.at("Regex");
  if (regex.is_string())
    return toPcre(regex.get<std::string>());
  std::string syntax = text(regex, "syntax", "fancy_regex");
  if (syntax != "oniguruma" && syntax != "fancy_regex")
    return fail("the pattern syntax '{}' is not supported", syntax);
  return toPcre(text(regex, "pattern"),
                syntax == "oniguruma" ? RegexSyntax::Oniguruma : RegexSyntax::FancyRegex);
}

Status readSplit(const json &step, TextStepList &steps) {
  INGOT_ASSIGN(Kind kind, splitKind(text(step, "behavior", "Isolated"), flag(step, "invert")));
  INGOT_ASSIGN(std::string pattern, readPattern(step.at("pattern")));
  addStep(steps, kind, pattern);
  return {};
}

Status markSpaces(const json &step, std::string_view scheme, VocabularyT &vocabulary) {
  if (text(step, "replacement", spaceMark) != spaceMark)
    return fail("'Metaspace' with replacement '{}' is not supported", text(step, "replacement"));
  TextStepList &steps = vocabulary.pre_tokenizers;
  addStep(steps, Kind::Replace, " ", spaceMark);

  if (scheme == "always" || scheme == "first") {
    addStep(steps, scheme == "first" ? Kind::EnsureFirstPrefix : Kind::EnsurePrefix, {}, spaceMark);
    vocabulary.adds_leading_space = true;
  } else if (scheme != "never") {
    return fail("'Metaspace' that prepends '{}' is not supported", scheme);
  }
  return {};
}

Status readMetaspace(const json &step, VocabularyT &vocabulary) {
  bool prepends = flag(step, "add_prefix_space", true);
  INGOT_TRY(
      markSpaces(step, prepends ? text(step, "prepend_scheme", "always") : "never", vocabulary));
  if (flag(step, "split", true))
    addStep(vocabulary.pre_tokenizers, Kind::CutBefore, spaceMark);
  return {};
}

/// Format 2.0 has this stage for the rewriting that 1.0 does in pre-tokenizers.
Status readPieceNormalizer(const json &step, VocabularyT &vocabulary) {
  std::string type = text(step, "type");
  if (type == "PrefixSpace") {
    addStep(vocabulary.pre_tokenizers, Kind::EnsurePrefix, {}, " ");
    return {};
  }
  if (type != "Metaspace")
    return fail("the piece normalizer '{}' is not supported; Metaspace and PrefixSpace are", type);
  if (std::string match = text(step, "whitespace_match", "only_space"); match != "only_space")
    return fail("'Metaspace' with whitespace_match '{}' is not supported", match);
  return markSpaces(step, text(step, "prepend", "always"), vocabulary);
}

Status readByteLevel(const json &step, VocabularyT &vocabulary) {
  vocabulary.algorithm = TokenAlgorithm::ByteBpe;
  if (flag(step, "add_prefix_space"))
    addStep(vocabulary.pre_tokenizers, Kind::EnsurePrefix, {}, " ");
  if (flag(step, "use_regex", true)) {
    INGOT_ASSIGN(std::string pattern, toPcre(gpt2Pattern));
    addStep(vocabulary.pre_tokenizers, Kind::Isolate, pattern);
  }
  return {};
}

Status readPreTokenizer(const json &step, VocabularyT &vocabulary) {
  std::string type = text(step, "type");
  // Such a step would see GPT-2's alphabet instead of the text.
  if (vocabulary.algorithm == TokenAlgorithm::ByteBpe)
    return fail("the pre-tokenizer '{}' after 'ByteLevel' is not supported", type);
  if (type == "ByteLevel")
    return readByteLevel(step, vocabulary);
  if (type == "Split")
    return readSplit(step, vocabulary.pre_tokenizers);
  if (type == "Metaspace")
    return readMetaspace(step, vocabulary);
  if (type == "BertPreTokenizer") {
    addBertPreTokenizer(vocabulary);
    return {};
  }
  if (type == "Digits") {
    addStep(vocabulary.pre_tokenizers, Kind::Isolate,
            flag(step, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
    return {};
  }
  return fail("the pre-tokenizer '{}' is not supported; BertPreTokenizer, ByteLevel, Digits, "
              "Metaspace and Split are",
              type);
}

/// Ids that nothing fills stay Unused.
Status placeToken(int64_t id, const std::string &spelling, TokenType type,
                  VocabularyT &vocabulary) {
  if (id < 0 || id >= maxTokens)
    return fail("the token '{}' has id {}; ids must be from 0 to {}", spelling, id, maxTokens - 1);
  size_t count = std::max<size_t>(vocabulary.tokens.size(), id + 1);
  vocabulary.tokens.resize(count);
  vocabulary.types.resize(count, TokenType::Unused);
  vocabulary.flags.resize(count, TokenFlags::NONE);
  if (vocabulary.types[id] != TokenType::Unused && vocabulary.tokens[id] != spelling)
    return fail("'{}' and '{}' both have id {}", vocabulary.tokens[id], spelling, id);
  vocabulary.tokens[id] = spelling;
  vocabulary.types[id] = type;
  return {};
}

Status checkModelOptions(const json &model) {
  // Files from before the `type` key are told apart by their merges.
  std::string type = text(model, "type", model.contains("merges") ? "BPE" : "");
  if (type != "BPE")
    return fail("the tokenizer model '{}' is not supported; BPE and WordPiece are", type);
  for (std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!text(model, key).empty())
      return fail("model.{} is not supported", key);
  if (const json &dropout = member(model, "dropout"); !dropout.is_null() && dropout != 0)
    return fail("model.dropout is not supported");
  if (!member(model, "vocab").is_object())
    return fail("model.vocab should be an object that maps tokens to ids");
  return {};
}

/// Of a merge that is listed twice, Hugging Face keeps the later rank.
void dropRepeatedMerges(std::vector<schema::TokenMerge> &merges) {
  std::unordered_set<uint64_t> seen;
  std::ranges::reverse(merges);
  std::erase_if(merges, [&](const schema::TokenMerge &merge) {
    return !seen.insert(uint64_t{merge.left()} << 32 | merge.right()).second;
  });
  std::ranges::reverse(merges);
}

Status readWordPieceModel(const json &model, VocabularyT &vocabulary) {
  if (vocabulary.algorithm == TokenAlgorithm::ByteBpe)
    return fail("WordPiece together with 'ByteLevel' is not supported");
  if (text(model, "continuing_subword_prefix", continuationMark) != continuationMark)
    return fail("a model.continuing_subword_prefix other than '##' is not supported");
  useWordPiece(vocabulary);
  if (const json &limit = member(model, "max_input_chars_per_word"); !limit.is_null()) {
    INGOT_ASSIGN(int64_t characters, readInteger(limit));
    vocabulary.max_word_characters = std::clamp<int64_t>(characters, 0, UINT32_MAX);
  }
  for (const auto &[spelling, given] : model.at("vocab").get_ref<const json::object_t &>()) {
    INGOT_ASSIGN(int64_t id, readInteger(given));
    INGOT_TRY(placeToken(id, spelling, TokenType::Normal, vocabulary));
  }
  std::string unknown = text(model, "unk_token", "[UNK]");
  vocabulary.unknown = TokenIndex(vocabulary.tokens).find(unknown);
  if (!vocabulary.unknown)
    return fail("model.unk_token is '{}', which is not in model.vocab", unknown);
  return {};
}

Status readModel(const json &model, VocabularyT &vocabulary) {
  // Files from before the `type` key have an option that only WordPiece takes.
  if (text(model, "type", model.contains("max_input_chars_per_word") ? "WordPiece" : "") ==
      "WordPiece")
    return readWordPieceModel(model, vocabulary);
  INGOT_TRY(checkModelOptions(model));
  if (flag(model, "byte_level"))
    vocabulary.algorithm = TokenAlgorithm::ByteBpe;
  vocabulary.ignore_merges = flag(model, "ignore_merges");
  vocabulary.fuse_unknown = flag(model, "fuse_unk");
  bool hasByteFallback = flag(model, "byte_fallback");
  if (hasByteFallback && vocabulary.algorithm == TokenAlgorithm::ByteBpe &&
      member(model, "vocab").contains("<0xC4>"))
    return fail("model.byte_fallback together with 'ByteLevel' is not supported");
  for (const auto &[spelling, given] : member(model, "vocab").get_ref<const json::object_t &>()) {
    INGOT_ASSIGN(int64_t id, readInteger(given));
    bool isByte = hasByteFallback && parseByteToken(spelling);
    INGOT_TRY(placeToken(id, spelling, isByte ? TokenType::Byte : TokenType::Normal, vocabulary));
  }

  TokenIndex index(vocabulary.tokens);
  for (const json &merge : member(model, "merges")) {
    if (merge.is_string())
      INGOT_TRY(index.addMerge(vocabulary.merges, merge.get<std::string>()));
    else
      INGOT_TRY(index.addMerge(vocabulary.merges, merge.at(0).get<std::string>(),
                               merge.at(1).get<std::string>()));
  }
  dropRepeatedMerges(vocabulary.merges);
  if (std::string unknown = text(model, "unk_token"); !unknown.empty())
    vocabulary.unknown = index.find(unknown);
  return {};
}

Result<uint32_t> readAddedId(const json &value, const VocabularyT &vocabulary) {
  INGOT_ASSIGN(int64_t id, readInteger(value));
  if (id < 0 || id >= maxTokens)
    return fail("the post-processor adds token {}, but there are {} tokens", id,
                vocabulary.tokens.size());
  return id;
}

const json &templateItemIds(const json &step, const json &item) {
  if (item.contains("ids"))
    return item["ids"];
  std::string name = item.at("SpecialToken").at("id").get<std::string>();
  return step.at("special_tokens").at(name).at("ids");
}

/// The template for a single text may put one token before it and one after.
Status readTemplateProcessing(const json &step, VocabularyT &vocabulary) {
  bool isAfterText = false;
  for (const json &item : step.at("single")) {
    if ((item.contains("Sequence") || item.contains("seq")) && !isAfterText) {
      isAfterText = true;
      continue;
    }
    const json &ids = templateItemIds(step, item);
    bool &adds = isAfterText ? vocabulary.add_eos : vocabulary.add_bos;
    if (adds || ids.size() != 1)
      return fail("a post-processor that adds several tokens {} the text is not supported",
                  isAfterText ? "after" : "before");
    adds = true;
    INGOT_ASSIGN((isAfterText ? vocabulary.eos : vocabulary.bos),
                 readAddedId(ids.at(0), vocabulary));
  }
  return {};
}

Status readPostProcessor(const json &step, VocabularyT &vocabulary) {
  std::string type = text(step, "type");
  if (type == "TemplateProcessing")
    return readTemplateProcessing(step, vocabulary);
  if (type == "BertProcessing") {
    INGOT_ASSIGN(vocabulary.bos, readAddedId(step.at("cls").at(1), vocabulary));
    INGOT_ASSIGN(vocabulary.eos, readAddedId(step.at("sep").at(1), vocabulary));
    vocabulary.add_bos = vocabulary.add_eos = true;
    return {};
  }
  // ByteLevel only adjusts character offsets here.
  if (type != "ByteLevel")
    return fail("the post-processor '{}' is not supported; BertProcessing, ByteLevel and "
                "TemplateProcessing are",
                type);
  return {};
}

} // namespace

const json &member(const json &object, std::string_view key) {
  static const json absent;
  auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

bool flag(const json &object, std::string_view key, bool fallback) {
  const json &value = member(object, key);
  return value.is_null() ? fallback : value.get<bool>();
}

std::string text(const json &object, std::string_view key, std::string_view fallback) {
  const json &value = member(object, key);
  return value.is_null() ? std::string(fallback) : value.get<std::string>();
}

Result<int64_t> readInteger(const json &value) {
  if (value.is_number_float() || (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX))
    return fail("it has {} where an integer of 64 bits belongs", value.dump());
  return value.get<int64_t>();
}

Status readAddedToken(int64_t id, const json &token, VocabularyT &vocabulary) {
  std::string spelling = token.at("content").get<std::string>();
  if (flag(token, "single_word"))
    return fail("the added token '{}' sets single_word, which is not supported", spelling);
  bool isSpecial = flag(token, "special");
  INGOT_TRY(placeToken(id, spelling, isSpecial ? TokenType::Control : TokenType::UserDefined,
                       vocabulary));
  if (flag(token, "lstrip"))
    vocabulary.flags[id] |= TokenFlags::StripLeft;
  if (flag(token, "rstrip"))
    vocabulary.flags[id] |= TokenFlags::StripRight;
  if (flag(token, "normalized", !isSpecial))
    vocabulary.flags[id] |= TokenFlags::Normalized;
  return {};
}

Status readTokenizerJson(const json &document, VocabularyT &vocabulary) {
  if (std::string version = text(document, "version", "1.0"); version != "1.0" && version != "2.0")
    return fail("format version '{}' is not supported; 1.0 and 2.0 are", version);
  vocabulary.algorithm = TokenAlgorithm::CharacterBpe;
  auto readStage = [&](std::string_view key, std::string_view listKey, auto readStep) -> Status {
    INGOT_ASSIGN(auto steps, flatten(member(document, key), listKey));
    for (const json *step : steps)
      INGOT_TRY(readStep(*step, vocabulary));
    return {};
  };
  INGOT_TRY(readStage("normalizer", "normalizers", readNormalizer));
  INGOT_TRY(readStage("piece_normalizer", "piece_normalizers", readPieceNormalizer));
  INGOT_TRY(readStage("pre_tokenizer", "pretokenizers", readPreTokenizer));
  INGOT_TRY(readModel(document.at("model"), vocabulary));
  for (const json &token : member(document, "added_tokens")) {
    INGOT_ASSIGN(int64_t id, readInteger(token.at("id")));
    INGOT_TRY(readAddedToken(id, token, vocabulary));
  }
  return readStage("post_processor", "processors", readPostProcessor);
}

} // namespace ingot
