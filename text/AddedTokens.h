// Finds the tokens that are matched in text as they are spelled, such as `<|im_end|>`.
#pragma once

#include "support/Result.h"

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ingot {

class AddedTokens {
public:
  struct Token {
    uint32_t id;
    bool isControl;
    bool stripsLeft;
    bool stripsRight;
  };

  /// Plain text, then the token that ends it. The last fragment has no token.
  struct Fragment {
    std::string_view text;
    std::optional<uint32_t> token;
  };

  Status add(std::string_view spelling, Token token);

  /// Cuts at the leftmost match, taking the longest where several start together.
  std::vector<Fragment> split(std::string_view text, bool matchControl) const;

  struct Match {
    Token token;
    size_t length;
  };

  /// The longest token that starts `text`, which must not be empty.
  std::optional<Match> matchAtStart(std::string_view text, bool matchControl) const;

private:
  /// A trie. An edge is keyed by its parent node and its byte; node 0 is the root.
  std::unordered_map<uint64_t, uint32_t> edges;
  std::vector<std::optional<Token>> nodes{1};
  std::bitset<256> firstBytes;
};

} // namespace ingot
