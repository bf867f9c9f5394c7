// What is asked of a decoder, and what comes back.
#pragma once

#include "runtime/image/Image.h"
#include "runtime/sampling/SamplingOptions.h"
#include "runtime/sampling/TokenFilter.h"
#include "runtime/scheduler/ContentKey.h"
#include "runtime/scheduler/Span.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot::batching {

using RequestId = uint64_t;

struct TokenScore {
  uint32_t token = 0;
  /// The natural logarithm of the model's own probability, before any sampling setting.
  float logprob = 0;
};

/// One token of a reply, or of a prompt whose scores were asked for.
struct TokenEvent {
  uint32_t token = 0;
  bool inPrompt = false;
  /// It is one of the request's end tokens, so its text is no part of the reply.
  bool isEnd = false;
  /// The next token of the same round follows at once. A recurrent state has already read this one,
  /// so a reply that stops here cannot keep its slot.
  bool isInsideRound = false;
  /// Set if the request has `topLogprobs`, but for the prompt's first token.
  std::optional<float> logprob;
  /// The likeliest tokens at this place, best first.
  std::vector<TokenScore> top;
  /// The row that `logprob` comes from, if the request has `wantsLogits`. Valid during the call.
  std::span<const float> logits;
};

enum class FinishReason : uint8_t {
  /// One of `endTokens` was picked.
  EndToken,
  /// `onToken` or `onProgress` returned false.
  Stopped,
  /// `maxTokens` was reached, or the sequence fills the context or the whole pool.
  Length,
  Cancelled,
  /// Logits that are not finite, a filter that allows nothing, or a fault of the device.
  Failed,
};

struct Outcome {
  FinishReason reason = FinishReason::Failed;
  /// Why it failed.
  std::string error;
  int64_t promptTokens = 0;
  /// Those of the prompt that came from the prefix cache.
  int64_t cachedTokens = 0;
  /// With the end token.
  int64_t generatedTokens = 0;
  /// Those that were drafted, and of them those that the model drew too.
  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;
  /// From the start of its first step to its first token, and from there to its end.
  double promptSeconds = 0;
  double generationSeconds = 0;
};

/// How far a prompt has been read.
struct Progress {
  int64_t promptTokens = 0;
  int64_t cachedTokens = 0;
  /// With the cached ones.
  int64_t readTokens = 0;
  /// Since the start of its first step.
  double seconds = 0;
};

/// The callbacks run on the device's thread, so one that blocks holds up every request.
/// They must not throw. They may call `submit`, `cancel`, `metrics` and `fault`. The
/// filter lists its tokens on another thread, during a step.
struct Request {
  std::vector<uint32_t> prompt;
  std::vector<Span> spans;
  /// What the spans point into. A request that was preempted reads them again.
  std::shared_ptr<const std::vector<Image>> images;
  /// 0 only reads the prompt. With none, the reply may fill the context.
  std::optional<int64_t> maxTokens;
  std::vector<uint32_t> endTokens;

  SamplingOptions sampling;
  /// Random if absent.
  std::optional<uint64_t> seed;
  std::shared_ptr<TokenFilter> filter;

  /// Asks for each token's `logprob`, and for this many entries in `top`.
  std::optional<int> topLogprobs;
  /// Reports the prompt's tokens too, before the reply's. Their logits cannot come from the cache.
  bool scoresPrompt = false;
  /// The first position whose logits are then wanted. If it is not 0, the token after it is the
  /// first to be reported.
  int64_t scoresFrom = 0;
  bool wantsLogits = false;
  /// Only requests of one scope share cached prefixes. With none, a request takes nothing from the
  /// cache and leaves nothing in it.
  std::optional<ContentKey> cacheScope = ContentKey();
  /// For each kind of turn that may follow, how many of the prompt's tokens it will repeat. A
  /// recurrent model keeps its state there. By default, that is at the prompt's end.
  std::vector<int64_t> turnPositions;
  /// For a conversation that has the service to itself; it takes the place of the prefix cache and
  /// needs no memory. If the request ends while no other runs, its pages and its recurrent state
  /// stay in its slot, and if the next request is such a one too, it goes on from the last token
  /// that they share. After a stale replay it repeats its steps, so its logits keep their bits.
  bool keepsSlot = false;

  /// Called after each step that reads some of the prompt, until the first token. Returns whether
  /// to go on.
  std::function<bool(const Progress &)> onProgress;
  /// Returns whether to go on; false ends the request at this token, as a stop string does.
  std::function<bool(const TokenEvent &)> onToken;
  /// The last call, made exactly once for each request that was accepted.
  std::function<void(const Outcome &)> onFinish;
};

} // namespace ingot::batching
