// Turns text into token ids and token ids into text.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

namespace schema {
struct Vocabulary;
struct VocabularyT;
} // namespace schema

struct EncodeOptions {
  /// Adds the BOS token (and EOS) if the model expects it. A text that already starts with BOS
  /// gets no second one.
  bool addBos = true;
  /// Reads the spelling of a control token, such as `<|im_end|>`, as that token.
  bool parseSpecial = true;
};

/// Immutable: copies are cheap, and threads may share one.
class Tokenizer {
public:
  /// Checks the vocabulary and copies what it needs. The buffer that holds it must have passed the
  /// FlatBuffers verifier.
  static Result<Tokenizer> create(const schema::Vocabulary &vocabulary);
  static Result<Tokenizer> create(const schema::VocabularyT &vocabulary);

  /// Bytes that are not UTF-8 are encoded as bytes.
  Result<std::vector<uint32_t>> encode(std::string_view text, EncodeOptions options = {}) const;

  /// Marks each control token's spelling in `text`, other than those of `spared`, so that `encode`
  /// reads it as plain text wherever `text` is pasted. The mark is a secret of this process, and
  /// `encode` takes it out again.
  std::string quoteControls(std::string_view text, std::span<const uint32_t> spared = {}) const;

  /// Puts BOS in front if the model expects it there and it is not there yet.
  void ensureBos(std::vector<uint32_t> &tokens) const;

  /// The bytes that a token stands for, which need not be whole characters. A model may have more
  /// logits than tokens, so an id past the end is allowed, and has no bytes.
  std::string_view piece(uint32_t token) const;

  /// A whole text, as valid UTF-8, with control tokens spelled out.
  std::string decode(std::span<const uint32_t> tokens) const;

  bool isControl(uint32_t token) const;
  bool isEndOfGeneration(uint32_t token) const;
  std::span<const uint32_t> endOfGenerationTokens() const;
  std::optional<uint32_t> bos() const;
  /// Whether `encode` puts a space before the text, so that a reply's first token carries one.
  bool addsLeadingSpace() const;
  size_t size() const;

private:
  struct Parts;
  explicit Tokenizer(std::shared_ptr<const Parts> parts) : parts(std::move(parts)) {}

  std::shared_ptr<const Parts> parts;
};

} // namespace ingot
