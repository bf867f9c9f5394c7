// What a reply consists of, in the order in which the model wrote it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::syntax {

/// A call is a `CallStart`, any number of `Arguments` and a `CallEnd`, with nothing between them.
/// One that was cut off has no `CallEnd`, and is the last thing in its reply. One that turns out
/// to be malformed has none either, and `Content` with its text follows.
struct Event {
  enum class Kind { Reasoning, Content, CallStart, Arguments, CallEnd };

  Kind kind = Kind::Content;
  /// Whole characters, and never empty but for `CallEnd`. For `CallStart`, the tool's name. The
  /// `Arguments` of a call that ends join to a JSON object.
  std::string text;
  /// Of a `CallStart`.
  std::string id;
};

using Events = std::vector<Event>;

/// Adds text of one of the three kinds that have any length. It joins a last event of that kind.
inline void addText(Events &events, Event::Kind kind, std::string_view text) {
  if (text.empty())
    return;
  if (events.empty() || events.back().kind != kind)
    events.push_back({.kind = kind});
  events.back().text += text;
}

/// A malformed call whose start is still in `events` is taken back.
inline void append(Events &events, Events &&later) {
  for (Event &event : later) {
    if (event.kind == Event::Kind::Content && !events.empty()) {
      auto start = events.end() - 1;
      if (start != events.begin() && start->kind == Event::Kind::Arguments)
        --start;
      if (start->kind == Event::Kind::CallStart)
        events.erase(start, events.end());
    }
    bool joins = event.kind != Event::Kind::CallStart && event.kind != Event::Kind::CallEnd &&
                 !events.empty() && events.back().kind == event.kind;
    if (joins)
      events.back().text += event.text;
    else
      events.push_back(std::move(event));
  }
}

/// All the text of one kind.
inline std::string textOf(std::span<const Event> events, Event::Kind kind) {
  std::string text;
  for (const Event &event : events)
    if (event.kind == kind)
      text += event.text;
  return text;
}

} // namespace ingot::syntax
