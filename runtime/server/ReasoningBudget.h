// Ends a reply's reasoning once it has had its tokens.
#pragma once

#include "runtime/sampling/TokenFilter.h"

#include <memory>
#include <string_view>
#include <vector>

namespace ingot::server {

struct ReasoningLimit {
  int64_t tokens = 0;
  /// The tokens with which the model itself would end its reasoning. At least one.
  std::vector<uint32_t> ending;
};

/// Of itself it is active only while it forces the ending.
class ReasoningBudget final : public TokenFilter {
public:
  /// `inner` may be null. It sees every token, and decides on those that are not forced.
  ReasoningBudget(ReasoningLimit limit, std::shared_ptr<TokenFilter> inner, bool isReasoning);

  /// Call it after `accept`, with the token's bytes and whether the reply is now in its reasoning.
  void observe(std::string_view piece, bool isReasoning);
  /// The reply will do no more reasoning.
  void lapse() { hasLapsed = true; }

  bool allows(uint32_t token) override;
  bool listAllowed(TokenMask &mask) override;
  Outlook listAllowedAfter(std::span<const uint32_t> tokens, TokenMask &mask) override;
  void accept(uint32_t token) override;
  bool isActive() const override;

private:
  ReasoningLimit limit;
  std::shared_ptr<TokenFilter> inner;
  int64_t spent = 0;
  bool wasReasoning = false;
  /// The bytes that the last character still lacks.
  int missingBytes = 0;
  bool isForcing = false;
  bool hasLapsed = false;
  size_t forced = 0;
};

} // namespace ingot::server
