// Splits a stream of text into reasoning, content and tool calls.
#pragma once

#include "runtime/syntax/Events.h"
#include "runtime/syntax/Markup.h"

#include <memory>

namespace ingot::syntax {

/// The events do not depend on where the text was cut into pieces, which must be whole characters.
/// White space next to a marker is dropped. Time and memory are linear in the text.
class ReplyParser {
public:
  explicit ReplyParser(std::shared_ptr<const ReplyMarkup> markup);
  ReplyParser(ReplyParser &&) noexcept;
  ~ReplyParser();

  /// Appends to `events` what has become certain.
  void push(std::string_view text, Events &events);
  /// `isCutOff` says that the model did not end the text itself.
  void finish(bool isCutOff, Events &events);

  /// Whether the text so far ends inside reasoning.
  bool isReasoning() const;
  /// Whether no later text can be reasoning.
  bool isPastReasoning() const;
  /// Whether it ends inside a call's arguments.
  bool isInArguments() const;
  /// Whether a call has ended, and none was cut off.
  bool hasWholeCalls() const;
  /// Whether the one call that is allowed has been made. Later text is dropped.
  bool isFull() const;

private:
  class Reader;
  std::unique_ptr<Reader> reader;
};

} // namespace ingot::syntax
