// The C API's requests: the service pushes their tokens, and the caller pulls them.
#include "runtime/capi/Model.h"
#include "runtime/sampling/ModelSampling.h"
#include "text/StreamDecoder.h"

#include <condition_variable>
#include <deque>

using namespace ingot;
using namespace ingot::capi;
using batching::FinishReason;

namespace ingot::capi {

/// What the service's thread has left for the reader. Its callbacks must not throw.
struct Mailbox {
  bool takeToken(const batching::TokenEvent &event) noexcept {
    ingot_status status = guard([&]() -> Answer<> {
      std::scoped_lock lock(mutex);
      if (!event.isEnd)
        tokens.push_back(event.token);
      return {};
    });
    changed.notify_all();
    return status == INGOT_OK;
  }

  void takeOutcome(const batching::Outcome &outcome) noexcept {
    guard([&]() -> Answer<> {
      std::scoped_lock lock(mutex);
      reason = outcome.reason;
      error = outcome.error;
      return {};
    });
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<uint32_t> tokens;
  std::optional<FinishReason> reason;
  std::string error;
};

} // namespace ingot::capi

struct ingot_request {
  std::weak_ptr<Model> model;
  batching::RequestId id = 0;
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  std::optional<StreamDecoder> decoder;
  /// Of the latest event.
  std::string text;
};

namespace {

constexpr size_t firstOptionsSize = offsetof(ingot_request_options, span_count) + sizeof(size_t);

ingot_request_options defaultOptions() {
  return {.max_tokens = -1,
          .seed = -1,
          .top_k = INGOT_MODEL_DEFAULT,
          .temperature = INGOT_MODEL_DEFAULT,
          .top_p = INGOT_MODEL_DEFAULT,
          .min_p = INGOT_MODEL_DEFAULT,
          .repetition_penalty = INGOT_MODEL_DEFAULT};
}

SamplingOptions samplingOf(const Model &model, const ingot_request_options &options) {
  SamplingOptions sampling = chooseSampling({}, model.artifact.header());
  auto take = []<class T>(T given, T &setting) {
    if (given != static_cast<T>(INGOT_MODEL_DEFAULT))
      setting = given;
  };
  take(options.top_k, sampling.topK);
  take(options.temperature, sampling.temperature);
  take(options.top_p, sampling.topP);
  take(options.min_p, sampling.minP);
  take(options.repetition_penalty, sampling.repetitionPenalty);
  sampling.frequencyPenalty = options.frequency_penalty;
  sampling.presencePenalty = options.presence_penalty;
  return sampling;
}

Result<batching::Request> makeRequest(const Model &model, std::span<const uint32_t> prompt,
                                      const ingot_request_options &options) {
  batching::Request request{.prompt = {prompt.begin(), prompt.end()},
                            .sampling = samplingOf(model, options)};
  if (options.max_tokens != -1)
    request.maxTokens = options.max_tokens;
  if (options.seed != -1)
    request.seed = options.seed;
  if (model.text && !options.ignore_eos) {
    std::span ends = model.text->tokenizer.endOfGenerationTokens();
    request.endTokens.assign(ends.begin(), ends.end());
  }
  INGOT_ASSIGN(std::span spans, arrayOf(options.spans, options.span_count, "spans"));
  for (const ingot_span &span : spans)
    request.spans.push_back({span.begin, span.end});
  return request;
}

Failure failureOf(const batching::Refusal &refusal) {
  using enum batching::Refusal::Kind;
  switch (refusal.kind) {
  case Invalid:
    break;
  case TooLong:
    return {refusal, INGOT_TOO_LONG};
  case QueueFull:
    return {refusal, INGOT_QUEUE_FULL};
  case Unavailable:
    return {refusal, INGOT_DEVICE_ERROR};
  }
  return {refusal, INGOT_INVALID_ARGUMENT};
}

Answer<ingot_event_kind> endingOf(const Mailbox &mailbox) {
  switch (*mailbox.reason) {
  case FinishReason::EndToken:
    return INGOT_FINISHED_END;
  case FinishReason::Length:
    return INGOT_FINISHED_LENGTH;
  case FinishReason::Cancelled:
    return INGOT_FINISHED_CANCELLED;
  case FinishReason::Stopped:
    return tl::unexpected(Failure({"no memory was left for the reply"}, INGOT_OUT_OF_MEMORY));
  case FinishReason::Failed:
    break;
  }
  return tl::unexpected(Failure({mailbox.error}, INGOT_REQUEST_FAILED));
}

/// The event, without its text.
Answer<ingot_event> receive(Mailbox &mailbox, int32_t timeoutMs) {
  std::unique_lock lock(mailbox.mutex);
  auto isReady = [&] { return !mailbox.tokens.empty() || mailbox.reason; };
  if (timeoutMs < 0)
    mailbox.changed.wait(lock, isReady);
  else if (!mailbox.changed.wait_for(lock, std::chrono::milliseconds(timeoutMs), isReady))
    return tl::unexpected(Failure({"no token came in time"}, INGOT_TIMEOUT));

  if (mailbox.tokens.empty()) {
    INGOT_ASSIGN(ingot_event_kind kind, endingOf(mailbox));
    return ingot_event{.kind = kind};
  }
  ingot_event event{.kind = INGOT_TOKEN, .token = mailbox.tokens.front()};
  mailbox.tokens.pop_front();
  return event;
}

} // namespace

void ingot_request_options_init(ingot_request_options *options, size_t size) {
  writeOptions(options, size, defaultOptions());
}

ingot_status ingot_submit(ingot_model *model, const uint32_t *prompt, size_t count,
                          const ingot_request_options *options, ingot_request **request) {
  return guard([&]() -> Answer<> {
    INGOT_TRY(clearResults(request));
    INGOT_TRY(require(model, "model"));
    const Model &loaded = *model->loaded;
    if (!loaded.service)
      return fail("{} is a plain graph; use ingot_run_graph", loaded.artifact.path().string());
    INGOT_ASSIGN(auto given, readOptions(options, firstOptionsSize, defaultOptions()));
    INGOT_ASSIGN(std::span tokens, arrayOf(prompt, count, "prompt"));
    INGOT_ASSIGN(batching::Request wanted, makeRequest(loaded, tokens, given));

    auto handle = std::make_unique<ingot_request>();
    handle->model = model->loaded;
    if (loaded.text)
      handle->decoder.emplace(loaded.text->tokenizer,
                              DecodeOptions{.startsText = given.starts_text != 0,
                                            .shownControls = loaded.text->markerTokens});
    wanted.onToken = std::bind_front(&Mailbox::takeToken, handle->mailbox);
    wanted.onFinish = std::bind_front(&Mailbox::takeOutcome, handle->mailbox);
    INGOT_ASSIGN(auto ids, loaded.service->submit({std::move(wanted)}).map_error(failureOf));
    handle->id = ids.front();
    *request = handle.release();
    return {};
  });
}

ingot_status ingot_next(ingot_request *request, int32_t timeoutMs, ingot_event *event) {
  return guard([&]() -> Answer<> {
    INGOT_TRY(clearResults(event));
    INGOT_TRY(require(request, "request"));
    INGOT_ASSIGN(ingot_event next, receive(*request->mailbox, timeoutMs));
    if (auto &decoder = request->decoder)
      request->text = next.kind == INGOT_TOKEN ? decoder->push(next.token) : decoder->finish();
    next.text = request->text.c_str();
    next.text_length = request->text.size();
    *event = next;
    return {};
  });
}

void ingot_cancel(ingot_request *request) {
  guard([&]() -> Answer<> {
    if (std::shared_ptr<Model> model = request ? request->model.lock() : nullptr)
      model->service->cancel(request->id);
    return {};
  });
}

void ingot_request_free(ingot_request *request) {
  ingot_cancel(request);
  delete request;
}
