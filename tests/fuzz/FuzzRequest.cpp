// Fuzzes the bodies of requests for text, in each API. The parts of the input are a body, and a
// reply to hold against its grammar and to spell as its response.
#include "artifact/Vocabulary_generated.h"
#include "runtime/grammar/Matcher.h"
#include "runtime/server/wire/AnthropicRequest.h"
#include "runtime/server/wire/Errors.h"
#include "runtime/server/wire/Exchange.h"
#include "tests/fuzz/Target.h"

#include <nlohmann/json.hpp>

#include <sstream>

namespace ingot::fuzz {

using namespace server;

const bool takesText = true;

/// Has a token for each byte, and a few control tokens. `markup` decides the style of its tool
/// calls.
static TextModel makeModel(const std::string &markup) {
  schema::VocabularyT vocabulary;
  vocabulary.algorithm = schema::TokenAlgorithm::CharacterBpe;
  for (int byte = 0; byte <= UINT8_MAX; ++byte)
    vocabulary.tokens.push_back(fmt::format("<0x{:02X}>", byte));
  vocabulary.types.assign(vocabulary.tokens.size(), schema::TokenType::Byte);
  vocabulary.end_of_generation.push_back(vocabulary.tokens.size());
  for (const char *control : {"<|im_end|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>",
                              "<|repo_name|>", "<|file_sep|>"}) {
    vocabulary.tokens.emplace_back(control);
    vocabulary.types.push_back(schema::TokenType::Control);
  }

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Vocabulary::Pack(builder, &vocabulary));
  return TextModel::create(*flatbuffers::GetRoot<schema::Vocabulary>(builder.GetBufferPointer()),
                           "{{ tools | tojson }}{{ messages }}{# tool_calls #}<|im_end|>" + markup)
      .value();
}

/// Ends a template that refuses each conversation which has not been recast for it.
constexpr std::string_view pickyChecks = R"({# <tool_call> #}
{% macro demand(isMet) %}{{ '' if isMet else raise_exception('was not recast') }}{% endmacro %}
{% for message in messages %}
  {% set before = 'nothing' if loop.first else loop.previtem.role %}
  {% set followsCall = before == 'tool' or (before == 'assistant' and loop.previtem.tool_calls) %}
  {{ demand(message.role != 'system' or loop.first) }}
  {{ demand(message.role != 'user' or (before != 'user' and not followsCall)) }}
  {{ demand(message.role != 'assistant' or before not in ['nothing', 'system']) }}
  {{ demand(message.role != 'tool' or (followsCall and message.tool_call_id | length == 9)) }}
  {% for call in message.tool_calls or [] %}
    {{ demand(loop.first and call.id | length == 9 and call.function.arguments is mapping) }}
  {% endfor %}
{% endfor %})";

static void follow(const std::shared_ptr<const grammar::Grammar> &grammar, std::string_view reply) {
  grammar::Matcher matcher(grammar);
  for (char byte : reply)
    if (matcher.allows({&byte, 1}))
      matcher.advance({&byte, 1});
  bool canGoOn = matcher.isComplete();
  for (int next = 0; next <= UINT8_MAX && !canGoOn; ++next)
    canGoOn = matcher.allows(std::string(1, char(next)));
  require(canGoOn || matcher.isExhausted(), "a grammar leads into no dead end");
}

/// The reply as reasoning, as text, and as the arguments of a call, which come in two pieces.
static std::vector<Delta> piecesOf(const std::string &reply) {
  using Kind = syntax::Event::Kind;
  std::vector<Delta> pieces(2);
  addText(pieces[0].events, Kind::Reasoning, reply);
  addText(pieces[0].events, Kind::Content, reply);
  pieces[0].events.push_back({Kind::CallStart, "weather", "call"});
  addText(pieces[0].events, Kind::Arguments, reply.substr(0, reply.size() / 2));
  addText(pieces[1].events, Kind::Arguments, reply.substr(reply.size() / 2));
  pieces[1].finishReason = "length";
  if (reply.starts_with('{') && parseJson(reply)) {
    pieces[1].events.push_back({Kind::CallEnd});
    pieces[1].finishReason = "tool_calls";
  }
  return pieces;
}

static void requireEvents(const std::function<void(EventStream &)> &send) {
  std::string text;
  EventStream stream([&](std::string_view piece) { text += piece; });
  send(stream);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    require(line.empty() || line.starts_with("event: ") || line == "data: [DONE]" ||
                (line.starts_with("data: ") && Json::accept(line.substr(line.find(' ')))),
            "each event's data is JSON");
}

static void respond(Exchange &exchange, bool streams, std::vector<Delta> pieces) {
  if (streams)
    return requireEvents([&](EventStream &stream) {
      exchange.begin(stream);
      for (const Delta &piece : pieces) {
        exchange.keepAlive(stream);
        require(exchange.add(stream, 0, piece, {}).has_value(), "a short reply has room");
      }
      exchange.end(stream, {});
    });
  append(pieces[0].events, std::move(pieces[1].events));
  pieces[0].finishReason = pieces[1].finishReason;
  std::string text;
  JsonWriter out([&](std::string_view piece) { text += piece; });
  exchange.writeWhole(out, std::span(pieces).first(1), {});
  require(Json::accept(text + out.takeRest()), "a response is JSON");
}

/// Each API is known by a member that the others lack.
static ExchangeMaker *apiOf(const Fields &request) {
  if (request.has("input_prefix"))
    return makeInfillExchange;
  if (request.has("input"))
    return makeResponsesExchange;
  if (request.has("system"))
    return makeAnthropicExchange;
  return request.has("prompt") ? makeCompletionExchange : makeChatExchange;
}

static ApiStatus answer(MemoryBudget &budget, std::string_view input) {
  static const TextModel hermes = makeModel("{# <tool_call> <think> enable_thinking #}");
  static const TextModel llama = makeModel(R"({# ipython "parameters": reasoning_effort #})");
  static const TextModel picky = makeModel(std::string(pickyChecks));
  static const std::string name = "model";
  IgnoredNames ignored;
  INGOT_ASSIGN(Fields request, Fields::parse(takePart(input), Charge(budget), ignored));
  const TextModel &model = request.has("user") ? picky : request.has("model") ? llama : hermes;
  if (apiOf(request) == makeAnthropicExchange && !request.has("max_tokens"))
    return countAnthropicTokens(request, model).map([](size_t) {});

  std::unique_ptr<Exchange> exchange = apiOf(request)(model, name);
  ApiResult<TextRequest> asked = exchange->read(request);
  if (!asked) {
    ApiError error = exchange->reword(asked.error());
    requireEvents([&](EventStream &stream) { exchange->fail(stream, error); });
    return tl::unexpected(std::move(error));
  }
  if (asked->grammar)
    follow(asked->grammar, input);
  respond(*exchange, asked->streams, piecesOf(std::string(input)));
  return {};
}

static Status tryWithin(MemoryBudget &budget, std::string_view input) {
  ApiStatus status = answer(budget, input);
  if (status)
    return {};
  // An error about a parameter may quote any text of the client's.
  const ApiError &error = status.error();
  require(!error.parameter.empty() || error.message.starts_with("the body is not valid JSON") ||
              error.message.find("was not recast") == error.message.npos,
          "messages are recast so that the template takes them");
  for (Dialect dialect : {Dialect::OpenAi, Dialect::Anthropic, Dialect::LlamaServer})
    require(parseJson(toText(spellError(status.error(), dialect))).has_value(),
            "an error is sent as valid JSON");
  return fail("{}", status.error().message);
}

Status tryInput(std::string_view input) {
  MemoryBudget budget(size_t{512} << 20);
  Status status = tryWithin(budget, input);
  require(budget.heldBytes() == 0, "a request gives back all its memory");
  return status;
}

} // namespace ingot::fuzz
