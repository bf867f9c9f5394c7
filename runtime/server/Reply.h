// Turns the tokens of one choice into what its client is sent.
#pragma once

#include "runtime/server/StopScanner.h"
#include "runtime/server/TextRequest.h"
#include "runtime/syntax/ReplyParser.h"
#include "text/StreamDecoder.h"

#include <deque>

namespace ingot::server {

struct ScoredToken {
  uint32_t token = 0;
  std::optional<float> logprob;
  std::vector<batching::TokenScore> top;
  /// Where its text starts, in characters from the start of the choice's text.
  size_t offset = 0;
};

/// A piece of a choice, or all of it.
struct Delta {
  syntax::Events events;
  std::vector<ScoredToken> scores;
  /// Empty until the last piece.
  std::string_view finishReason;
  /// The stop string that ended the choice, in its last piece.
  std::string stop;

  bool isEmpty() const;
  void append(Delta &&later);
};

class Reply {
public:
  /// `model` must outlive the reply.
  Reply(const TextModel &model, const TextRequest &asked, const Prompt &prompt);

  /// Returns whether more tokens are wanted.
  bool push(const batching::TokenEvent &event, Delta &delta);
  void finish(batching::FinishReason reason, Delta &delta);

  /// Whether the text so far ends inside reasoning.
  bool isReasoning() const { return parser.isReasoning(); }
  bool isPastReasoning() const { return parser.isPastReasoning(); }

private:
  void scorePromptToken(const batching::TokenEvent &event, Delta &delta);
  /// Passes on text that precedes any stop string, with the scores of the tokens that start in it.
  void release(const std::string &text, Delta &delta);

  const TextModel &model;
  std::shared_ptr<const std::vector<std::string>> stops;
  StreamDecoder promptDecoder;
  StreamDecoder decoder;
  StopScanner scanner;
  syntax::ReplyParser parser;
  /// Goes before the first piece.
  std::string echo;
  /// The control token that was named as a stop string, once it has come.
  std::string_view stopToken;
  bool skipsAddedBos = false;
  size_t promptCharacters = 0;
  size_t decodedCharacters = 0;
  size_t releasedCharacters = 0;
  std::deque<ScoredToken> heldScores;
};

} // namespace ingot::server
