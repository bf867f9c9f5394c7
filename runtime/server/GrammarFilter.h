// Keeps a reply within a grammar.
#pragma once

#include "runtime/grammar/Matcher.h"
#include "runtime/server/TextModel.h"

namespace ingot::server {

class GrammarFilter final : public TokenFilter {
public:
  /// `model` must outlive the filter.
  GrammarFilter(grammar::Matcher matcher, const TextModel &model)
      : matcher(std::move(matcher)), model(model), tokens(model.replyTokens()) {}

  bool allows(uint32_t token) override;
  bool listAllowed(TokenMask &mask) override;
  Outlook listAllowedAfter(std::span<const uint32_t> ahead, TokenMask &mask) override;
  void accept(uint32_t token) override { matcher.advance(model.shownPiece(token)); }

  bool isExhausted() const { return matcher.isExhausted(); }
  size_t memoryBytes() const { return matcher.memoryBytes(); }

private:
  void fill(TokenMask &mask, std::span<const uint32_t> allowed, bool mayEnd) const;

  grammar::Matcher matcher;
  const TextModel &model;
  const TextModel::ReplyTokens &tokens;
};

} // namespace ingot::server
