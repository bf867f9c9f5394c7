// BERT's tokenizer, as steps of a vocabulary. The character classes are those of Hugging Face's
// BertNormalizer and BertPreTokenizer.
#include "formats/vocabulary/WordPiece.h"

#include "formats/vocabulary/Building.h"
#include "text/Spelling.h"

namespace ingot {
namespace {

using Kind = schema::TextStepKind;

constexpr std::string_view dropped = R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])";
constexpr std::string_view space = R"(\t-\r\x{85}\p{Z})";
/// Every ASCII symbol counts as punctuation.
constexpr std::string_view punctuation = R"(!-/:-@\[-`{-~\p{P})";
constexpr std::string_view chinese =
    R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
    R"(\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])";

} // namespace

void addBertNormalizers(schema::VocabularyT &vocabulary, BertNormalization normalization) {
  TextStepList &steps = vocabulary.normalizers;
  if (normalization.cleans) {
    addStep(steps, Kind::ReplaceMatches, dropped);
    addStep(steps, Kind::ReplaceMatches, fmt::format("[{}]", space), " ");
  }
  if (normalization.spacesChinese)
    addStep(steps, Kind::SurroundMatches, chinese, " ");
  if (normalization.stripsAccents) {
    addStep(steps, Kind::Nfd, {});
    addStep(steps, Kind::ReplaceMatches, R"(\p{Mn})");
  }
  if (normalization.lowercases)
    addStep(steps, Kind::Lowercase, {});
}

void addBertPreTokenizer(schema::VocabularyT &vocabulary) {
  addStep(vocabulary.pre_tokenizers, Kind::KeepMatches,
          fmt::format("[{0}]|[^{0}{1}]+", punctuation, space));
}

void useWordPiece(schema::VocabularyT &vocabulary) {
  vocabulary.algorithm = schema::TokenAlgorithm::WordPiece;
  vocabulary.adds_leading_space = true;
}

void respellWordPieces(schema::VocabularyT &vocabulary) {
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    std::string &spelling = vocabulary.tokens[id];
    // Special tokens, and fillers such as [unused0], are stored as they are.
    bool isBracketed = spelling.starts_with('[') && spelling.ends_with(']');
    if (spelling.starts_with(spaceMark))
      spelling.erase(0, spaceMark.size());
    else if (vocabulary.types[id] == schema::TokenType::Normal && !isBracketed)
      spelling.insert(0, continuationMark);
  }
}

} // namespace ingot
