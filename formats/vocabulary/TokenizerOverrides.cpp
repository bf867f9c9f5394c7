#include "formats/vocabulary/TokenizerOverrides.h"

#include "formats/safetensors/Config.h"
#include "formats/vocabulary/Building.h"
#include "formats/vocabulary/Patterns.h"
#include "formats/vocabulary/TokenizerJson.h"
#include "formats/vocabulary/WordPiece.h"
#include "text/Spelling.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <utility>

namespace ingot {
namespace {

using nlohmann::json;
using schema::TokenAlgorithm;
using schema::VocabularyT;
using Kind = schema::TextStepKind;

bool has(const TextStepList &steps, Kind kind) {
  return std::ranges::count(steps, kind, &schema::TextStepT::kind) > 0;
}

void overrideBertNormalizer(const json &settings, VocabularyT &vocabulary) {
  bool namesCase = !member(settings, "do_lower_case").is_null();
  if (!namesCase && member(settings, "strip_accents").is_null() &&
      member(settings, "tokenize_chinese_chars").is_null())
    return;
  TextStepList before = std::exchange(vocabulary.normalizers, {});
  bool lowercases = flag(settings, "do_lower_case", has(before, Kind::Lowercase));
  addBertNormalizers(
      vocabulary, {.spacesChinese =
                       flag(settings, "tokenize_chinese_chars", has(before, Kind::SurroundMatches)),
                   .stripsAccents = flag(settings, "strip_accents",
                                         namesCase ? lowercases : has(before, Kind::Nfd)),
                   .lowercases = lowercases});
}

void dropPrefixes(VocabularyT &vocabulary) {
  for (TextStepList *steps : {&vocabulary.normalizers, &vocabulary.pre_tokenizers})
    std::erase_if(*steps, [](const auto &step) {
      return step->kind == Kind::Prepend || step->kind == Kind::EnsurePrefix ||
             step->kind == Kind::EnsureFirstPrefix;
    });
  vocabulary.adds_leading_space = false;
}

/// The ByteLevel step adds the space before it cuts with its own pattern, if it uses that.
Status addPrefixToBytes(VocabularyT &vocabulary) {
  TextStepList &steps = vocabulary.pre_tokenizers;
  if (has(steps, Kind::EnsurePrefix))
    return {};
  INGOT_ASSIGN(std::string ownPattern, toPcre(gpt2Pattern));
  bool cuts = !steps.empty() && steps.back()->pattern == ownPattern;
  addStep(steps, Kind::EnsurePrefix, {}, " ");
  if (cuts)
    std::swap(steps.back(), steps[steps.size() - 2]);
  return {};
}

void addPrefixToCharacters(const json &settings, VocabularyT &vocabulary) {
  if (std::exchange(vocabulary.adds_leading_space, true))
    return;
  TextStepList &steps = vocabulary.pre_tokenizers;
  addStep(steps, Kind::Replace, " ", spaceMark);
  addStep(steps, flag(settings, "legacy") ? Kind::EnsurePrefix : Kind::EnsureFirstPrefix, {},
          spaceMark);
  std::ranges::rotate(steps, steps.end() - 2);
}

/// Each class of transformers reads the keys that suit its kind of tokenizer. Files of another kind
/// often name such a class all the same, and then tokenizer.json counts as it is.
Status overrideByClass(const json &settings, VocabularyT &vocabulary) {
  std::string name = text(settings, "tokenizer_class");
  if (name.starts_with("PreTrainedTokenizer") || name == "TokenizersBackend")
    return {};
  if (vocabulary.algorithm == TokenAlgorithm::WordPiece) {
    overrideBertNormalizer(settings, vocabulary);
    return {};
  }
  bool isOnBytes = vocabulary.algorithm == TokenAlgorithm::ByteBpe;
  if (member(settings, "add_prefix_space").is_null() ||
      isOnBytes == name.starts_with("LlamaTokenizer"))
    return {};
  if (!flag(settings, "add_prefix_space"))
    dropPrefixes(vocabulary);
  else if (isOnBytes)
    return addPrefixToBytes(vocabulary);
  else
    addPrefixToCharacters(settings, vocabulary);
  return {};
}

/// Some of Mistral's folders have the wrong pattern. Other models carry the key by accident, so
/// transformers heeds it only under these conditions.
Status fixMistralPattern(const std::filesystem::path &folder, VocabularyT &vocabulary) {
  constexpr size_t leastTokens = 100'001;
  if (vocabulary.tokens.size() < leastTokens || !isPresent(folder / "config.json"))
    return {};
  INGOT_ASSIGN(Config config, readConfig(folder / "config.json"));
  Metadata model((folder / "config.json").string(), std::move(config.entries));
  INGOT_ASSIGN(auto type, model.get<std::string>("model_type", "mistral"));
  INGOT_ASSIGN(auto version, model.get<std::string>("transformers_version", "4."));
  const std::set<std::string> types = {"mistral", "mistral3", "ministral", "pixtral", "voxtral"};
  if (!types.contains(type) || !version.starts_with("4."))
    return {};
  TextStepList &steps = vocabulary.pre_tokenizers;
  if (steps.empty() || steps.front()->kind != Kind::Isolate)
    return fail("fix_mistral_regex is not supported for a tokenizer that starts with no 'Split'");
  INGOT_ASSIGN(NamedPreTokenizer tekken, findPreTokenizer("tekken"));
  INGOT_ASSIGN(steps.front()->pattern, toPcre(tekken.patterns.front()));
  return {};
}

Status refuseOtherKeys(const json &settings) {
  // Without the longer key, transformers leaves the spaces of a reply alone.
  constexpr std::string_view forcesCleanUp =
      "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output";
  if (flag(settings, forcesCleanUp) && flag(settings, "clean_up_tokenization_spaces"))
    return fail("{} is not supported", forcesCleanUp);
  if (flag(settings, "split_special_tokens"))
    return fail("split_special_tokens is not supported");
  if (!member(settings, "fast_tokenizer_files").empty())
    return fail("fast_tokenizer_files is not supported");
  return {};
}

} // namespace

Status applyOverrides(const json &settings, const std::filesystem::path &folder,
                      VocabularyT &vocabulary) {
  INGOT_TRY(refuseOtherKeys(settings));
  INGOT_TRY(overrideByClass(settings, vocabulary));
  return flag(settings, "fix_mistral_regex") ? fixMistralPattern(folder, vocabulary) : Status();
}

} // namespace ingot
