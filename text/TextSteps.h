// Runs a vocabulary's normalizers or pre-tokenizers.
#pragma once

#include "artifact/Vocabulary_generated.h"
#include "support/Result.h"
#include "text/Regex.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// `from` must not be empty.
std::string replaceAll(std::string_view text, std::string_view from, std::string_view to);

/// Pieces of text, none empty, stored end to end.
class TextPieces {
public:
  void add(std::string_view piece) {
    if (piece.empty())
      return;
    text += piece;
    ends.push_back(text.size());
  }

  std::string_view operator[](size_t index) const {
    size_t begin = index == 0 ? 0 : ends[index - 1];
    return joined().substr(begin, ends[index] - begin);
  }

  size_t size() const { return ends.size(); }
  std::string_view joined() const { return text; }

private:
  std::string text;
  std::vector<size_t> ends;
};

class TextSteps {
public:
  static Result<TextSteps> create(std::span<const std::unique_ptr<schema::TextStepT>> steps);

  /// `startsInput` says that nothing comes before `text`, not even an added token.
  Result<TextPieces> apply(std::string_view text, bool startsInput, Regex::Budget &budget) const;

private:
  struct Step {
    schema::TextStepKind kind;
    std::string pattern;
    std::string text;
    Regex regex;

    Status apply(std::string_view piece, bool startsInput, Regex::Budget &budget,
                 TextPieces &result) const;
    Result<std::string> rewriteMatches(std::string_view piece, Regex::Budget &budget) const;
    Status cut(std::string_view piece, Regex::Budget &budget, TextPieces &result) const;
  };

  std::vector<Step> steps;
};

} // namespace ingot
