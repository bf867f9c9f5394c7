#include "runtime/server/ReasoningBudget.h"

#include <algorithm>
#include <bit>

namespace ingot::server {

ReasoningBudget::ReasoningBudget(ReasoningLimit limit, std::shared_ptr<TokenFilter> inner,
                                 bool isReasoning)
    : limit(std::move(limit)), inner(std::move(inner)) {
  observe({}, isReasoning);
}

void ReasoningBudget::observe(std::string_view piece, bool isReasoning) {
  if (isForcing || forced > 0)
    return;
  for (char byte : piece) {
    int ones = std::countl_one(static_cast<uint8_t>(byte));
    missingBytes = std::max(ones == 1 ? missingBytes - 1 : ones - 1, 0);
  }
  spent += wasReasoning && isReasoning;
  wasReasoning = isReasoning;
  // A character may be finished, which takes at most three more tokens.
  bool isSpent = spent - (missingBytes > 0 ? 3 : 0) >= limit.tokens;
  isForcing = isReasoning && isSpent && (!inner || inner->allows(limit.ending.front()));
}

bool ReasoningBudget::allows(uint32_t token) {
  return isForcing ? token == limit.ending[forced] : !inner || inner->allows(token);
}

bool ReasoningBudget::listAllowed(TokenMask &mask) {
  if (!isForcing)
    return inner ? inner->listAllowed(mask) : TokenFilter::listAllowed(mask);
  mask.set(limit.ending[forced], true);
  return true;
}

TokenFilter::Outlook ReasoningBudget::listAllowedAfter(std::span<const uint32_t> tokens,
                                                       TokenMask &mask) {
  // Only the reply's parser knows which of them would be reasoning.
  if (isForcing || (forced == 0 && !hasLapsed && spent + std::ssize(tokens) >= limit.tokens))
    return Outlook::Unknown;
  return inner ? inner->listAllowedAfter(tokens, mask) : Outlook::Inactive;
}

void ReasoningBudget::accept(uint32_t token) {
  if (inner)
    inner->accept(token);
  if (isForcing)
    isForcing = ++forced < limit.ending.size();
}

bool ReasoningBudget::isActive() const { return isForcing || (inner && inner->isActive()); }

} // namespace ingot::server
