#include "runtime/server/GrammarFilter.h"

namespace ingot::server {

bool GrammarFilter::allows(uint32_t token) {
  if (model.tokenizer.isEndOfGeneration(token))
    return matcher.isComplete();
  std::string_view piece = model.shownPiece(token);
  return !piece.empty() && matcher.allows(piece);
}

void GrammarFilter::fill(TokenMask &mask, std::span<const uint32_t> allowed, bool mayEnd) const {
  mask.assign(allowed);
  if (mayEnd)
    for (uint32_t token : tokens.endings)
      mask.set(token, true);
}

bool GrammarFilter::listAllowed(TokenMask &mask) {
  const std::vector<uint32_t> *allowed = matcher.allowedOf(tokens.text);
  if (allowed)
    fill(mask, *allowed, matcher.isComplete());
  return allowed != nullptr;
}

TokenFilter::Outlook GrammarFilter::listAllowedAfter(std::span<const uint32_t> ahead,
                                                     TokenMask &mask) {
  std::string bytes;
  for (uint32_t token : ahead)
    bytes += model.shownPiece(token);
  bool isComplete = false;
  const std::vector<uint32_t> *allowed = matcher.allowedAfter(bytes, tokens.text, isComplete);
  if (!allowed)
    return Outlook::Unknown;
  fill(mask, *allowed, isComplete);
  return Outlook::Listed;
}

} // namespace ingot::server
