// Answers in the shapes of Anthropic's Messages API.
#include "runtime/server/wire/AnthropicRequest.h"
#include "runtime/server/wire/Errors.h"
#include "runtime/server/wire/Exchange.h"

#include <nlohmann/json.hpp>

namespace ingot::server {
namespace {

class AnthropicExchange final : public Exchange {
public:
  using Exchange::Exchange;

  ApiResult<TextRequest> read(Fields request) override {
    if (!request.has("max_tokens"))
      return badParameter("max_tokens", "is required");
    charge = request.charge().another();
    INGOT_ASSIGN(Fields chat, translateAnthropic(std::move(request), model, origins, charge));
    INGOT_ASSIGN(TextRequest asked, readChat(std::move(chat), model));
    promptTokens = std::ssize(asked.prompts.front().tokens);
    maxTokens = asked.settings.maxTokens;
    return asked;
  }

  void writeWhole(JsonWriter &out, std::span<Delta> choices, const Usage &usage) override {
    const Delta &reply = choices.front();
    Json members = describeMessage(usage);
    members.update(describeEnd(reply, usage));
    members["timings"] = spellTimings(usage);
    out.openObject(members);
    out.key("content").openArray();
    const syntax::Event *call = nullptr;
    std::string_view arguments;
    for (const syntax::Event &event : reply.events) {
      if (event.kind == Kind::CallStart) {
        call = &event;
        arguments = {};
      } else if (event.kind == Kind::Arguments) {
        arguments = event.text;
      } else if (event.kind == Kind::CallEnd) {
        // A call that was cut off has no object for its input, so it is left out.
        out.openObject(describeCall(*call));
        out.key("input").spelled(Json::accept(arguments) ? arguments : "{}");
        out.close();
      } else {
        out.openObject({{"type", shapeOf(event.kind).block}});
        out.key(shapeOf(event.kind).member).text(event.text);
        if (event.kind == Kind::Reasoning)
          out.key("signature").text(signature);
        out.close();
      }
    }
    out.close();
    out.close();
  }

  void begin(EventStream &stream) override {
    // What comes from the cache is known only later, and the last event corrects this.
    Json message = describeMessage({.promptTokens = promptTokens});
    message["content"] = Json::array();
    stream.sendTyped("message_start", [&](JsonWriter &out) { out.key("message").value(message); });
  }

  ApiStatus add(EventStream &stream, size_t, const Delta &delta, const Usage &usage) override {
    for (const syntax::Event &event : delta.events) {
      if (event.kind != open)
        stopBlock(stream);
      if (event.kind == Kind::CallEnd)
        continue;
      if (!open)
        startBlock(stream, event);
      if (event.kind != Kind::CallStart)
        sendText(stream, event.text);
    }
    if (delta.finishReason.empty())
      return {};
    stopBlock(stream);
    stream.sendTyped("message_delta", [&](JsonWriter &out) {
      out.key("delta").value(describeEnd(delta, usage));
      out.key("usage").value(describeUsage(usage));
      out.key("timings").value(spellTimings(usage));
    });
    return {};
  }

  void keepAlive(EventStream &stream) override {
    stream.sendTyped("ping", [](JsonWriter &) {});
    // Anthropic's libraries do not pass a ping on to their callers.
    if (open)
      sendText(stream, "");
  }

  void end(EventStream &stream, const Usage &) override {
    stream.sendTyped("message_stop", [](JsonWriter &) {});
  }

  void fail(EventStream &stream, const ApiError &error) override {
    stream.send("error",
                [&](JsonWriter &out) { out.value(spellError(error, Dialect::Anthropic)); });
  }

private:
  using Kind = syntax::Event::Kind;

  struct Shape {
    std::string_view block;
    std::string_view delta;
    std::string_view member;
  };

  /// Nothing checks it, but clients drop reasoning that has none.
  static constexpr std::string_view signature = "aW5nb3Q=";

  static Shape shapeOf(Kind kind) {
    if (kind == Kind::Reasoning)
      return {"thinking", "thinking_delta", "thinking"};
    if (kind == Kind::Content)
      return {"text", "text_delta", "text"};
    return {"tool_use", "input_json_delta", "partial_json"};
  }

  static Json describeCall(const syntax::Event &start) {
    return {{"type", "tool_use"}, {"id", start.id}, {"name", start.text}};
  }

  /// Here the input does not include what came from the cache.
  static Json describeUsage(const Usage &usage) {
    Json spelled = {{"input_tokens", usage.promptTokens - usage.cachedTokens},
                    {"cache_creation_input_tokens", 0},
                    {"cache_read_input_tokens", usage.cachedTokens},
                    {"output_tokens", usage.completionTokens}};
    spelled["output_tokens_details"]["thinking_tokens"] = usage.reasoningTokens;
    return spelled;
  }

  Json describeMessage(const Usage &usage) const {
    return {{"id", newId("msg_")},          {"type", "message"},      {"role", "assistant"},
            {"model", modelName},           {"stop_reason", nullptr}, {"stop_sequence", nullptr},
            {"usage", describeUsage(usage)}};
  }

  Json describeEnd(const Delta &last, const Usage &usage) const {
    Json ending = {{"stop_reason", "end_turn"}, {"stop_sequence", nullptr}};
    if (last.finishReason == "tool_calls")
      ending["stop_reason"] = "tool_use";
    else if (last.finishReason == "length")
      ending["stop_reason"] =
          usage.completionTokens == maxTokens ? "max_tokens" : "model_context_window_exceeded";
    else if (!last.stop.empty())
      ending = {{"stop_reason", "stop_sequence"}, {"stop_sequence", last.stop}};
    return ending;
  }

  void startBlock(EventStream &stream, const syntax::Event &event) {
    Shape shape = shapeOf(event.kind);
    Json block = {{"type", shape.block}, {shape.member, ""}};
    if (event.kind == Kind::Reasoning)
      block["signature"] = "";
    if (event.kind == Kind::CallStart) {
      block = describeCall(event);
      block["input"] = Json::object();
    }
    open = event.kind == Kind::CallStart ? Kind::Arguments : event.kind;
    stream.sendTyped("content_block_start", [&](JsonWriter &out) {
      out.key("index").value(index);
      out.key("content_block").value(block);
    });
  }

  void sendDelta(EventStream &stream, std::string_view type, std::string_view member,
                 std::string_view text) const {
    stream.sendTyped("content_block_delta", [&](JsonWriter &out) {
      out.key("index").value(index);
      out.key("delta").openObject({{"type", type}});
      out.key(member).text(text);
      out.close();
    });
  }

  void sendText(EventStream &stream, std::string_view text) const {
    sendDelta(stream, shapeOf(*open).delta, shapeOf(*open).member, text);
  }

  void stopBlock(EventStream &stream) {
    if (!open)
      return;
    if (open == Kind::Reasoning)
      sendDelta(stream, "signature_delta", "signature", signature);
    stream.sendTyped("content_block_stop", [&](JsonWriter &out) { out.key("index").value(index); });
    open.reset();
    ++index;
  }

  /// For the origins.
  Charge charge;
  int64_t promptTokens = 0;
  std::optional<int64_t> maxTokens;
  /// What the block at `index` takes, if it has been started.
  std::optional<Kind> open;
  size_t index = 0;
};

} // namespace

std::unique_ptr<Exchange> makeAnthropicExchange(const TextModel &model,
                                                const std::string &modelName) {
  return std::make_unique<AnthropicExchange>(model, modelName);
}

} // namespace ingot::server
