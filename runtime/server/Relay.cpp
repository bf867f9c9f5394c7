// Submits a request for text to the service, and sends its results to the client.
#include "runtime/server/Relay.h"

#include "runtime/server/GrammarFilter.h"
#include "runtime/server/Limits.h"
#include "runtime/server/Mailbox.h"

namespace ingot::server {
namespace {

using batching::FinishReason;
using Clock = std::chrono::steady_clock;

ApiError tooAmbiguous() {
  return Error{"the schema leaves so many readings of the reply open that following them all "
               "would hold up other requests; make the choices of its 'anyOf's differ sooner"};
}

/// The memory of one token's scores, in a list that doubles as it grows.
size_t scoreBytes(const batching::Request &settings) {
  if (!settings.topLogprobs)
    return 0;
  return 2 * sizeof(ScoredToken) + (*settings.topLogprobs + 2) * sizeof(batching::TokenScore);
}

/// One choice, as the device's thread sees it. It may outlive the connection.
struct Choice {
  /// For the job, and for the most that the filter has had.
  Charge charge;
  size_t filterBytes = 0;
  /// What has not been posted. Without a stream, that is all of the reply until its end.
  Update next;
  Reply reply;
  std::shared_ptr<Mailbox> mailbox;
  std::shared_ptr<GrammarFilter> filter;
  std::shared_ptr<ReasoningBudget> budget;
  const Tokenizer &tokenizer;
  Statistics &statistics;
  bool streams;
  /// What a token adds to an update, besides its text.
  size_t tokenBytes;
  std::optional<Clock::time_point> awaitedSince = Clock::now();

  ApiStatus chargeFor(uint32_t token) {
    if (size_t bytes = filter ? filter->memoryBytes() : 0; bytes > filterBytes)
      INGOT_TRY(charge.addToReply(bytes - std::exchange(filterBytes, bytes)));
    return next.charge.addToReply(tokenBytes + 2 * tokenizer.piece(token).size());
  }

  bool onToken(const batching::TokenEvent &event) {
    if (awaitedSince && !event.inPrompt)
      statistics.recordFirstToken(Clock::now() - *std::exchange(awaitedSince, std::nullopt));
    if (ApiStatus room = chargeFor(event.token); !room) {
      mailbox->abandon(room.error());
      return false;
    }
    Delta delta;
    bool wasReasoning = reply.isReasoning();
    bool wantsMore = reply.push(event, delta);
    if (budget)
      budget->observe(tokenizer.piece(event.token), reply.isReasoning());
    if (budget && reply.isPastReasoning())
      budget->lapse();
    next.reasoningTokens += wasReasoning || reply.isReasoning();
    next.delta.append(std::move(delta));
    if (!streams || next.delta.isEmpty())
      return wantsMore;
    Update empty{.choice = next.choice, .charge = charge.another()};
    return mailbox->post(std::exchange(next, std::move(empty))) && wantsMore;
  }

  bool onProgress(const batching::Progress &progress) {
    Update update{.choice = next.choice, .charge = charge.another(), .progress = progress};
    if (update.charge.addToReply(sizeof(Update)))
      mailbox->post(std::move(update));
    return true;
  }

  ApiResult<Update> finish(const batching::Outcome &outcome) {
    if (outcome.reason == FinishReason::Cancelled)
      return failWith(HttpStatus::Unavailable, "the server is shutting down");
    if (outcome.reason == FinishReason::Failed && filter && filter->isExhausted())
      return tl::unexpected(tooAmbiguous());
    if (outcome.reason == FinishReason::Failed)
      return failWith(HttpStatus::InternalError, outcome.error);
    Delta delta;
    reply.finish(outcome.reason, delta);
    next.delta.append(std::move(delta));
    next.outcome = outcome;
    return std::move(next);
  }

  void onFinish(const batching::Outcome &outcome) { mailbox->post(finish(outcome)); }
};

ApiError explain(const batching::Refusal &refusal) {
  using Kind = batching::Refusal::Kind;
  if (refusal.kind == Kind::QueueFull)
    return {HttpStatus::TooManyRequests, refusal.message, {}, "queue_full"};
  if (refusal.kind == Kind::TooLong)
    return {HttpStatus::BadRequest, refusal.message, {}, "context_length_exceeded"};
  return {refusal.kind == Kind::Invalid ? HttpStatus::BadRequest : HttpStatus::Unavailable,
          refusal.message};
}

size_t echoBytes(const TextRequest &asked, const Prompt &prompt, const Tokenizer &tokenizer) {
  if (!asked.echoes)
    return 0;
  if (prompt.text)
    return prompt.text->size();
  size_t bytes = 0;
  for (uint32_t token : prompt.tokens)
    bytes += tokenizer.piece(token).size();
  return bytes;
}

/// About what the service keeps for one choice.
size_t jobBytes(const TextRequest &asked, const Prompt &prompt, const Tokenizer &tokenizer) {
  constexpr size_t fixedBytes = 4096;
  // In the sampler's table, and for a bias also in the request's map.
  constexpr size_t adjustmentBytes = 80;
  const SamplingOptions &sampling = asked.settings.sampling;
  size_t adjustments = 2 * sampling.logitBias.size();
  if (sampling.repetitionPenalty != 1)
    adjustments += std::min(prompt.tokens.size(), tokenizer.size());
  return fixedBytes + prompt.tokens.size() * sizeof(uint32_t) + adjustments * adjustmentBytes;
}

/// Each choice gets its own tokens, its own table for a repetition penalty, and its own echo.
ApiStatus checkCopies(const TextRequest &asked, const Tokenizer &tokenizer) {
  size_t tokens = 0;
  size_t echoedBytes = 0;
  size_t keptBytes = 0;
  for (const Prompt &prompt : asked.prompts) {
    tokens += prompt.tokens.size() * asked.choices;
    echoedBytes += echoBytes(asked, prompt, tokenizer) * asked.choices;
    keptBytes += jobBytes(asked, prompt, tokenizer) * asked.choices;
  }
  if (asked.choices > 1 && tokens > maxCopiedTokens)
    return badParameter("n", fmt::format("makes {} tokens of prompts in all; the limit is {}",
                                         tokens, maxCopiedTokens));
  if (echoedBytes > maxEchoedBytes)
    return badParameter("echo", fmt::format("would repeat {} bytes in all; the limit is {} MiB",
                                            echoedBytes, maxEchoedBytes >> 20));
  // What is sure to be needed is refused before the device works for it.
  if (asked.settings.scoresPrompt && !asked.streams)
    keptBytes += tokens * scoreBytes(asked.settings);
  return asked.charge.checkRoom(keptBytes + echoedBytes, "the choices");
}

/// The service checks sizes too, but only after each prompt has been copied for every choice.
ApiStatus checkSizes(const Relay &relay, const TextRequest &asked) {
  size_t count = asked.prompts.size() * asked.choices;
  if (count > relay.capacity)
    return fail("the request asks for {} choices, but the queue holds only {}; see --max-queue",
                count, relay.capacity);
  int64_t longest = relay.service.longestSequence();
  bool needsReply = asked.settings.maxTokens != 0;
  for (const Prompt &prompt : asked.prompts)
    if (int64_t length = std::ssize(prompt.tokens); length + needsReply > longest)
      return tooLong({length, longest}, length == longest ? " and the reply needs one" : "",
                     asked.isChat ? "messages" : "prompt");
  return checkCopies(asked, relay.model.tokenizer);
}

ApiResult<std::vector<batching::Request>> makeRequests(const Relay &relay, const TextRequest &asked,
                                                       const std::shared_ptr<Mailbox> &mailbox) {
  // Far apart, so that no choice repeats that of a request with a neighbouring seed.
  constexpr uint64_t seedStride = 0x9E3779B97F4A7C15;
  std::optional<grammar::Matcher> matcher;
  if (asked.grammar && matcher.emplace(asked.grammar).isExhausted())
    return tl::unexpected(tooAmbiguous());

  const Tokenizer &tokenizer = relay.model.tokenizer;
  size_t filterBytes = matcher ? matcher->memoryBytes() : 0;
  size_t tokenBytes = scoreBytes(asked.settings) + (asked.streams ? sizeof(Update) : 0);
  std::vector<batching::Request> requests;
  for (const Prompt &prompt : asked.prompts) {
    size_t ownBytes = jobBytes(asked, prompt, tokenizer) + filterBytes;
    size_t echoedBytes = echoBytes(asked, prompt, tokenizer);
    for (size_t variant = 0; variant < asked.choices; ++variant) {
      INGOT_ASSIGN(Charge own, asked.charge.hold(ownBytes, "the choices"));
      INGOT_ASSIGN(Charge echo, asked.charge.hold(echoedBytes, "the choices"));
      auto filter = matcher ? std::make_shared<GrammarFilter>(*matcher, relay.model) : nullptr;
      auto choice = std::make_shared<Choice>(
          Choice{.charge = std::move(own),
                 .filterBytes = filterBytes,
                 .next = {.choice = requests.size(), .charge = std::move(echo)},
                 .reply = Reply(relay.model, asked, prompt),
                 .mailbox = mailbox,
                 .filter = filter,
                 .tokenizer = tokenizer,
                 .statistics = relay.statistics,
                 .streams = asked.streams,
                 .tokenBytes = tokenBytes});
      batching::Request &request = requests.emplace_back(asked.settings);
      request.prompt = prompt.tokens;
      request.spans = prompt.spans;
      request.filter = filter;
      if (asked.reasoningLimit)
        request.filter = choice->budget = std::make_shared<ReasoningBudget>(
            *asked.reasoningLimit, filter, choice->reply.isReasoning());
      if (request.seed)
        *request.seed += variant * seedStride;
      if (asked.streams && asked.streamsProgress)
        request.onProgress = std::bind_front(&Choice::onProgress, choice);
      request.onToken = std::bind_front(&Choice::onToken, choice);
      request.onFinish = std::bind_front(&Choice::onFinish, choice);
    }
  }
  return requests;
}

/// Ends whatever is unfinished, however the handler is left.
struct CancelOnExit {
  batching::Service &service;
  std::vector<batching::RequestId> ids;

  ~CancelOnExit() {
    for (batching::RequestId id : ids)
      service.cancel(id);
  }
};

/// Carries one request's updates to its client.
class Delivery {
public:
  Delivery(const TextRequest &asked, Mailbox &mailbox, Exchange &exchange, Responder &responder,
           RequestRecord &record)
      : asked(asked), mailbox(mailbox), exchange(exchange), responder(responder), record(record),
        usage(record.usage.emplace()), unfinished(asked.prompts.size() * asked.choices) {}

  ApiStatus sendWhole() {
    constexpr std::chrono::hours longWait{1};
    std::vector<Delta> choices(unfinished);
    std::vector<Charge> charges;
    while (unfinished > 0 && !isAbandoned) {
      INGOT_ASSIGN(std::optional<Update> update, take(longWait));
      if (update) {
        choices[update->choice] = std::move(update->delta);
        charges.push_back(std::move(update->charge));
      }
    }
    if (!isAbandoned)
      sendJson(responder, [&](JsonWriter &out) { exchange.writeWhole(out, choices, usage); });
    return {};
  }

  /// Sends something at least every `longestSilence`: in the queue, while the prompt is read, and
  /// while the reply's parser holds text back.
  ApiStatus sendUpdates(EventStream &stream, Clock::duration longestSilence) {
    while (unfinished > 0 && !isAbandoned) {
      if (stream.silence() >= longestSilence)
        exchange.keepAlive(stream);
      INGOT_ASSIGN(std::optional<Update> update, take(longestSilence - stream.silence()));
      if (update && update->progress)
        exchange.addProgress(stream, update->choice, *update->progress);
      else if (update)
        INGOT_TRY(exchange.add(stream, update->choice, update->delta, usage));
    }
    if (!isAbandoned)
      exchange.end(stream, usage);
    return {};
  }

private:
  /// Empty if there was none yet, after a wait of at most `patience` for one.
  ApiResult<std::optional<Update>> take(Clock::duration patience) {
    std::optional<ApiResult<Update>> taken = mailbox.take();
    auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(patience, {}));
    isAbandoned = taken ? responder.isClientGone() : !responder.waitFor(mailbox.bell, wait);
    if (!taken || isAbandoned)
      return std::nullopt;
    INGOT_ASSIGN(Update update, std::move(*taken));
    usage.reasoningTokens += update.reasoningTokens;
    if (update.outcome) {
      usage.add(*update.outcome, /*countsPrompt=*/update.choice % asked.choices == 0);
      if (--unfinished == 0)
        record.finishReason = update.delta.finishReason;
    }
    return update;
  }

  const TextRequest &asked;
  Mailbox &mailbox;
  Exchange &exchange;
  Responder &responder;
  RequestRecord &record;
  Usage &usage;
  size_t unfinished;
  bool isAbandoned = false;
};

EventStream beginStream(Exchange &exchange, Responder &responder) {
  responder.startStream({.contentType = "text/event-stream; charset=utf-8",
                         .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}});
  EventStream stream(std::bind_front(&Responder::sendPiece, &responder));
  exchange.begin(stream);
  return stream;
}

void failStream(EventStream &stream, Exchange &exchange, ApiError error, RequestRecord &record) {
  record.error = exchange.reword(std::move(error));
  exchange.fail(stream, *record.error);
}

ApiStatus submitAndDeliver(const Relay &relay, const TextRequest &asked, Exchange &exchange,
                           Responder &responder, RequestRecord &record) {
  INGOT_TRY(checkSizes(relay, asked));
  Result<Bell> bell = Bell::create();
  if (!bell)
    return failWith(HttpStatus::Unavailable, bell.error().message);
  auto mailbox = std::make_shared<Mailbox>(std::move(*bell));
  INGOT_ASSIGN(auto requests, makeRequests(relay, asked, mailbox));
  INGOT_ASSIGN(auto ids, relay.service.submit(std::move(requests)).map_error(explain));
  CancelOnExit running{relay.service, std::move(ids)};

  Delivery delivery(asked, *mailbox, exchange, responder, record);
  if (!asked.streams)
    return delivery.sendWhole();
  EventStream stream = beginStream(exchange, responder);
  if (ApiStatus status = delivery.sendUpdates(stream, relay.longestSilence); !status)
    failStream(stream, exchange, status.error(), record);
  return {};
}

} // namespace

ApiStatus Relay::answer(const ApiResult<TextRequest> &asked, Exchange &exchange,
                        Responder &responder, RequestRecord &record) const {
  ApiStatus status = asked ? submitAndDeliver(*this, *asked, exchange, responder, record)
                           : tl::unexpected(asked.error());
  if (status)
    return {};
  if (!exchange.refusesInStream(status.error()))
    return tl::unexpected(exchange.reword(status.error()));
  EventStream stream = beginStream(exchange, responder);
  failStream(stream, exchange, status.error(), record);
  return {};
}

} // namespace ingot::server
