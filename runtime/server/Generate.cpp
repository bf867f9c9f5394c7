// Runs a generation on the service, and sends its results to the client.
#include "runtime/server/Generate.h"

#include "runtime/grammar/Matcher.h"
#include "runtime/server/Limits.h"
#include "runtime/server/Mailbox.h"
#include "runtime/server/Response.h"

namespace ingot::server {
namespace {

using serving::FinishReason;
using Clock = std::chrono::steady_clock;

class GrammarFilter final : public TokenFilter {
public:
  GrammarFilter(grammar::Matcher matcher, const TextModel &model)
      : matcher(std::move(matcher)), model(model) {}

  bool allows(uint32_t token) override {
    if (model.tokenizer.isEndOfGeneration(token))
      return matcher.isComplete();
    std::string_view piece = model.shownPiece(token);
    return !piece.empty() && matcher.allows(piece);
  }
  void accept(uint32_t token) override { matcher.advance(model.shownPiece(token)); }
  bool isExhausted() const { return matcher.isExhausted(); }
  size_t memoryBytes() const { return matcher.memoryBytes(); }

private:
  grammar::Matcher matcher;
  const TextModel &model;
};

ApiError tooAmbiguous() {
  return Error{"the schema leaves so many readings of the reply open that following them all "
               "would hold up other requests; make the choices of its 'anyOf's differ sooner"};
}

/// The memory of one token's scores, in a list that doubles as it grows.
size_t scoreBytes(const serving::Request &settings) {
  if (!settings.topLogprobs)
    return 0;
  return 2 * sizeof(ScoredToken) + (*settings.topLogprobs + 2) * sizeof(serving::TokenScore);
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

  bool onToken(const serving::TokenEvent &event) {
    if (awaitedSince && !event.inPrompt)
      statistics.recordFirstToken(Clock::now() - *std::exchange(awaitedSince, std::nullopt));
    if (ApiStatus room = chargeFor(event.token); !room) {
      mailbox->abandon(room.error());
      return false;
    }
    Delta delta;
    bool wantsMore = reply.push(event, delta);
    if (budget)
      budget->observe(tokenizer.piece(event.token), reply.isReasoning());
    next.delta.append(std::move(delta));
    if (!streams || next.delta.isEmpty())
      return wantsMore;
    Update empty{.choice = next.choice, .charge = charge.another()};
    return mailbox->post(std::exchange(next, std::move(empty))) && wantsMore;
  }

  ApiResult<Update> finish(const serving::Outcome &outcome) {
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

  void onFinish(const serving::Outcome &outcome) { mailbox->post(finish(outcome)); }
};

ApiError explain(const serving::Refusal &refusal) {
  using Kind = serving::Refusal::Kind;
  if (refusal.kind == Kind::QueueFull)
    return {HttpStatus::TooManyRequests, refusal.message, {}, "queue_full"};
  if (refusal.kind == Kind::TooLong)
    return tooLong(refusal.message, {}).value();
  return {refusal.kind == Kind::Invalid ? HttpStatus::BadRequest : HttpStatus::Unavailable,
          refusal.message};
}

size_t echoBytes(const Generation &generation, const Prompt &prompt, const Tokenizer &tokenizer) {
  if (!generation.echoes)
    return 0;
  if (prompt.text)
    return prompt.text->size();
  size_t bytes = 0;
  for (uint32_t token : prompt.tokens)
    bytes += tokenizer.piece(token).size();
  return bytes;
}

/// About what the service keeps for one choice.
size_t jobBytes(const Generation &generation, const Prompt &prompt, const Tokenizer &tokenizer) {
  constexpr size_t fixedBytes = 4096;
  // In the sampler's table, and for a bias also in the request's map.
  constexpr size_t adjustmentBytes = 80;
  const SamplingOptions &sampling = generation.settings.sampling;
  size_t adjustments = 2 * sampling.logitBias.size();
  if (sampling.repetitionPenalty != 1)
    adjustments += std::min(prompt.tokens.size(), tokenizer.size());
  return fixedBytes + prompt.tokens.size() * sizeof(uint32_t) + adjustments * adjustmentBytes;
}

/// Each choice gets its own tokens, its own table for a repetition penalty, and its own echo.
ApiStatus checkCopies(const Generation &generation, const Tokenizer &tokenizer) {
  size_t tokens = 0;
  size_t echoedBytes = 0;
  size_t keptBytes = 0;
  for (const Prompt &prompt : generation.prompts) {
    tokens += prompt.tokens.size() * generation.choices;
    echoedBytes += echoBytes(generation, prompt, tokenizer) * generation.choices;
    keptBytes += jobBytes(generation, prompt, tokenizer) * generation.choices;
  }
  if (generation.choices > 1 && tokens > maxCopiedTokens)
    return badParameter("n", fmt::format("makes {} tokens of prompts in all; the limit is {}",
                                         tokens, maxCopiedTokens));
  if (echoedBytes > maxEchoedBytes)
    return badParameter("echo", fmt::format("would repeat {} bytes in all; the limit is {} MiB",
                                            echoedBytes, maxEchoedBytes >> 20));
  // What is sure to be needed is refused before the device works for it.
  if (generation.settings.scoresPrompt && !generation.streams)
    keptBytes += tokens * scoreBytes(generation.settings);
  return generation.charge.checkRoom(keptBytes + echoedBytes, "the choices");
}

/// The service checks sizes too, but only after each prompt has been copied for every choice.
ApiStatus checkSizes(const Generator &generator, const Generation &generation) {
  size_t count = generation.prompts.size() * generation.choices;
  if (count > generator.capacity)
    return fail("the request asks for {} choices, but the queue holds only {}; see --max-queue",
                count, generator.capacity);
  int64_t longest = generator.service.longestSequence();
  bool needsReply = generation.settings.maxTokens != 0;
  for (const Prompt &prompt : generation.prompts)
    if (int64_t length = std::ssize(prompt.tokens); length + needsReply > longest)
      return tooLong(fmt::format("the prompt has {} tokens, but the maximum context length is {}{}",
                                 length, longest, length == longest ? ", with the reply" : ""),
                     generation.isChat ? "messages" : "prompt");
  return checkCopies(generation, generator.model.tokenizer);
}

ApiResult<std::vector<serving::Request>> makeRequests(const Generator &generator,
                                                      const Generation &generation,
                                                      const std::shared_ptr<Mailbox> &mailbox) {
  // Far apart, so that no choice repeats that of a request with a neighbouring seed.
  constexpr uint64_t seedStride = 0x9E3779B97F4A7C15;
  std::optional<grammar::Matcher> matcher;
  if (generation.grammar && matcher.emplace(generation.grammar).isExhausted())
    return tl::unexpected(tooAmbiguous());

  const Tokenizer &tokenizer = generator.model.tokenizer;
  size_t filterBytes = matcher ? matcher->memoryBytes() : 0;
  size_t tokenBytes = scoreBytes(generation.settings) + (generation.streams ? sizeof(Update) : 0);
  std::vector<serving::Request> requests;
  for (const Prompt &prompt : generation.prompts) {
    size_t ownBytes = jobBytes(generation, prompt, tokenizer) + filterBytes;
    size_t echoedBytes = echoBytes(generation, prompt, tokenizer);
    for (size_t variant = 0; variant < generation.choices; ++variant) {
      INGOT_ASSIGN(Charge own, generation.charge.hold(ownBytes, "the choices"));
      INGOT_ASSIGN(Charge echo, generation.charge.hold(echoedBytes, "the choices"));
      auto filter = matcher ? std::make_shared<GrammarFilter>(*matcher, generator.model) : nullptr;
      auto choice = std::make_shared<Choice>(
          Choice{.charge = std::move(own),
                 .filterBytes = filterBytes,
                 .next = {.choice = requests.size(), .charge = std::move(echo)},
                 .reply = Reply(generator.model, generation, prompt),
                 .mailbox = mailbox,
                 .filter = filter,
                 .tokenizer = tokenizer,
                 .statistics = generator.statistics,
                 .streams = generation.streams,
                 .tokenBytes = tokenBytes});
      serving::Request &request = requests.emplace_back(generation.settings);
      request.prompt = prompt.tokens;
      request.spans = prompt.spans;
      request.filter = filter;
      if (generation.reasoningLimit)
        request.filter = choice->budget = std::make_shared<ReasoningBudget>(
            *generation.reasoningLimit, filter, choice->reply.isReasoning());
      if (request.seed)
        *request.seed += variant * seedStride;
      request.onToken = std::bind_front(&Choice::onToken, choice);
      request.onFinish = std::bind_front(&Choice::onFinish, choice);
    }
  }
  return requests;
}

/// Ends whatever is unfinished, however the handler is left.
struct CancelOnExit {
  serving::Service &service;
  std::vector<serving::RequestId> ids;

  ~CancelOnExit() {
    for (serving::RequestId id : ids)
      service.cancel(id);
  }
};

/// Hands each update to `deliver`. Empty if the client goes first.
ApiResult<std::optional<Usage>> collect(const Generation &generation, Mailbox &mailbox,
                                        Responder &responder,
                                        const std::function<void(Update &)> &deliver) {
  Usage usage;
  for (size_t unfinished = generation.prompts.size() * generation.choices; unfinished > 0;) {
    std::optional<ApiResult<Update>> taken = mailbox.take();
    if (taken ? responder.isClientGone() : !responder.waitFor(mailbox.bell))
      return std::nullopt;
    if (!taken)
      continue;
    INGOT_ASSIGN(Update update, std::move(*taken));
    if (const std::optional<serving::Outcome> &outcome = update.outcome) {
      --unfinished;
      usage.completionTokens += outcome->generatedTokens;
      // A prompt counts once, however many choices it has.
      if (update.choice % generation.choices == 0) {
        usage.promptTokens += outcome->promptTokens;
        usage.cachedTokens += outcome->cachedTokens;
      }
    }
    deliver(update);
  }
  return usage;
}

void stream(const Generation &generation, Mailbox &mailbox, Response &response,
            Responder &responder) {
  auto sendEvent = [&](const std::function<void(JsonWriter &)> &write) {
    JsonWriter out(std::bind_front(&Responder::sendPiece, &responder), "data: ");
    write(out);
    responder.sendPiece(out.takeRest() + "\n\n");
  };
  responder.startStream({.contentType = "text/event-stream; charset=utf-8",
                         .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}});
  for (size_t index = 0; generation.isChat && index < generation.choices; ++index)
    sendEvent([&](JsonWriter &out) { response.writeChunk(out, index, {}); });
  auto usage = collect(generation, mailbox, responder, [&](const Update &update) {
    sendEvent([&](JsonWriter &out) { response.writeChunk(out, update.choice, update.delta); });
  });
  if (!usage) {
    responder.sendPiece(fmt::format("data: {}\n\n", toText(usage.error())));
  } else if (*usage) {
    if (generation.streamsUsage)
      sendEvent([&](JsonWriter &out) { response.writeUsageChunk(out, **usage); });
    responder.sendPiece("data: [DONE]\n\n");
  }
}

} // namespace

ApiStatus Generator::generate(const Generation &generation, Responder &responder) const {
  INGOT_TRY(checkSizes(*this, generation));
  Result<Bell> bell = Bell::create();
  if (!bell)
    return failWith(HttpStatus::Unavailable, bell.error().message);
  auto mailbox = std::make_shared<Mailbox>(std::move(*bell));
  INGOT_ASSIGN(auto requests, makeRequests(*this, generation, mailbox));
  INGOT_ASSIGN(auto ids, service.submit(std::move(requests)).map_error(explain));
  CancelOnExit running{service, std::move(ids)};

  Response response(generation, model.tokenizer, modelName);
  if (generation.streams) {
    stream(generation, *mailbox, response, responder);
    return {};
  }
  std::vector<Delta> choices(running.ids.size());
  std::vector<Charge> charges;
  auto keep = [&](Update &update) {
    choices[update.choice] = std::move(update.delta);
    charges.push_back(std::move(update.charge));
  };
  INGOT_ASSIGN(std::optional<Usage> usage, collect(generation, *mailbox, responder, keep));
  if (usage)
    sendJson(responder, [&](JsonWriter &out) { response.writeWhole(out, choices, *usage); });
  return {};
}

} // namespace ingot::server
