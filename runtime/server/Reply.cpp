// Turns the tokens of one choice into what its client is sent.
#include "runtime/server/Reply.h"

#include "text/Utf8.h"

#include <algorithm>

namespace ingot::server {

bool Delta::isEmpty() const { return events.empty() && scores.empty() && finishReason.empty(); }

void Delta::append(Delta &&later) {
  syntax::append(events, std::move(later.events));
  std::ranges::move(later.scores, std::back_inserter(scores));
  finishReason = later.finishReason;
  stop = std::move(later.stop);
}

Reply::Reply(const TextModel &model, const TextRequest &asked, const Prompt &prompt)
    : model(model), stops(asked.stops),
      promptDecoder(model.tokenizer, {.showControl = true, .startsText = true}),
      decoder(model.tokenizer, {.startsText = asked.isChat, .shownControls = model.markerTokens}),
      scanner(stops), parser(asked.markup) {
  if (!asked.echoes)
    return;
  echo = prompt.text ? *prompt.text : model.tokenizer.decode(prompt.tokens);
  decodedCharacters = releasedCharacters = utf8::countCharacters(echo);
  uint32_t first = prompt.tokens.front();
  skipsAddedBos = first == model.tokenizer.bos() && !echo.starts_with(model.tokenizer.piece(first));
}

void Reply::scorePromptToken(const batching::TokenEvent &event, Delta &delta) {
  delta.scores.push_back({event.token, event.logprob, event.top, promptCharacters});
  if (!std::exchange(skipsAddedBos, false))
    promptCharacters += utf8::countCharacters(promptDecoder.push(event.token));
}

void Reply::release(const std::string &text, Delta &delta) {
  releasedCharacters += utf8::countCharacters(text);
  while (!heldScores.empty() && heldScores.front().offset < releasedCharacters) {
    delta.scores.push_back(std::move(heldScores.front()));
    heldScores.pop_front();
  }
  parser.push(text, delta.events);
}

bool Reply::push(const batching::TokenEvent &event, Delta &delta) {
  addText(delta.events, syntax::Event::Kind::Content, std::exchange(echo, {}));
  if (event.inPrompt) {
    scorePromptToken(event, delta);
    return true;
  }
  if (event.isEnd)
    return true;
  // A control token adds no text, but clients name it as a stop string.
  if (model.shownPiece(event.token).empty() &&
      std::ranges::count(*stops, model.tokenizer.piece(event.token)) > 0) {
    stopToken = model.tokenizer.piece(event.token);
    return false;
  }
  if (event.logprob)
    heldScores.push_back({event.token, event.logprob, event.top, decodedCharacters});
  std::string text = decoder.push(event.token);
  // A file that a call writes may spell a control token, as HTML's `<s>` does.
  if (parser.isInArguments() && model.shownPiece(event.token).empty())
    text += model.tokenizer.piece(event.token);
  decodedCharacters += utf8::countCharacters(text);
  release(scanner.push(text), delta);
  return !scanner.hasStopped() && !parser.isFull();
}

void Reply::finish(batching::FinishReason reason, Delta &delta) {
  addText(delta.events, syntax::Event::Kind::Content, std::exchange(echo, {}));
  release(scanner.push(decoder.finish()), delta);
  release(scanner.finish(), delta);
  if (!scanner.hasStopped())
    std::ranges::move(heldScores, std::back_inserter(delta.scores));
  parser.finish(/*isCutOff=*/reason == batching::FinishReason::Length || scanner.hasStopped(),
                delta.events);
  delta.stop = scanner.hasStopped() ? scanner.match() : stopToken;
  if (reason == batching::FinishReason::Length && !scanner.hasStopped() && !parser.isFull())
    delta.finishReason = "length";
  else
    delta.finishReason = parser.hasWholeCalls() ? "tool_calls" : "stop";
}

} // namespace ingot::server
