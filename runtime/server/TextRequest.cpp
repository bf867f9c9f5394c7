// Reads a completion request, and the parameters that a chat request shares with it.
#include "runtime/server/TextRequest.h"

#include "runtime/image/ImagePrompt.h"
#include "runtime/server/FillInMiddle.h"
#include "runtime/server/ForeignParameters.h"
#include "runtime/server/FormatParameters.h"
#include "runtime/server/Limits.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <cmath>

namespace ingot::server {
namespace {

/// OpenAI's, for /v1/completions only.
constexpr int64_t defaultCompletionTokens = 16;
constexpr int64_t noLimit = -1;

std::vector<std::string> readStops(Fields &request) {
  std::vector<std::string> stops;
  const Json *given = request.any("stop");
  if (!given)
    return stops;
  // Iterating over a single string yields that string.
  for (const Json &stop : *given) {
    if (given->is_object() || !stop.is_string()) {
      request.refuse("stop", "should be a string or an array of strings");
      break;
    }
    const auto &text = stop.get_ref<const std::string &>();
    if (stops.size() == maxStopStrings || text.size() > maxStopBytes) {
      request.refuse("stop", fmt::format("may have {} strings of {} bytes each", maxStopStrings,
                                         maxStopBytes));
      break;
    }
    if (!text.empty())
      stops.push_back(text);
  }
  return stops;
}

std::map<uint32_t, float> readLogitBias(Fields &request, const Tokenizer &tokenizer) {
  std::map<uint32_t, float> biases;
  // llama-server's clients send an empty list for none.
  if (const Json *list = request.any("logit_bias"); list && list->is_array() && list->empty())
    return biases;
  Fields given = request.object("logit_bias");
  if (given.json().size() > maxBiasedTokens) {
    request.refuse("logit_bias", fmt::format("may name {} tokens", maxBiasedTokens));
    return biases;
  }
  for (const auto &[key, value] : given.json().get_ref<const Json::object_t &>()) {
    uint32_t token = 0;
    auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (error != std::errc() || end != key.data() + key.size() || token >= tokenizer.size())
      given.refuse(key, fmt::format("is not a token id from 0 to {}", tokenizer.size() - 1));
    biases[token] = given.number(key, -100, 100).value_or(0);
  }
  return biases;
}

SamplingOptions readSampling(Fields &request, const Tokenizer &tokenizer,
                             SamplingOptions sampling) {
  sampling.temperature = request.number("temperature", 0, 100).value_or(sampling.temperature);
  // vLLM's clients turn it off with -1.
  sampling.topK =
      std::max<int64_t>(request.integer("top_k", -1, INT32_MAX).value_or(sampling.topK), 0);
  sampling.topP = request.number("top_p", 0, 1).value_or(sampling.topP);
  sampling.minP = request.number("min_p", 0, 1).value_or(sampling.minP);
  sampling.frequencyPenalty = request.number("frequency_penalty", -2, 2).value_or(0);
  sampling.presencePenalty = request.number("presence_penalty", -2, 2).value_or(0);
  if (request.has("repetition_penalty") && request.has("repeat_penalty"))
    request.refuse("repeat_penalty", "is another name for 'repetition_penalty'; give only one");
  for (const char *name : {"repetition_penalty", "repeat_penalty"})
    sampling.repetitionPenalty =
        request.number(name, 0.01, 100).value_or(sampling.repetitionPenalty);
  sampling.penaltyWindow = request.integer("repeat_last_n", -1, INT32_MAX).value_or(-1);
  sampling.logitBias = readLogitBias(request, tokenizer);
  if (request.flag("ignore_eos").value_or(false))
    for (uint32_t token : tokenizer.endOfGenerationTokens())
      sampling.logitBias[token] = -INFINITY;
  return sampling;
}

/// Of a value of any type. One that is absent counts as an empty text.
ContentKey keyOf(const Json *value) {
  std::string text = !value ? "" : value->is_string() ? value->get<std::string>() : toText(*value);
  return contentKeyOf(std::as_bytes(std::span(text)));
}

void readCacheScope(Fields &request, TextRequest &asked) {
  // The second is OpenAI's newer name for the first.
  std::array names = {keyOf(request.any("user")), keyOf(request.any("safety_identifier"))};
  asked.user = contentKeyOf(std::as_bytes(std::span(names)));
  if (request.text("cache_salt") == "")
    request.refuse("cache_salt", "is empty, so it would keep nothing apart");
  asked.cacheSalt = keyOf(request.any("cache_salt"));
  if (!request.flag("cache_prompt").value_or(true))
    asked.settings.cacheScope.reset();
}

} // namespace

TextRequest readCommonParameters(Fields &request, const TextModel &model) {
  TextRequest asked{.charge = request.charge().another()};
  batching::Request &settings = asked.settings;
  settings.sampling = readSampling(request, model.tokenizer, model.sampling);
  std::span<const uint32_t> ends = model.tokenizer.endOfGenerationTokens();
  settings.endTokens.assign(ends.begin(), ends.end());
  if (const Json *list = request.any("stop_token_ids")) {
    auto more = readTokenIds(list, "stop_token_ids", model.tokenizer, asked.charge);
    if (!more)
      request.refuse(more.error());
    else if (more->size() > maxStopStrings)
      request.refuse("stop_token_ids", fmt::format("may have {} tokens", maxStopStrings));
    else
      settings.endTokens.insert(settings.endTokens.end(), more->begin(), more->end());
  }
  // As in llama.cpp, a seed of -1 is a random one.
  if (int64_t seed = request.integer("seed", INT64_MIN, INT64_MAX).value_or(-1); seed != -1)
    settings.seed = seed;

  // The newer name counts if several are given.
  for (const char *name : {"n_predict", "max_tokens", "max_completion_tokens"})
    if (std::optional<int64_t> most = request.integer(name, noLimit, INT64_MAX))
      settings.maxTokens = most == noLimit ? std::nullopt : most;

  for (const char *name : {"n_cmpl", "n"})
    asked.choices = request.integer(name, 1, maxChoices).value_or(asked.choices);
  asked.stops = std::make_shared<std::vector<std::string>>(readStops(request));
  asked.streams = request.flag("stream").value_or(false);
  asked.streamsProgress = request.flag("return_progress").value_or(false);
  Fields streamOptions = request.object("stream_options");
  asked.streamsUsage = streamOptions.flag("include_usage").value_or(false);
  streamOptions.onlyNeutral("include_obfuscation", {false});
  streamOptions.onlyNeutral("continuous_usage_stats", {false});
  streamOptions.ignoreRest();

  // There is one model, and clients name it as they please.
  request.text("model");
  checkForeignParameters(request);
  asked.namesTier = request.text("service_tier").has_value();
  Fields cacheOptions = request.object("prompt_cache_options");
  cacheOptions.choice("mode", {"implicit"});
  cacheOptions.pass({"ttl"});
  cacheOptions.ignoreRest();
  readCacheScope(request, asked);
  return asked;
}

ApiResult<std::vector<uint32_t>> readTokenIds(const Json *list, const std::string &name,
                                              const Tokenizer &tokenizer, Charge &charge) {
  if (!list || !list->is_array())
    return badParameter(name, "should be an array of token ids");
  INGOT_TRY(charge.add(list->size() * sizeof(uint32_t), "the tokens"));
  std::vector<uint32_t> tokens;
  tokens.reserve(list->size());
  for (const Json &token : *list) {
    if (!isInteger(token) || token.get<double>() < 0 || token.get<double>() >= tokenizer.size())
      return badParameter(name, fmt::format("has {} where a token id from 0 to {} belongs",
                                            token.is_number() ? toText(token) : token.type_name(),
                                            tokenizer.size() - 1));
    tokens.push_back(token.get<uint32_t>());
  }
  return tokens;
}

ApiResult<std::vector<Prompt>> readPrompts(Fields &request, const std::string &name,
                                           const TextModel &model, Charge &charge) {
  const Json *given = request.any(name);
  if (!given || given->empty())
    return badParameter(name, "is required");
  std::span<const Json> items(given, 1);
  if (given->is_array() && !given->front().is_number())
    items = given->get_ref<const Json::array_t &>();
  if (items.size() > maxPrompts)
    return badParameter(name,
                        fmt::format("has {} items; the limit is {}", items.size(), maxPrompts));

  std::vector<Prompt> prompts;
  for (const Json &item : items) {
    Prompt &prompt = prompts.emplace_back();
    if (item.is_string()) {
      INGOT_TRY(charge.add(memoryBytes(item), "the prompts"));
      prompt.text = item.get<std::string>();
      if (model.imageEncoder && countMarkers(*prompt.text, *model.imageEncoder) > 0)
        return badParameter(
            name,
            fmt::format("has {}, which marks an image; only /v1/chat/completions takes images",
                        model.imageEncoder->marker));
      INGOT_ASSIGN(prompt.tokens, model.encodePrompt(*prompt.text, {}, name, charge));
    } else if (item.is_array()) {
      INGOT_ASSIGN(prompt.tokens, readTokenIds(&item, name, model.tokenizer, charge));
    } else {
      return badParameter(name,
                          "should be a string or an array of token ids, or an array of these");
    }
    if (prompt.tokens.empty())
      return badParameter(name, "has no tokens");
  }
  return prompts;
}

ApiResult<TextRequest> readCompletion(Fields request, const TextModel &model) {
  TextRequest asked = readCommonParameters(request, model);
  batching::Request &settings = asked.settings;
  if (!request.has("n_predict") && !request.has("max_tokens") &&
      !request.has("max_completion_tokens"))
    settings.maxTokens = defaultCompletionTokens;
  settings.topLogprobs = request.integer("logprobs", 0, maxTopLogprobs);
  request.onlyNeutral("add_special_tokens", {true});
  asked.echoes = request.flag("echo").value_or(false);
  settings.scoresPrompt = asked.echoes && settings.topLogprobs;
  if (auto best = request.integer("best_of", 1, maxChoices); best > std::int64_t(asked.choices))
    request.refuse("best_of", "is not supported above 'n'");
  bool fillsGap = !request.text("suffix").value_or("").empty();
  if (fillsGap && asked.echoes)
    request.refuse("echo", "cannot be combined with 'suffix'");

  ReplyFormat format;
  readResponseFormat(request, format);
  INGOT_ASSIGN(asked.prompts, fillsGap ? readGap(request, model, asked.charge)
                                       : readPrompts(request, "prompt", model, asked.charge));
  if (fillsGap)
    endAtMarkers(asked, model);
  INGOT_TRY(request.finish());
  INGOT_TRY(applyReplyFormat(format, model, "", asked, request.ignored()));
  return asked;
}

} // namespace ingot::server
