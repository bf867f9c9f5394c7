// Finds out which conversations a chat template can show, by rendering some.
#pragma once

#include "text/ChatTemplate.h"

namespace ingot::server {

/// From the least to the most.
inline constexpr std::string_view effortLevels[] = {"minimal", "low",   "medium",
                                                    "high",    "xhigh", "max"};

/// A template takes a message if it neither fails on it nor leaves it out.
struct TemplateHabits {
  /// A template may differ with tools and without. One that fails on the simplest conversation
  /// gets the defaults, with which messages reach it as they were sent.
  static TemplateHabits of(const ChatTemplate &chat, bool hasTools);

  /// As the first message; also when a user's message is not the last; and at any other place.
  bool takesSystem = true;
  bool takesSystemBeforeResult = true;
  bool takesLaterSystem = true;
  /// Whether the user may speak twice in a row, and the assistant first.
  bool takesAnyOrder = true;

  /// Tool results, after their call and without one.
  bool takesResults = true;
  bool takesLoneResults = true;
  bool takesUserAfterResult = true;
  bool takesSeveralCalls = true;
  bool takesTextBesideCalls = true;
  /// Gemma 4's puts that text after the results, where it ends the turn.
  bool showsTextAfterResults = false;
  /// Arguments that are a string, not an object.
  bool takesTextArguments = true;
  /// Mistral's templates want nine letters or digits.
  bool takesAnyCallId = true;

  bool takesReasoning = true;
  /// The member of a message that holds it. Empty if it is a part of the content.
  std::string_view reasoningName = "reasoning_content";
  /// The values of `reasoning_effort` that it takes, of `effortLevels` and "none".
  std::vector<std::string_view> efforts;

  /// What it writes between the generation prompt and the text of a reply.
  std::string replyLead;
};

} // namespace ingot::server
