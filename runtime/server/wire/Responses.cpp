// Answers in the shapes of OpenAI's Responses API.
#include "runtime/server/wire/CustomInput.h"
#include "runtime/server/wire/Errors.h"
#include "runtime/server/wire/Exchange.h"
#include "runtime/server/wire/ResponsesRequest.h"

#include <nlohmann/json.hpp>

#include <ctime>

namespace ingot::server {
namespace {

/// How one kind of output item is spelled.
struct ItemShape {
  std::string_view type;
  std::string_view idPrefix;
  /// What `.delta` and `.done` follow in the names of its events.
  std::string_view events;
  /// The member that has its text.
  std::string_view member;
  /// The type of the part that has that member. A call has none.
  std::string_view part;
};

constexpr ItemShape reasoningItem = {"reasoning", "rs_", "response.reasoning_text", "text",
                                     "reasoning_text"};
constexpr ItemShape messageItem = {"message", "msg_", "response.output_text", "text",
                                   "output_text"};
constexpr ItemShape functionItem = {"function_call", "fc_", "response.function_call_arguments",
                                    "arguments"};
constexpr ItemShape customItem = {"custom_tool_call", "ctc_", "response.custom_tool_call_input",
                                  "input"};

struct OutputItem {
  const ItemShape *shape;
  std::string id;
  std::string_view status = "in_progress";
  std::string text;
  std::string callId;
  ResponsesContext::Tool tool;
};

void writeItemPart(JsonWriter &out, const OutputItem &item) {
  out.openObject({{"type", item.shape->part}});
  out.key("text").text(item.text);
  if (item.shape == &messageItem)
    for (const char *name : {"annotations", "logprobs"})
      out.key(name).value(Json::array());
  out.close();
}

void writeItem(JsonWriter &out, const OutputItem &item) {
  out.openObject({{"type", item.shape->type}, {"id", item.id}, {"status", item.status}});
  if (item.shape->part.empty()) {
    out.key("call_id").text(item.callId);
    out.key("name").text(item.tool.name);
    if (!item.tool.group.empty())
      out.key("namespace").text(item.tool.group);
    out.key(item.shape->member).text(item.text);
  } else {
    if (item.shape == &messageItem)
      out.key("role").text("assistant");
    else
      out.key("summary").value(Json::array());
    out.key("content").openArray();
    // An item that has just been added gets its part from the next event.
    if (item.status != "in_progress" || !item.text.empty())
      writeItemPart(out, item);
    out.close();
  }
  out.close();
}

/// A whole response is gathered as a stream's is, with no stream to send the events to.
class ResponsesExchange final : public Exchange {
public:
  using Exchange::Exchange;

  ApiResult<TextRequest> read(Fields request) override {
    charge = request.charge().another();
    INGOT_ASSIGN(Fields chat,
                 translateResponses(std::move(request), model, context, origins, charge));
    return readChat(std::move(chat), model);
  }

  void writeWhole(JsonWriter &out, std::span<Delta> choices, const Usage &usage) override {
    for (syntax::Event &event : choices.front().events)
      take(nullptr, std::move(event));
    finishOutput(nullptr, choices.front());
    writeResponse(out, describeEnd(usage));
  }

  void begin(EventStream &stream) override {
    sendResponse(stream, "response.created", inProgress());
    sendResponse(stream, "response.in_progress", inProgress());
  }

  ApiStatus add(EventStream &stream, size_t, const Delta &delta, const Usage &) override {
    for (const syntax::Event &event : delta.events) {
      // The last event repeats all of the output. A text is copied as it grows.
      size_t itemsBefore = items.size();
      take(&stream, event);
      INGOT_TRY(charge.addToReply(2 * event.text.size() +
                                  2 * sizeof(OutputItem) * (items.size() - itemsBefore)));
    }
    if (!delta.finishReason.empty())
      finishOutput(&stream, delta);
    return {};
  }

  void keepAlive(EventStream &stream) override {
    if (isOpen())
      sendText(&stream, ".delta", "delta", "");
    else
      sendResponse(stream, "response.in_progress", inProgress());
  }

  void end(EventStream &stream, const Usage &usage) override {
    sendResponse(stream, isCutOff ? "response.incomplete" : "response.completed",
                 describeEnd(usage));
  }

  void fail(EventStream &stream, const ApiError &error) override {
    Json spelled = spellError(error, Dialect::OpenAi)["error"];
    if (!error.overflow)
      spelled["code"] = error.status == HttpStatus::TooManyRequests ? "rate_limit_exceeded"
                        : error.status == HttpStatus::BadRequest    ? "invalid_prompt"
                                                                    : "server_error";
    // The specification has these members in the event itself; OpenAI's clients look in `error`.
    send(stream, "error", [&](JsonWriter &out) {
      for (const char *name : {"code", "message", "param"})
        out.key(name).value(spelled[name]);
      out.key("error").value(spelled);
    });
    if (isOpen())
      items.back().status = "incomplete";
    sendResponse(stream, "response.failed", {{"status", "failed"}, {"error", spelled}});
  }

  /// Codex compacts its conversation only after such a stream, and not after a status of 400.
  bool refusesInStream(const ApiError &error) const override {
    return context.streams && error.overflow;
  }

private:
  using Kind = syntax::Event::Kind;
  using Write = std::function<void(JsonWriter &)>;

  static Json inProgress() { return {{"status", "in_progress"}}; }

  Json describeEnd(const Usage &usage) const {
    Json members = {{"status", isCutOff ? "incomplete" : "completed"}};
    if (isCutOff)
      members["incomplete_details"]["reason"] = "max_output_tokens";
    else
      members["completed_at"] = std::time(nullptr);
    members["usage"] = {{"input_tokens", usage.promptTokens},
                        {"input_tokens_details",
                         {{"cached_tokens", usage.cachedTokens}, {"cache_write_tokens", 0}}},
                        {"output_tokens", usage.completionTokens},
                        {"output_tokens_details", {{"reasoning_tokens", usage.reasoningTokens}}},
                        {"total_tokens", usage.promptTokens + usage.completionTokens}};
    members["timings"] = spellTimings(usage);
    return members;
  }

  void writeResponse(JsonWriter &out, const Json &state) const {
    Json members = {{"id", id},
                    {"object", "response"},
                    {"created_at", created},
                    {"model", modelName},
                    {"store", false},
                    {"error", nullptr},
                    {"usage", nullptr},
                    {"incomplete_details", nullptr}};
    members.update(state);
    out.openObject(members);
    for (const auto &[name, value] : context.repeated)
      out.key(name).spelled(value);
    out.key("output").openArray();
    for (const OutputItem &item : items)
      writeItem(out, item);
    out.close();
    out.close();
  }

  void send(EventStream &stream, std::string_view type, const Write &write) {
    stream.sendTyped(type, [&](JsonWriter &out) {
      out.key("sequence_number").value(eventsSent++);
      write(out);
    });
  }

  void sendResponse(EventStream &stream, std::string_view type, const Json &state) {
    send(stream, type, [&](JsonWriter &out) { writeResponse(out.key("response"), state); });
  }

  // The next four are about the last item.
  void sendItem(EventStream *stream, std::string_view type) {
    if (stream)
      send(*stream, type, [&](JsonWriter &out) {
        out.key("output_index").value(items.size() - 1);
        writeItem(out.key("item"), items.back());
      });
  }

  void sendWithin(EventStream *stream, std::string_view type, const Write &write) {
    if (stream)
      send(*stream, type, [&](JsonWriter &out) {
        out.key("item_id").text(items.back().id);
        out.key("output_index").value(items.size() - 1);
        if (!items.back().shape->part.empty())
          out.key("content_index").value(0);
        write(out);
      });
  }

  void sendPart(EventStream *stream, std::string_view type) {
    if (!items.back().shape->part.empty())
      sendWithin(stream, type,
                 [&](JsonWriter &out) { writeItemPart(out.key("part"), items.back()); });
  }

  void sendText(EventStream *stream, std::string_view stage, std::string_view member,
                std::string_view text) {
    const OutputItem &item = items.back();
    sendWithin(stream, fmt::format("{}{}", item.shape->events, stage), [&](JsonWriter &out) {
      out.key(member).text(text);
      if (item.shape == &messageItem)
        out.key("logprobs").value(Json::array());
      if (item.shape == &functionItem && stage == ".done")
        out.key("name").text(item.tool.name);
    });
  }

  bool isOpen() const { return !items.empty() && items.back().status == "in_progress"; }

  /// A call is complete only once its end has come.
  bool isInCall() const { return isOpen() && items.back().shape->part.empty(); }

  void openItem(EventStream *stream, OutputItem item) {
    closeItem(stream, /*isComplete=*/!isInCall());
    item.id = newId(item.shape->idPrefix);
    items.push_back(std::move(item));
    sendItem(stream, "response.output_item.added");
    sendPart(stream, "response.content_part.added");
  }

  void extendItem(EventStream *stream, std::string text) {
    if (text.empty())
      return;
    sendText(stream, ".delta", "delta", text);
    std::string &whole = items.back().text;
    if (whole.empty())
      whole = std::move(text);
    else
      whole += text;
  }

  void closeItem(EventStream *stream, bool isComplete) {
    if (!isOpen())
      return;
    OutputItem &item = items.back();
    if (item.shape == &customItem)
      extendItem(stream, std::exchange(customInput, {}).finish());
    item.status = isComplete ? "completed" : "incomplete";
    sendText(stream, ".done", item.shape->member, item.text);
    sendPart(stream, "response.content_part.done");
    sendItem(stream, "response.output_item.done");
  }

  void take(EventStream *stream, syntax::Event event) {
    if (event.kind == Kind::CallStart) {
      auto found = context.tools.find(event.text);
      auto tool = found == context.tools.end() ? ResponsesContext::Tool{event.text} : found->second;
      const ItemShape *shape = tool.isCustom ? &customItem : &functionItem;
      openItem(stream, {.shape = shape, .callId = std::move(event.id), .tool = std::move(tool)});
    } else if (event.kind == Kind::CallEnd) {
      closeItem(stream, /*isComplete=*/true);
    } else if (event.kind == Kind::Arguments) {
      bool isCustom = items.back().shape == &customItem;
      extendItem(stream, isCustom ? customInput.push(event.text) : std::move(event.text));
    } else {
      const ItemShape *shape = event.kind == Kind::Reasoning ? &reasoningItem : &messageItem;
      if (!isOpen() || items.back().shape != shape)
        openItem(stream, {.shape = shape});
      extendItem(stream, std::move(event.text));
    }
  }

  void finishOutput(EventStream *stream, const Delta &last) {
    isCutOff = last.finishReason == "length";
    if (items.empty())
      openItem(stream, {.shape = &messageItem});
    closeItem(stream, /*isComplete=*/!isCutOff && !isInCall());
  }

  /// For the context, the origins and a stream's items.
  Charge charge;
  ResponsesContext context;
  std::string id = newId("resp_");
  int64_t created = std::time(nullptr);
  std::vector<OutputItem> items;
  /// Of the last item, if that is a custom tool's call.
  CustomInput customInput;
  bool isCutOff = false;
  size_t eventsSent = 0;
};

} // namespace

std::unique_ptr<Exchange> makeResponsesExchange(const TextModel &model,
                                                const std::string &modelName) {
  return std::make_unique<ResponsesExchange>(model, modelName);
}

} // namespace ingot::server
