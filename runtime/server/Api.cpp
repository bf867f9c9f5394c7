// The server's endpoints.
#include "runtime/server/Api.h"

#include "runtime/server/JsonWriter.h"
#include "runtime/server/Limits.h"
#include "runtime/server/wire/AnthropicRequest.h"
#include "runtime/server/wire/Errors.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

namespace ingot::server {
namespace {

constexpr std::pair<std::string_view, std::string_view> pageFiles[] = {
#include "runtime/server/PageFiles.inc"
};

struct Call {
  const Api &api;
  const HttpRequest &request;
  Responder &responder;
  size_t mostBodyBytes;
  /// For what the response is made from.
  Charge &charge;
  IgnoredNames &ignored;
  RequestRecord &record;

  ApiResult<Fields> readFields() const {
    Charge bodyCharge = charge.another();
    INGOT_ASSIGN(std::string body, responder.readBody(mostBodyBytes, bodyCharge));
    return Fields::parse(body, charge, ignored);
  }

  ApiStatus answerText(std::string_view name, std::string_view text) const {
    sendJson(responder, [&](JsonWriter &out) {
      out.openObject(Json::object());
      out.key(name).text(text);
      out.close();
    });
    return {};
  }

  ApiStatus answer(const Json &body) const {
    responder.send({}, toText(body));
    return {};
  }
};

ApiStatus sendPageFile(const Call &call, std::string_view name, std::string_view type) {
  // Should markup in a reply ever reach the page as markup, it could still not run or load.
  constexpr std::string_view policy =
      "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
      "form-action 'none'; frame-ancestors 'none'; base-uri 'none'; "
      "require-trusted-types-for 'script'";
  for (auto [file, text] : pageFiles)
    if (file == name)
      call.responder.send({.contentType = type, .headers = {{"Content-Security-Policy", policy}}},
                          text);
  return {};
}

ApiStatus page(const Call &call) {
  return sendPageFile(call, "chat.html", "text/html; charset=utf-8");
}
ApiStatus script(const Call &call) {
  std::string_view path = call.request.path;
  return sendPageFile(call, path.substr(path.rfind('/') + 1), "text/javascript; charset=utf-8");
}
ApiStatus style(const Call &call) {
  return sendPageFile(call, "chat.css", "text/css; charset=utf-8");
}

ApiStatus health(const Call &call) {
  const Api &api = call.api;
  if (auto fault = api.relay ? api.relay->service.fault() : api.encoder->fault())
    return failWith(HttpStatus::Unavailable, fault->message, {}, "device_fault");
  return call.answer({{"status", "ok"}});
}

ApiStatus metrics(const Call &call) {
  std::string text = call.api.statistics.describe() + describe(call.api.budget);
  if (call.api.relay)
    text += describe(call.api.relay->service.metrics());
  call.responder.send({.contentType = "text/plain; version=0.0.4; charset=utf-8"}, text);
  return {};
}

Json describeModel(const Call &call) {
  const Api &api = call.api;
  Json model = {
      {"id", api.modelName}, {"object", "model"}, {"created", api.started}, {"owned_by", "ingot"}};
  if (api.isSimulated)
    model["simulated"] = true;
  model["input_modalities"] = Json::array({"text"});
  if (api.model.imageEncoder)
    model["input_modalities"].push_back("image");
  if (api.relay)
    model["max_model_len"] = api.relay->service.longestSequence();
  if (call.request.isFromAnthropicClient)
    model.update({{"type", "model"},
                  {"display_name", api.modelName},
                  {"created_at", fmt::format("{:%FT%TZ}", fmt::gmtime(api.started))},
                  {"lifecycle", "active"},
                  {"max_input_tokens", model.value("max_model_len", Json())}});
  return model;
}

ApiStatus models(const Call &call) {
  Json list = {{"object", "list"}, {"data", Json::array({describeModel(call)})}};
  if (const std::string &name = call.api.modelName; call.request.isFromAnthropicClient)
    list.update({{"has_more", false}, {"first_id", name}, {"last_id", name}});
  return call.answer(list);
}

/// Any name stands for the one model, as in a request's `model`.
ApiStatus oneModel(const Call &call) { return call.answer(describeModel(call)); }

template <ExchangeMaker *MakeExchange>
ApiStatus generate(const Call &call) {
  if (!call.api.relay)
    return fail("this model is an encoder, which generates no text; use /v1/embeddings");
  INGOT_ASSIGN(Fields fields, call.readFields());
  std::unique_ptr<Exchange> exchange = MakeExchange(call.api.model, call.api.modelName);
  ApiResult<TextRequest> asked = exchange->read(std::move(fields));
  if (asked && asked->settings.cacheScope)
    asked->settings.cacheScope = call.api.access.cacheScopeOf(call.request, *asked);
  return call.api.relay->answer(asked, *exchange, call.responder, call.record);
}

ApiStatus countTokens(const Call &call) {
  INGOT_ASSIGN(Fields fields, call.readFields());
  INGOT_ASSIGN(size_t tokens, countAnthropicTokens(std::move(fields), call.api.model));
  return call.answer({{"input_tokens", tokens}});
}

/// The floats' little-endian bytes.
std::string toBase64(std::span<const float> values) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::span<const std::byte> bytes = std::as_bytes(values);
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += 3) {
    size_t count = std::min<size_t>(3, bytes.size() - start);
    uint32_t group = 0;
    for (size_t index = 0; index < count; ++index)
      group |= static_cast<uint32_t>(bytes[start + index]) << (16 - 8 * index);
    for (size_t index = 0; index < 4; ++index)
      text += index <= count ? digits[(group >> (18 - 6 * index)) % 64] : '=';
  }
  return text;
}

struct EmbeddingRequest {
  std::vector<Prompt> inputs;
  std::optional<int64_t> dimensions;
  bool isBase64 = false;
};

/// The body's JSON is then gone while the request waits for the device.
ApiResult<EmbeddingRequest> readEmbeddingRequest(const Call &call) {
  INGOT_ASSIGN(Fields fields, call.readFields());
  EmbeddingRequest request;
  request.isBase64 = fields.choice("encoding_format", {"float", "base64"}) == "base64";
  request.dimensions = fields.integer("dimensions", 1, INT32_MAX);
  fields.text("model");
  fields.pass({"user"});
  INGOT_ASSIGN(request.inputs, readPrompts(fields, "input", call.api.model, call.charge));
  INGOT_TRY(fields.finish());
  return request;
}

ApiStatus embeddings(const Call &call) {
  const Api &api = call.api;
  if (!api.encoder)
    return fail("this model is a decoder; /v1/embeddings needs an encoder, such as BERT");
  INGOT_ASSIGN(EmbeddingRequest request, readEmbeddingRequest(call));
  auto isAbandoned = [&] { return call.responder.isClientGone(); };
  INGOT_ASSIGN(auto vectors,
               api.encoder->embed(request.inputs, request.dimensions, call.charge, isAbandoned));

  int64_t tokens = 0;
  for (const Prompt &input : request.inputs)
    tokens += std::ssize(input.tokens);
  api.statistics.recordEmbedding(tokens);
  sendJson(call.responder, [&](JsonWriter &out) {
    out.openObject({{"object", "list"},
                    {"model", api.modelName},
                    {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}});
    out.key("data").openArray();
    for (size_t index = 0; index < vectors.size(); ++index)
      out.value({{"object", "embedding"},
                 {"index", index},
                 {"embedding",
                  request.isBase64 ? Json(toBase64(vectors[index])) : Json(vectors[index])}});
    out.close();
    out.close();
  });
  return {};
}

ApiStatus tokenize(const Call &call) {
  INGOT_ASSIGN(Fields fields, call.readFields());
  INGOT_TRY(call.charge.add(fields.charge().size(), "the text"));
  std::string content = fields.requiredText("content");
  EncodeOptions options{.addBos = fields.flag("add_special").value_or(false),
                        .parseSpecial = fields.flag("parse_special").value_or(true)};
  if (fields.flag("with_pieces").value_or(false))
    fields.refuse("with_pieces", "is not supported");
  fields.text("model");
  INGOT_TRY(fields.finish());
  INGOT_ASSIGN(auto tokens, call.api.model.encode(content, options, call.charge));
  sendJson(call.responder, [&](JsonWriter &out) {
    out.openObject(Json::object());
    out.key("tokens").openArray();
    for (uint32_t token : tokens)
      out.value(token);
    out.close();
    out.close();
  });
  return {};
}

ApiStatus detokenize(const Call &call) {
  const Tokenizer &tokenizer = call.api.model.tokenizer;
  INGOT_ASSIGN(Fields fields, call.readFields());
  INGOT_ASSIGN(auto tokens, readTokenIds(fields.any("tokens"), "tokens", tokenizer, call.charge));
  fields.text("model");
  INGOT_TRY(fields.finish());
  size_t bytes = 0;
  for (uint32_t token : tokens)
    bytes += tokenizer.piece(token).size();
  // The text is copied as it grows.
  INGOT_TRY(call.charge.add(2 * bytes, "the text"));
  return call.answerText("content", tokenizer.decode(tokens));
}

ApiStatus applyTemplate(const Call &call) {
  INGOT_ASSIGN(Fields fields, call.readFields());
  INGOT_ASSIGN(std::string prompt, renderChat(std::move(fields), call.api.model, call.charge));
  return call.answerText("prompt", prompt);
}

struct Route {
  std::string_view method;
  /// A `*` at the end stands for any text.
  std::string_view path;
  ApiStatus (*run)(const Call &);
  bool needsKey = true;
  size_t mostBodyBytes = maxTextBodyBytes;
  Dialect dialect = Dialect::OpenAi;
};

constexpr Route routes[] = {
    {.method = "GET", .path = "/", .run = page, .needsKey = false},
    {.method = "GET", .path = "/chat.js", .run = script, .needsKey = false},
    {.method = "GET", .path = "/markdown.js", .run = script, .needsKey = false},
    {.method = "GET", .path = "/marked.min.js", .run = script, .needsKey = false},
    {.method = "GET", .path = "/chat.css", .run = style, .needsKey = false},
    {.method = "GET", .path = "/health", .run = health, .needsKey = false},
    {"GET", "/metrics", metrics},
    {"GET", "/models", models},
    {"GET", "/models/*", oneModel},
    {.method = "POST",
     .path = "/chat/completions",
     .run = generate<makeChatExchange>,
     .mostBodyBytes = maxBodyBytes},
    {"POST", "/completions", generate<makeCompletionExchange>},
    {.method = "POST",
     .path = "/responses",
     .run = generate<makeResponsesExchange>,
     .mostBodyBytes = maxBodyBytes},
    {.method = "POST",
     .path = "/messages",
     .run = generate<makeAnthropicExchange>,
     .mostBodyBytes = maxBodyBytes,
     .dialect = Dialect::Anthropic},
    {.method = "POST",
     .path = "/messages/count_tokens",
     .run = countTokens,
     .mostBodyBytes = maxBodyBytes,
     .dialect = Dialect::Anthropic},
    {.method = "POST",
     .path = "/infill",
     .run = generate<makeInfillExchange>,
     .dialect = Dialect::LlamaServer},
    {"POST", "/embeddings", embeddings},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {.method = "POST",
     .path = "/apply-template",
     .run = applyTemplate,
     .mostBodyBytes = maxBodyBytes},
};

/// Clients differ in whether their base URL ends in /v1.
const Route *findRoute(std::string_view path) {
  path.remove_prefix(path.starts_with("/v1/") ? std::size("/v1") - 1 : 0);
  for (const Route &route : routes) {
    std::string_view stem = route.path.substr(0, route.path.find('*'));
    if (stem == route.path ? path == stem : path.starts_with(stem))
      return &route;
  }
  return nullptr;
}

Dialect dialectOf(const HttpRequest &request) {
  const Route *route = findRoute(request.path);
  if (route && route->method == "POST")
    return route->dialect;
  return request.isFromAnthropicClient ? Dialect::Anthropic : Dialect::OpenAi;
}

/// Tells a browser that its page may send the route's requests.
void answerPreflight(const Route &route, const HttpRequest &request, Responder &responder) {
  responder.send({.contentType = "text/plain",
                  .headers = {{"Access-Control-Allow-Methods", route.method},
                              {"Access-Control-Allow-Headers", request.wantedHeaders},
                              {"Access-Control-Allow-Private-Network", "true"},
                              {"Access-Control-Max-Age", "600"}}},
                 "");
}

/// Nothing of the body is read before a route runs.
ApiStatus dispatch(const Api &api, const HttpRequest &request, Responder &responder,
                   IgnoredNames &ignored, RequestRecord &record) {
  responder.addHeader("Vary", "Origin");
  if (api.access.listsOriginOf(request)) {
    responder.addHeader("Access-Control-Allow-Origin", *request.origin);
    responder.addHeader("Access-Control-Expose-Headers", "Retry-After, X-Ingot-Ignored");
  }
  INGOT_TRY(api.access.checkSite(request));
  const Route *route = findRoute(request.path);
  if (!route)
    return failWith(HttpStatus::NotFound, fmt::format("there is no endpoint {}", request.path));
  // A preflight never bears a key.
  if (request.isPreflight) {
    answerPreflight(*route, request, responder);
    return {};
  }
  if (route->needsKey)
    INGOT_TRY(api.access.checkKey(request));
  if (route->method != request.method)
    return failWith(HttpStatus::MethodNotAllowed, fmt::format("{} takes {}, not {}", request.path,
                                                              route->method, request.method));
  Charge charge(api.budget);
  return route->run({api, request, responder, route->mostBodyBytes, charge, ignored, record});
}

void sendError(const ApiError &error, const HttpRequest *request, Responder &responder) {
  HttpHead head{.status = error.status};
  if (head.status == HttpStatus::Unauthorized)
    head.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (request && head.status == HttpStatus::MethodNotAllowed)
    head.headers.emplace_back("Allow", findRoute(request->path)->method);
  // OpenAI's and Anthropic's clients repeat a request after any other 429.
  if (error.code == neverFits)
    head.headers.emplace_back("X-Should-Retry", "false");
  else if (head.status == HttpStatus::TooManyRequests)
    head.headers.emplace_back("Retry-After", "1");
  responder.send(head, toText(spellError(error, request ? dialectOf(*request) : Dialect::OpenAi)));
}

} // namespace

void Api::handle(const ApiResult<HttpRequest> &given, Responder &responder) const {
  const HttpRequest *request = given ? &*given : nullptr;
  RequestRecord record;
  IgnoredNames ignored(isStrict);
  responder.beforeHead([&](HttpStatus status) {
    record.status = status;
    if (!ignored.names().empty())
      responder.addHeader("X-Ingot-Ignored", fmt::format("{}", fmt::join(ignored.names(), ", ")));
    log.addIgnored(ignored.names());
  });
  ApiStatus status = request ? dispatch(*this, *request, responder, ignored, record)
                             : tl::unexpected(given.error());
  if (!status && !responder.isCutShort()) {
    record.error = status.error();
    statistics.recordError(status.error().status);
    sendError(status.error(), request, responder);
  }
  log.add(request, record);
}

} // namespace ingot::server
