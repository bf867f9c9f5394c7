// A stored vocabulary is checked before use, so a damaged artifact cannot crash the tokenizer.
#include "artifact/Vocabulary_generated.h"
#include "text/Tokenizer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace ingot {
namespace {

using schema::TextStepKind;
using schema::TokenType;
using schema::VocabularyT;
using testing::ElementsAre;
using testing::HasSubstr;

void addStep(VocabularyT &vocabulary, TextStepKind kind, std::string pattern, std::string text) {
  auto &step = vocabulary.pre_tokenizers.emplace_back(std::make_unique<schema::TextStepT>());
  step->kind = kind;
  step->pattern = std::move(pattern);
  step->text = std::move(text);
}

VocabularyT smallVocabulary() {
  VocabularyT vocabulary;
  vocabulary.tokens = {"<s>", "a", "b", "ab"};
  vocabulary.types = {TokenType::Control, TokenType::Normal, TokenType::Normal, TokenType::Normal};
  vocabulary.flags.resize(4, schema::TokenFlags::NONE);
  vocabulary.scores.resize(4);
  vocabulary.merges = {{1, 2, 3}};
  vocabulary.bos = 0;
  vocabulary.add_bos = true;
  addStep(vocabulary, TextStepKind::Isolate, "a+b", "");
  return vocabulary;
}

/// Why the small vocabulary is refused after `damage`, on loading or on encoding `text`.
std::string refusal(void (*damage)(VocabularyT &), const std::string &text = "aab") {
  VocabularyT vocabulary = smallVocabulary();
  damage(vocabulary);
  auto tokens = Tokenizer::create(vocabulary).and_then([&](const Tokenizer &tokenizer) {
    return tokenizer.encode(text);
  });
  return tokens ? "accepted" : tokens.error().message;
}

TEST(Vocabulary, SoundOneEncodes) {
  Tokenizer tokenizer = Tokenizer::create(smallVocabulary()).value();
  EXPECT_THAT(tokenizer.encode("aabb").value(), ElementsAre(0, 1, 3, 2));
}

TEST(Vocabulary, IdPastTheEndHasNoText) {
  Tokenizer tokenizer = Tokenizer::create(smallVocabulary()).value();
  EXPECT_EQ(tokenizer.piece(4), "");
  EXPECT_FALSE(tokenizer.isControl(UINT32_MAX));
}

TEST(Vocabulary, ShortListsAreRefused) {
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad = {}; }), HasSubstr("no tokens"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.types.pop_back(); }), HasSubstr("3 token types"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.flags.pop_back(); }), HasSubstr("3 token flags"));
  EXPECT_THAT(refusal([](VocabularyT &bad) {
                bad.algorithm = schema::TokenAlgorithm::SentencePiece;
                bad.scores.pop_back();
              }),
              HasSubstr("3 scores for 4 tokens"));
}

TEST(Vocabulary, IdsOutOfRangeAreRefused) {
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.bos = 4; }), HasSubstr("BOS is token 4"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.bos.reset(); }), HasSubstr("names none"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.unknown = 9; }), HasSubstr("is token 9"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.end_of_generation = {7}; }),
              HasSubstr("end of generation is token 7"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.merges = {{1, 2, 5}}; }),
              HasSubstr("merge is token 5"));
}

TEST(Vocabulary, ScoreThatCannotBeOrderedIsRefused) {
  EXPECT_THAT(refusal([](VocabularyT &bad) {
                bad.algorithm = schema::TokenAlgorithm::SentencePiece;
                bad.scores[2] = NAN;
              }),
              HasSubstr("token 2 is not a number"));
}

TEST(Vocabulary, ValuesOfALaterVersionAreRefused) {
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.algorithm = schema::TokenAlgorithm{99}; }),
              HasSubstr("algorithm 99"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.types[1] = TokenType{99}; }),
              HasSubstr("type 99"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { bad.flags[0] = schema::TokenFlags{128}; }),
              HasSubstr("flags 128"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { addStep(bad, TextStepKind{99}, "", ""); }),
              HasSubstr("step kind 99"));
}

TEST(Vocabulary, StepsThatWouldNotEndAreRefused) {
  EXPECT_THAT(refusal([](VocabularyT &bad) { addStep(bad, TextStepKind::Isolate, "(", ""); }),
              HasSubstr("the pattern '(' is invalid"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { addStep(bad, TextStepKind::Replace, "", "a"); }),
              HasSubstr("empty pattern"));
  EXPECT_THAT(refusal([](VocabularyT &bad) {
                for (int step = 0; step < 30; ++step)
                  addStep(bad, TextStepKind::Replace, "a", "aaaa");
              }),
              HasSubstr("times as long"));
  EXPECT_THAT(refusal([](VocabularyT &bad) { addStep(bad, TextStepKind::Isolate, "(a|aa)+$", ""); },
                      std::string(100, 'a') + "b"),
              HasSubstr("cannot split this text"));
}

TEST(Vocabulary, DamagedBytesGiveAnErrorOrIdsInRange) {
  VocabularyT sound = smallVocabulary();
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Vocabulary::Pack(builder, &sound));
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int usable = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::vector<uint8_t> bytes(builder.GetBufferPointer(),
                               builder.GetBufferPointer() + builder.GetSize());
    bytes[random() % bytes.size()] ^= 1 << random() % 8;
    if (!flatbuffers::Verifier(bytes.data(), bytes.size()).VerifyBuffer<schema::Vocabulary>())
      continue;
    const auto &stored = *flatbuffers::GetRoot<schema::Vocabulary>(bytes.data());
    Result<Tokenizer> tokenizer = Tokenizer::create(stored);
    if (!tokenizer)
      continue;
    ++usable;
    for (uint32_t token : tokenizer->encode("<s>aab \xE6").value_or(std::vector<uint32_t>()))
      ASSERT_LT(token, tokenizer->size());
  }
  EXPECT_GT(usable, 100);
}

} // namespace
} // namespace ingot
