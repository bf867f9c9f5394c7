// Finds the tokens that are matched in text as they are spelled, such as `<|im_end|>`.
#include "text/AddedTokens.h"

#include "text/Utf8.h"

namespace ingot {
namespace {

/// A node takes some 60 bytes. Models with 100,000 numbered tokens need a few for each.
constexpr size_t maxNodes = 1 << 20;

uint64_t edgeKey(uint32_t node, char byte) {
  return uint64_t{node} << 8 | static_cast<uint8_t>(byte);
}

void removeLeadingSpace(std::string_view &text) {
  while (!text.empty() && utf8::isSpace(utf8::first(text).codePoint))
    text.remove_prefix(utf8::first(text).length);
}

void removeTrailingSpace(std::string_view &text) {
  while (!text.empty() && utf8::isSpace(utf8::last(text).codePoint))
    text.remove_suffix(utf8::last(text).length);
}

} // namespace

Status AddedTokens::add(std::string_view spelling, Token token) {
  if (spelling.empty())
    return {};
  firstBytes.set(static_cast<uint8_t>(spelling.front()));
  uint32_t node = 0;
  for (char byte : spelling) {
    auto [edge, isNew] = edges.try_emplace(edgeKey(node, byte), nodes.size());
    if (isNew)
      nodes.emplace_back();
    node = edge->second;
  }
  if (nodes.size() > maxNodes)
    return fail("its added tokens have more than {} bytes, not counting the starts that they share",
                maxNodes);
  nodes[node] = token;
  return {};
}

std::optional<AddedTokens::Match> AddedTokens::matchAtStart(std::string_view text,
                                                            bool matchControl) const {
  if (!firstBytes[static_cast<uint8_t>(text.front())])
    return std::nullopt;
  std::optional<Match> longest;
  uint32_t node = 0;
  for (size_t index = 0; index < text.size(); ++index) {
    auto edge = edges.find(edgeKey(node, text[index]));
    if (edge == edges.end())
      break;
    node = edge->second;
    if (nodes[node] && (matchControl || !nodes[node]->isControl))
      longest = Match{*nodes[node], index + 1};
  }
  return longest;
}

std::vector<AddedTokens::Fragment> AddedTokens::split(std::string_view text,
                                                      bool matchControl) const {
  std::vector<Fragment> fragments;
  for (size_t position = 0; position < text.size();) {
    std::optional<Match> match = matchAtStart(text.substr(position), matchControl);
    if (!match) {
      ++position;
      continue;
    }
    std::string_view before = text.substr(0, position);
    text.remove_prefix(position + match->length);
    position = 0;
    if (match->token.stripsLeft)
      removeTrailingSpace(before);
    if (match->token.stripsRight)
      removeLeadingSpace(text);
    fragments.push_back({before, match->token.id});
  }
  fragments.push_back({text, std::nullopt});
  return fragments;
}

} // namespace ingot
