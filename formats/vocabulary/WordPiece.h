// BERT's tokenizer, as steps of a vocabulary.
#pragma once

#include "artifact/Vocabulary_generated.h"

namespace ingot {

struct BertNormalization {
  /// Drops control characters, and turns white space into spaces.
  bool cleans = true;
  /// Makes each Chinese character a word.
  bool spacesChinese = true;
  bool stripsAccents = true;
  bool lowercases = true;
};

void addBertNormalizers(schema::VocabularyT &vocabulary, BertNormalization normalization);

/// Words end at white space, and each punctuation mark is one.
void addBertPreTokenizer(schema::VocabularyT &vocabulary);

void useWordPiece(schema::VocabularyT &vocabulary);

/// GGUF marks the tokens that start a word, with U+2581. BERT marks the others.
void respellWordPieces(schema::VocabularyT &vocabulary);

} // namespace ingot
