// Splits a stream of text into reasoning, content and tool calls.
#include "runtime/server/ReplyParser.h"

#include "runtime/server/StopScanner.h"

#include <fmt/format.h>

#include <random>

namespace ingot::server {
namespace {

using Kind = syntax::Event::Kind;

constexpr std::string_view space = " \t\r\n";
constexpr size_t npos = std::string_view::npos;

std::string_view afterSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(space), text.size()));
}

bool mayBecome(std::string_view text, std::string_view marker) {
  return text.size() < marker.size() && marker.starts_with(text);
}

} // namespace

ReplyParser::ReplyParser(std::shared_ptr<const ReplyMarkup> markup)
    : markup(std::move(markup)),
      phase(this->markup->startsInReasoning ? Phase::Reasoning : Phase::Start),
      dropsSpace(this->markup->startsInReasoning) {}

void ReplyParser::push(std::string_view text, syntax::Events &parts) {
  held += text;
  advance(parts);
}

void ReplyParser::finish(syntax::Events &parts) {
  hasEnded = true;
  advance(parts);
}

bool ReplyParser::enter(Phase next) {
  phase = next;
  scan = {};
  return true;
}

void ReplyParser::advance(syntax::Events &parts) {
  for (bool hasChanged = true; hasChanged && !isFull();) {
    if (dropsSpace) {
      // Llama puts semicolons between calls.
      bool followsCall = calls > 0 && markup->toolStyle == ToolStyle::Llama3;
      held.erase(0, held.find_first_not_of(followsCall ? " \t\r\n;" : space));
      dropsSpace = held.empty();
    }
    switch (phase) {
    case Phase::Start:
      hasChanged = readStart();
      break;
    case Phase::Reasoning:
      hasChanged = readReasoning(parts);
      break;
    case Phase::AnswerStart:
      hasChanged = readAnswerStart();
      break;
    case Phase::Text:
      hasChanged = readText(parts);
      break;
    case Phase::Call:
      hasChanged = readCall(parts);
      break;
    case Phase::Plain:
      addText(parts, Kind::Content, held);
      held.clear();
      return;
    }
  }
}

bool ReplyParser::readStart() {
  std::string_view open = markup->reasoning.open;
  std::string_view text = afterSpace(held);
  if (!hasEnded && mayBecome(text, open))
    return false;
  if (open.empty() || !text.starts_with(open))
    return enter(Phase::AnswerStart);
  held = std::string(text.substr(open.size()));
  dropsSpace = true;
  return enter(Phase::Reasoning);
}

bool ReplyParser::releaseUpTo(std::string_view marker, Kind kind, syntax::Events &parts) {
  size_t found = held.find(marker);
  size_t end = held.size();
  if (found != npos || !hasEnded) {
    end = found != npos ? found : end - unfinishedMarkerBytes(held, marker);
    end = std::string_view(held).substr(0, end).find_last_not_of(space) + 1;
  }
  addText(parts, kind, std::string_view(held).substr(0, end));
  held.erase(0, end);
  return found != npos;
}

bool ReplyParser::readReasoning(syntax::Events &parts) {
  std::string_view close = markup->reasoning.close;
  if (!releaseUpTo(close, Kind::Reasoning, parts))
    return false;
  held.erase(0, held.find(close) + close.size());
  dropsSpace = true;
  return enter(Phase::AnswerStart);
}

bool ReplyParser::readAnswerStart() {
  if (markup->toolStyle == ToolStyle::None)
    return enter(Phase::Plain);
  bool isHermes = markup->toolStyle == ToolStyle::Hermes;
  if (isHermes && markup->allowsCallsAfterText)
    return enter(Phase::Text);
  std::string_view open = isHermes ? callMarkers.open : "{";
  std::string_view text = afterSpace(held);
  if (!hasEnded && mayBecome(text, open))
    return false;
  return enter(text.starts_with(open) ? Phase::Call : Phase::Plain);
}

bool ReplyParser::readText(syntax::Events &parts) {
  return releaseUpTo(callMarkers.open, Kind::Content, parts) && enter(Phase::Call);
}

size_t ReplyParser::findCallEnd() {
  bool isHermes = markup->toolStyle == ToolStyle::Hermes;
  if (isHermes && !afterSpace(afterSpace(held).substr(callMarkers.open.size())).starts_with('{')) {
    size_t close = held.find(callMarkers.close);
    return close == npos ? npos : close + callMarkers.close.size();
  }
  while (scan.position < held.size()) {
    char byte = held[scan.position++];
    if (byte == '"')
      scan.isInString = !scan.isInString;
    if (scan.isInString) {
      scan.position += byte == '\\' ? 1 : 0;
      continue;
    }
    scan.depth += (byte == '{') - (byte == '}');
    if (isHermes ? std::string_view(held).substr(0, scan.position).ends_with(callMarkers.close)
                 : byte == '}' && scan.depth == 0)
      return scan.position;
  }
  return npos;
}

bool ReplyParser::readCall(syntax::Events &parts) {
  size_t end = findCallEnd();
  if (end == npos && !hasEnded)
    return false;
  std::string text = held.substr(0, end);
  held.erase(0, end);

  bool isHermes = markup->toolStyle == ToolStyle::Hermes;
  std::string_view body = afterSpace(text);
  if (isHermes) {
    body.remove_prefix(callMarkers.open.size());
    // A model may end its turn without the closing marker.
    body.remove_suffix(end == npos ? 0 : callMarkers.close.size());
  }
  std::optional<ToolCall> call = readToolCall(body, markup->tools);
  if (!call) {
    addText(parts, Kind::Content, text);
    return enter(isHermes ? Phase::AnswerStart : Phase::Plain);
  }
  std::random_device random;
  parts.push_back({Kind::CallStart, call->name,
                   fmt::format("call_{:08x}{:08x}{:08x}", random(), random(), random())});
  parts.push_back({Kind::Arguments, call->arguments});
  parts.push_back({Kind::CallEnd});
  ++calls;
  dropsSpace = true;
  return enter(Phase::AnswerStart);
}

} // namespace ingot::server
