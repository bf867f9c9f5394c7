// What to look for in one request's replies.
#pragma once

#include "runtime/syntax/ParameterTypes.h"
#include "runtime/syntax/ReplyFormat.h"
#include "runtime/syntax/Syntax.h"

namespace ingot::syntax {

struct ReplyMarkup {
  /// Empty where reasoning is not split off.
  Markers reasoning;
  /// Whether a grammar leaves room for reasoning.
  bool mayReason = false;
  /// The prompt has opened the reasoning already.
  bool startsInReasoning = false;
  /// The reply goes on with a text that the prompt has begun. So white space at its start counts,
  /// and it opens no reasoning.
  bool continuesText = false;

  /// Null if nothing may be called.
  const CallSyntax *calls = nullptr;
  std::map<std::string, ParameterTypes, std::less<>> tools;
  bool allowsSeveralCalls = true;
  /// Off where the text is JSON, whose strings may hold anything.
  bool allowsCallsAfterText = true;
  /// A grammar holds the calls to their schemas. Then no slip is read that it would not have seen.
  bool isConstrained = false;

  size_t memoryBytes() const;
};

/// For the reply to a chat's `prompt`. `reasoning` is empty if the template knows none.
ReplyMarkup markupOf(const ReplyFormat &format, std::optional<Markers> reasoning,
                     const CallSyntax *calls, std::string_view prompt);

} // namespace ingot::syntax
