// One request for text and its response, in the words of one API.
#pragma once

#include "runtime/server/Reply.h"
#include "runtime/server/wire/EventStream.h"
#include "runtime/server/wire/Origins.h"
#include "runtime/server/wire/Usage.h"

#include <random>

namespace ingot::server {

/// `read` comes first. Then comes `writeWhole`, or a stream from `begin` to `end` or `fail`.
class Exchange {
public:
  /// Both must outlive the exchange.
  Exchange(const TextModel &model, const std::string &modelName)
      : model(model), modelName(modelName) {}
  virtual ~Exchange() = default;

  virtual ApiResult<TextRequest> read(Fields request) = 0;

  /// May use up the choices.
  virtual void writeWhole(JsonWriter &out, std::span<Delta> choices, const Usage &usage) = 0;

  virtual void begin(EventStream &stream) = 0;
  /// `usage` is of the choices that have ended, and of this one if the delta is its last.
  virtual ApiStatus add(EventStream &stream, size_t choice, const Delta &delta,
                        const Usage &usage) = 0;
  /// Only for a request that has `streamsProgress`.
  virtual void addProgress(EventStream &, size_t /*choice*/, const batching::Progress &) {}
  /// Sends an event that adds nothing. A comment would not do, since most clients drop those before
  /// their timer for an idle stream sees them.
  virtual void keepAlive(EventStream &stream) = 0;
  virtual void end(EventStream &stream, const Usage &usage) = 0;
  virtual void fail(EventStream &stream, const ApiError &error) = 0;

  /// Whether the client expects this refusal as a stream that begins and fails.
  virtual bool refusesInStream(const ApiError &) const { return false; }
  /// Names the parameter at fault as the client did.
  ApiError reword(ApiError error) const { return origins.reword(std::move(error)); }

protected:
  static std::string newId(std::string_view prefix) {
    std::random_device random;
    return fmt::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
  }

  const TextModel &model;
  const std::string &modelName;
  /// Empty until a request has been translated.
  Origins origins;
};

using ExchangeMaker = std::unique_ptr<Exchange>(const TextModel &, const std::string &modelName);

/// OpenAI's /v1/chat/completions, /v1/completions and /v1/responses.
ExchangeMaker makeChatExchange, makeCompletionExchange, makeResponsesExchange;
/// Anthropic's /v1/messages.
ExchangeMaker makeAnthropicExchange;
/// llama-server's /infill.
ExchangeMaker makeInfillExchange;

} // namespace ingot::server
