// Spells a generation's results in OpenAI's shapes.
#include "runtime/server/Response.h"

#include "runtime/text/Utf8.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <random>

namespace ingot::server {
namespace {

using Kind = syntax::Event::Kind;

std::string newId(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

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
    for (serving::TokenScore other : scored.top)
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
    for (serving::TokenScore other : scored.top)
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
  return result;
}

/// `members` has what stands in for an empty content. A stream numbers its calls, in `callsSent`.
void writeMessage(JsonWriter &out, Json members, const Delta &delta, size_t *callsSent) {
  std::string content = textOf(delta.events, Kind::Content);
  if (!content.empty())
    members.erase("content");
  out.openObject(members);
  if (!content.empty())
    out.key("content").text(content);
  if (std::string reasoning = textOf(delta.events, Kind::Reasoning); !reasoning.empty())
    out.key("reasoning_content").text(reasoning);
  Json calls = Json::array();
  for (const syntax::Event &event : delta.events) {
    if (event.kind == Kind::CallStart) {
      calls.push_back({{"id", event.id}, {"type", "function"}});
      calls.back()["function"] = {{"name", event.text}, {"arguments", ""}};
      if (callsSent)
        calls.back()["index"] = (*callsSent)++;
    } else if (event.kind == Kind::Arguments) {
      if (calls.empty() && callsSent)
        calls.push_back({{"index", *callsSent - 1}});
      calls.back()["function"]["arguments"] = event.text;
    }
  }
  if (!calls.empty())
    out.key("tool_calls").value(calls);
  out.close();
}

} // namespace

Response::Response(const Generation &generation, const Tokenizer &tokenizer, std::string modelName)
    : generation(generation), tokenizer(tokenizer), modelName(std::move(modelName)),
      id(newId(generation.isChat ? "chatcmpl-" : "cmpl-")), created(std::time(nullptr)) {}

void Response::openChoices(JsonWriter &out, const Usage *usage) const {
  const char *chatKind = generation.streams ? "chat.completion.chunk" : "chat.completion";
  Json members = {{"id", id},
                  {"object", generation.isChat ? chatKind : "text_completion"},
                  {"created", created},
                  {"model", modelName}};
  if (generation.namesTier)
    members["service_tier"] = "default";
  if (usage || generation.streamsUsage)
    members["usage"] = usage ? spell(*usage) : Json();
  out.openObject(members);
  out.key("choices").openArray();
}

void Response::openChoice(JsonWriter &out, size_t index, const Delta &delta) const {
  out.openObject({{"index", index}});
  if (!generation.isChat)
    out.key("text").text(textOf(delta.events, Kind::Content));
  out.key("finish_reason").value(delta.finishReason.empty() ? Json() : Json(delta.finishReason));
  out.key("logprobs");
  if (generation.settings.topLogprobs)
    (generation.isChat ? writeChatLogprobs : writeCompletionLogprobs)(out, delta.scores, tokenizer);
  else
    out.value(nullptr);
}

void Response::writeWhole(JsonWriter &out, std::span<const Delta> choices,
                          const Usage &usage) const {
  openChoices(out, &usage);
  for (size_t index = 0; index < choices.size(); ++index) {
    const Delta &delta = choices[index];
    openChoice(out, index, delta);
    if (generation.isChat) {
      bool hasCalls = std::ranges::count(delta.events, Kind::CallStart, &syntax::Event::kind) > 0;
      Json members = {
          {"role", "assistant"}, {"content", hasCalls ? Json() : Json("")}, {"refusal", nullptr}};
      writeMessage(out.key("message"), std::move(members), delta, nullptr);
    }
    out.close();
  }
  out.close();
  out.close();
}

void Response::writeChunk(JsonWriter &out, size_t index, const Delta &delta) {
  openChoices(out, nullptr);
  openChoice(out, index, delta);
  if (generation.isChat) {
    auto [sent, isFirst] = callsSent.try_emplace(index);
    Json members = isFirst ? Json{{"role", "assistant"}, {"content", ""}} : Json::object();
    writeMessage(out.key("delta"), std::move(members), delta, &sent->second);
  }
  out.close();
  out.close();
  out.close();
}

void Response::writeUsageChunk(JsonWriter &out, const Usage &usage) const {
  openChoices(out, &usage);
  out.close();
  out.close();
}

} // namespace ingot::server
