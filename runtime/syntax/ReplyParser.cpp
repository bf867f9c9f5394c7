// Splits a stream of text into reasoning, content and tool calls.
#include "runtime/syntax/ReplyParser.h"

#include "runtime/syntax/CallReader.h"

#include <random>

namespace ingot::syntax {

using Kind = Event::Kind;

static std::string newCallId(const CallSyntax &syntax) {
  constexpr std::string_view alphabet =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr size_t usualLength = 24;
  std::random_device random;
  std::string id = syntax.idLength > 0 ? "" : "call_";
  for (size_t count = syntax.idLength > 0 ? syntax.idLength : usualLength; count > 0; --count)
    id += alphabet[random() % alphabet.size()];
  return id;
}

/// Each coroutine returns whether the reply goes on after it.
class ReplyParser::Reader {
public:
  explicit Reader(std::shared_ptr<const ReplyMarkup> given)
      : markup(std::move(given)), calls(input, *markup), task(readReply()) {}

  void deliver(Events &destination) {
    append(destination, std::exchange(events, {}));
    // This passes on a failure to allocate.
    if (task.isDone())
      task.take();
  }

  std::shared_ptr<const ReplyMarkup> markup;
  Input input;
  bool isReasoning = false;
  bool isPastReasoning = false;
  bool isInArguments = false;
  size_t startedCalls = 0;
  size_t endedCalls = 0;

private:
  Task<bool> readReply() {
    isReasoning = markup->startsInReasoning;
    if (!isReasoning && !markup->continuesText && !markup->reasoning.open.empty())
      isReasoning = co_await input.take(markup->reasoning.open);
    isPastReasoning = !isReasoning;
    if (isReasoning) {
      co_await readReasoning();
      isReasoning = false;
      isPastReasoning = true;
      co_await input.skipSpace();
    }
    if (markup->calls && !co_await readTextAndCalls())
      co_return false;
    while (co_await input.peek() != Input::end)
      release(Kind::Content, input.position + 1);
    co_return false;
  }

  void release(Kind kind, size_t last) {
    addText(events, kind, input.between(input.position, last));
    input.position = last;
  }

  /// Whether a call starts at `place`. It does not move.
  Task<bool> startsCall(size_t place) {
    size_t before = std::exchange(input.position, place);
    bool isCall = (co_await calls.readOpening(/*isAtStart=*/false)).has_value();
    input.position = before;
    co_return isCall;
  }

  /// Where the whole calls from `place` on end, whose values may hold the marker that closes the
  /// reasoning. If another call starts after that marker, the one before it was a broken draft.
  Task<size_t> endOfWholeCalls(size_t place) {
    size_t before = std::exchange(input.position, place);
    while (CallReader::Head head = co_await calls.readOpening(/*isAtStart=*/false)) {
      if (!co_await calls.readArguments(*head, discard) ||
          !co_await calls.readClosing(*head->syntax))
        break;
      size_t last = input.position;
      size_t inner =
          place + std::min(input.between(place, last).find(markup->reasoning.close), last - place);
      while (inner < last && !co_await startsCall(inner))
        ++inner;
      if (inner < last)
        break;
      place = last;
      co_await input.skipSpace();
    }
    input.position = before;
    co_return place;
  }

  /// A model that drafts a call goes on to close its reasoning and to answer. One that stops
  /// instead means the call. Returns empty then, and otherwise where the reasoning ends.
  Task<std::optional<size_t>> endOfDraft(size_t place) {
    std::string_view close = markup->reasoning.close;
    if (!markup->isConstrained)
      place = co_await endOfWholeCalls(place);
    for (;; ++place) {
      int byte = co_await input.at(place);
      if (byte == Input::end)
        co_return input.hasMetCut() ? std::optional(place) : std::nullopt;
      if (mayStart(close, byte) && co_await input.spells(close, place))
        break;
    }
    size_t answer = co_await input.afterSpace(place + close.size());
    if (markup->isConstrained || co_await input.at(answer) != Input::end || input.hasMetCut())
      co_return place;
    input.truncate(place);
    co_return std::nullopt;
  }

  Task<bool> readReasoning() {
    if (!markup->continuesText)
      co_await input.skipSpace();
    std::string_view close = markup->reasoning.close;
    for (size_t draftEnd = 0;;) {
      size_t place = co_await input.afterSpace(input.position);
      int byte = co_await input.at(place);
      if (byte == Input::end) {
        release(Kind::Reasoning, place);
        co_return false;
      }
      if (place >= draftEnd && mayStart(close, byte) && co_await input.spells(close, place)) {
        input.position = place + close.size();
        co_return true;
      }
      if (markup->calls && place >= draftEnd && co_await startsCall(place)) {
        std::optional<size_t> end = co_await endOfDraft(place);
        if (!end)
          co_return true;
        draftEnd = *end;
      }
      release(Kind::Reasoning, place + 1);
    }
  }

  Task<bool> readTextAndCalls() {
    for (bool isAtStart = true; isAtStart || markup->allowsCallsAfterText;) {
      size_t spaceStart = input.position;
      int byte = co_await input.skipSpace();
      size_t place = input.position;
      if (CallReader::Head head = co_await calls.readOpening(isAtStart)) {
        if (!co_await readCalls(head, place))
          co_return false;
        co_await input.skipSpace();
        continue;
      }
      input.position = spaceStart;
      if (byte == Input::end)
        break;
      release(Kind::Content, place + 1);
      isAtStart = false;
    }
    co_return true;
  }

  /// `start` is where the text of the first call does.
  Task<bool> readCalls(CallReader::Head head, size_t start) {
    const CallSyntax &syntax = *head->syntax;
    Sink out = [this](std::string_view json) { addText(events, Kind::Arguments, json); };
    for (; head; head = co_await calls.readNext(syntax)) {
      events.push_back({Kind::CallStart, std::string(head->name), newCallId(*markup->calls)});
      ++startedCalls;
      isInArguments = true;
      bool isRead = co_await calls.readArguments(*head, out);
      isInArguments = false;
      if (!isRead) {
        // A call that is beyond repair is shown as it was written.
        if (!input.hasMetCut())
          for (input.position = start; co_await input.peek() != Input::end;)
            release(Kind::Content, input.position + 1);
        co_return false;
      }
      events.push_back({Kind::CallEnd});
      ++endedCalls;
      if (!markup->allowsSeveralCalls)
        co_return false;
      co_await calls.readClosing(syntax);
      start = input.position;
    }
    co_await input.takeClosing(syntax.list.close);
    co_return true;
  }

  Events events;
  CallReader calls;
  /// Last, because it starts at once.
  Task<bool> task;
};

ReplyParser::ReplyParser(std::shared_ptr<const ReplyMarkup> markup)
    : reader(std::make_unique<Reader>(std::move(markup))) {}
ReplyParser::ReplyParser(ReplyParser &&) noexcept = default;
ReplyParser::~ReplyParser() = default;

void ReplyParser::push(std::string_view text, Events &events) {
  reader->input.push(text);
  reader->deliver(events);
}

void ReplyParser::finish(bool isCutOff, Events &events) {
  reader->input.finish(isCutOff);
  reader->deliver(events);
}

bool ReplyParser::isReasoning() const { return reader->isReasoning; }

bool ReplyParser::isPastReasoning() const { return reader->isPastReasoning; }

bool ReplyParser::isInArguments() const { return reader->isInArguments; }

bool ReplyParser::hasWholeCalls() const {
  return reader->endedCalls > 0 &&
         (reader->endedCalls == reader->startedCalls || !reader->input.hasMetCut());
}

bool ReplyParser::isFull() const {
  return reader->endedCalls > 0 && !reader->markup->allowsSeveralCalls;
}

} // namespace ingot::syntax
