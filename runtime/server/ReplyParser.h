// Splits a stream of text into reasoning, content and tool calls.
#pragma once

#include "runtime/server/ToolCall.h"
#include "runtime/syntax/Events.h"

#include <memory>
#include <vector>

namespace ingot::server {

/// The parts do not depend on where the text was cut into pieces. White space next to a marker is
/// dropped. A call is given once it is whole; one that cannot be read is content.
class ReplyParser {
public:
  explicit ReplyParser(std::shared_ptr<const ReplyMarkup> markup);

  /// Appends to `parts` what has become certain.
  void push(std::string_view text, syntax::Events &parts);
  void finish(syntax::Events &parts);

  bool isReasoning() const { return phase == Phase::Reasoning; }
  size_t callCount() const { return calls; }
  /// Whether the one call that is allowed has been made. Later text is dropped.
  bool isFull() const { return calls > 0 && !markup->allowsSeveralCalls; }

private:
  enum class Phase { Start, Reasoning, AnswerStart, Text, Call, Plain };

  // Each reads what it can of `held`, and returns whether the phase has changed.
  bool readStart();
  bool readReasoning(syntax::Events &parts);
  bool readAnswerStart();
  bool readText(syntax::Events &parts);
  bool readCall(syntax::Events &parts);

  void advance(syntax::Events &parts);
  bool enter(Phase next);
  /// Moves text to `parts` up to the marker and the space before it, or up to what may yet
  /// become those. Returns whether the marker was found.
  bool releaseUpTo(std::string_view marker, syntax::Event::Kind kind, syntax::Events &parts);
  /// Where the call that starts `held` ends, or npos.
  size_t findCallEnd();

  std::shared_ptr<const ReplyMarkup> markup;
  Phase phase;
  std::string held;
  bool dropsSpace;
  bool hasEnded = false;
  size_t calls = 0;

  /// How far a call has been read, as JSON.
  struct Scan {
    size_t position = 0;
    int depth = 0;
    bool isInString = false;
  } scan;
};

} // namespace ingot::server
