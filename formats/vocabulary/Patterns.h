// The regular expressions with which tokenizers cut text into words.
#pragma once

#include "support/Result.h"

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// GPT-2's, which is also built into Hugging Face's ByteLevel step.
inline constexpr std::string_view gpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// GGUF stores only a pre-tokenizer's name. This is what the name stands for.
struct NamedPreTokenizer {
  std::vector<std::string_view> names;
  /// Applied in order, each isolating its matches. Oniguruma's syntax, as in tokenizer.json.
  std::vector<std::string_view> patterns;
  bool ignoresMerges = false;
  /// For a file that does not say.
  bool addsBos = false;
};

Result<NamedPreTokenizer> findPreTokenizer(std::string_view name);

/// The libraries that patterns in tokenizer.json are written for.
enum class RegexSyntax { Oniguruma, FancyRegex };

/// Rewrites a pattern so that it means the same to PCRE2, or refuses it.
Result<std::string> toPcre(std::string_view pattern, RegexSyntax syntax = RegexSyntax::Oniguruma);

/// A pattern that matches exactly `text`.
std::string literalPattern(std::string_view text);

} // namespace ingot
