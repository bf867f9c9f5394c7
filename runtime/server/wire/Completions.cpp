// Answers in the shapes of OpenAI's chat completions and completions.
#include "runtime/server/wire/Errors.h"
#include "runtime/server/wire/Exchange.h"
#include "text/Utf8.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>

namespace ingot::server {
namespace {

using Kind = syntax::Event::Kind;

/// A token that is not whole characters is spelled as OpenAI does, so that no two look alike.
std::string nameOf(std::string_view piece) {
  if (piece.empty())
    return {};
  if (utf8::Run run = utf8::firstRun(piece); run.valid && run.text.size() == piece.size())
    return std::string(piece);
  std::string name = "bytes:";
  for (uint8_t byte : piece)
    name += fmt::format("\\x{:02x}", byte);
  return name;
}

Json chatScore(std::string_view piece, float logprob) {
  return {{"token", nameOf(piece)},
          {"logprob", logprob},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
}

using Scores = std::span<const ScoredToken>;

/// A member whose array has an item for each score.
void writeEach(JsonWriter &out, std::string_view name, Scores scores,
               const std::function<Json(const ScoredToken &)> &spell) {
  out.key(name).openArray();
  for (const ScoredToken &scored : scores)
    out.value(spell(scored));
  out.close();
}

void writeChatLogprobs(JsonWriter &out, Scores scores, const Tokenizer &tokenizer) {
  out.openObject({{"refusal", nullptr}});
  writeEach(out, "content", scores, [&](const ScoredToken &scored) {
    Json top = Json::array();
    for (batching::TokenScore other : scored.top)
      top.push_back(chatScore(tokenizer.piece(other.token), other.logprob));
    Json entry = chatScore(tokenizer.piece(scored.token), *scored.logprob);
    entry["top_logprobs"] = std::move(top);
    return entry;
  });
  out.close();
}

void writeCompletionLogprobs(JsonWriter &out, Scores scores, const Tokenizer &tokenizer) {
  out.openObject(Json::object());
  writeEach(out, "tokens", scores,
            [&](const ScoredToken &scored) { return nameOf(tokenizer.piece(scored.token)); });
  writeEach(out, "token_logprobs", scores, [](const ScoredToken &scored) {
    return scored.logprob ? Json(*scored.logprob) : Json();
  });
  writeEach(out, "top_logprobs", scores, [&](const ScoredToken &scored) {
    Json top;
    for (batching::TokenScore other : scored.top)
      top.emplace(nameOf(tokenizer.piece(other.token)), other.logprob);
    // The token itself is always listed. A prompt's first token has no score.
    if (scored.logprob)
      top.emplace(nameOf(tokenizer.piece(scored.token)), *scored.logprob);
    return top;
  });
  writeEach(out, "text_offset", scores, [](const ScoredToken &scored) { return scored.offset; });
  out.close();
}

Json spell(const Usage &usage) {
  Json result = {{"prompt_tokens", usage.promptTokens},
                 {"completion_tokens", usage.completionTokens},
                 {"total_tokens", usage.promptTokens + usage.completionTokens}};
  result["prompt_tokens_details"]["cached_tokens"] = usage.cachedTokens;
  if (usage.reasoningTokens > 0)
    result["completion_tokens_details"]["reasoning_tokens"] = usage.reasoningTokens;
  return result;
}

/// A stream numbers its calls, in `callsSent`, and a piece of one may have only arguments.
void writeCalls(JsonWriter &out, const syntax::Events &events, size_t *callsSent) {
  out.key("tool_calls").openArray();
  for (size_t index = 0; index < events.size(); ++index) {
    const syntax::Event &event = events[index];
    bool starts = event.kind == Kind::CallStart;
    if (!starts && event.kind != Kind::Arguments)
      continue;
    out.openObject(starts ? Json{{"id", event.id}, {"type", "function"}} : Json::object());
    if (callsSent)
      out.key("index").value((*callsSent += starts) - 1);
    out.key("function").openObject(starts ? Json{{"name", event.text}} : Json::object());
    index += starts && index + 1 < events.size() && events[index + 1].kind == Kind::Arguments;
    out.key("arguments");
    out.text(events[index].kind == Kind::Arguments ? events[index].text : std::string_view());
    out.close();
    out.close();
  }
  out.close();
}

bool hasCalls(const Delta &delta) {
  return std::ranges::any_of(delta.events, [](const syntax::Event &event) {
    return event.kind == Kind::CallStart || event.kind == Kind::Arguments;
  });
}

/// `members` has what stands in for an empty content.
void writeMessage(JsonWriter &out, Json members, const Delta &delta, size_t *callsSent) {
  std::string content = textOf(delta.events, Kind::Content);
  if (!content.empty())
    members.erase("content");
  out.openObject(members);
  if (!content.empty())
    out.key("content").text(content);
  if (std::string reasoning = textOf(delta.events, Kind::Reasoning); !reasoning.empty())
    out.key("reasoning_content").text(reasoning);
  if (hasCalls(delta))
    writeCalls(out, delta.events, callsSent);
  out.close();
}

class CompletionExchange final : public Exchange {
public:
  CompletionExchange(const TextModel &model, const std::string &modelName, bool isChat)
      : Exchange(model, modelName), isChat(isChat), id(newId(isChat ? "chatcmpl-" : "cmpl-")) {}

  ApiResult<TextRequest> read(Fields request) override {
    INGOT_ASSIGN(TextRequest asked,
                 (isChat ? readChat : readCompletion)(std::move(request), model));
    streams = asked.streams;
    streamsUsage = asked.streamsUsage;
    namesTier = asked.namesTier;
    hasScores = asked.settings.topLogprobs.has_value();
    unfinished = asked.prompts.size() * asked.choices;
    return asked;
  }

  void writeWhole(JsonWriter &out, std::span<Delta> choices, const Usage &usage) override {
    openChoices(out, {{"usage", spell(usage)}, {"timings", spellTimings(usage)}});
    for (size_t index = 0; index < choices.size(); ++index) {
      const Delta &delta = choices[index];
      openChoice(out, index, delta);
      if (isChat) {
        Json members = {{"role", "assistant"},
                        {"content", hasCalls(delta) ? Json() : Json("")},
                        {"refusal", nullptr}};
        writeMessage(out.key("message"), std::move(members), delta, nullptr);
      }
      out.close();
    }
    out.close();
    out.close();
  }

  void begin(EventStream &stream) override {
    states.resize(unfinished);
    // A chat choice's first chunk has its role.
    for (size_t index = 0; isChat && index < states.size(); ++index)
      sendChunk(stream, index, {}, Json::object());
  }

  ApiStatus add(EventStream &stream, size_t choice, const Delta &delta,
                const Usage &usage) override {
    Json more = Json::object();
    states[choice].hasEnded = !delta.finishReason.empty();
    if (states[choice].hasEnded && --unfinished == 0)
      more["timings"] = spellTimings(usage);
    sendChunk(stream, choice, delta, more);
    return {};
  }

  void addProgress(EventStream &stream, size_t choice,
                   const batching::Progress &progress) override {
    sendChunk(stream, choice, {}, {{"prompt_progress", spellProgress(progress)}});
  }

  void keepAlive(EventStream &stream) override {
    auto running = std::ranges::find(states, false, &ChoiceState::hasEnded);
    sendChunk(stream, running - states.begin(), {}, Json::object());
  }

  void end(EventStream &stream, const Usage &usage) override {
    if (streamsUsage)
      stream.send("", [&](JsonWriter &out) {
        openChoices(out, {{"usage", spell(usage)}, {"timings", spellTimings(usage)}});
        out.close();
        out.close();
      });
    stream.send("", [](JsonWriter &out) { out.spelled("[DONE]"); });
  }

  void fail(EventStream &stream, const ApiError &error) override {
    stream.send("", [&](JsonWriter &out) { out.value(spellError(error, Dialect::OpenAi)); });
  }

private:
  struct ChoiceState {
    bool isAnnounced = false;
    bool hasEnded = false;
    size_t callsSent = 0;
  };

  /// Leaves the response and its array of choices open.
  void openChoices(JsonWriter &out, const Json &more) const {
    const char *chatKind = streams ? "chat.completion.chunk" : "chat.completion";
    Json members = {{"id", id},
                    {"object", isChat ? chatKind : "text_completion"},
                    {"created", created},
                    {"model", modelName}};
    if (namesTier)
      members["service_tier"] = "default";
    if (streamsUsage)
      members["usage"] = nullptr;
    members.update(more);
    out.openObject(members);
    out.key("choices").openArray();
  }

  /// Leaves the choice open.
  void openChoice(JsonWriter &out, size_t index, const Delta &delta) const {
    out.openObject({{"index", index}});
    if (!isChat)
      out.key("text").text(textOf(delta.events, Kind::Content));
    out.key("finish_reason").value(delta.finishReason.empty() ? Json() : Json(delta.finishReason));
    out.key("logprobs");
    if (hasScores)
      (isChat ? writeChatLogprobs : writeCompletionLogprobs)(out, delta.scores, model.tokenizer);
    else
      out.value(nullptr);
  }

  void sendChunk(EventStream &stream, size_t index, const Delta &delta, const Json &more) {
    stream.send("", [&](JsonWriter &out) {
      openChoices(out, more);
      openChoice(out, index, delta);
      if (isChat) {
        ChoiceState &state = states[index];
        Json members = std::exchange(state.isAnnounced, true)
                           ? Json::object()
                           : Json{{"role", "assistant"}, {"content", ""}};
        writeMessage(out.key("delta"), std::move(members), delta, &state.callsSent);
      }
      out.close();
      out.close();
      out.close();
    });
  }

  bool isChat;
  std::string id;
  int64_t created = std::time(nullptr);
  bool streams = false;
  bool streamsUsage = false;
  bool namesTier = false;
  bool hasScores = false;
  size_t unfinished = 0;
  /// For each choice of a stream.
  std::vector<ChoiceState> states;
};

} // namespace

std::unique_ptr<Exchange> makeChatExchange(const TextModel &model, const std::string &modelName) {
  return std::make_unique<CompletionExchange>(model, modelName, /*isChat=*/true);
}

std::unique_ptr<Exchange> makeCompletionExchange(const TextModel &model,
                                                 const std::string &modelName) {
  return std::make_unique<CompletionExchange>(model, modelName, /*isChat=*/false);
}

} // namespace ingot::server
