// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks both on.
#pragma once

#include "support/Result.h"

#include <string>
#include <string_view>
#include <vector>

namespace ingot::jinja {

enum class TokenKind {
  /// What stands between tags.
  Text,
  /// `{{`
  OutputBegin,
  /// `{%`
  BlockBegin,
  /// `}}` or `%}`
  TagEnd,
  Name,
  Symbol,
  String,
  Integer,
  Real,
  End,
};

struct Token {
  TokenKind kind;
  /// For a string, its value.
  std::string text;
  int line;
};

/// The last token is always End.
Result<std::vector<Token>> tokenize(std::string_view source);

} // namespace ingot::jinja
