#include "runtime/server/Messages.h"

#include "runtime/server/Images.h"
#include "runtime/server/Limits.h"

namespace ingot::server {
namespace {

class MessageReader {
public:
  MessageReader(const TextModel &model, Charge &loan) : model(model), loan(loan) {}

  Message read(Fields &fields) {
    Message message{.role = readRole(fields)};
    if (message.role != Role::Assistant && message.role != Role::Tool && !fields.has("content"))
      fields.refuse("content", "is required");
    fields.onlyNeutral("audio");
    fields.onlyNeutral("function_call");
    fields.onlyNeutral("images", {Json::array()});
    message.name = fields.text("name");
    if (message.role == Role::Tool)
      message.callId = fields.text("tool_call_id");
    readContent(fields, message);
    if (message.role == Role::Assistant)
      readReply(fields, message);
    else
      fields.onlyNeutral("tool_calls", {Json::array()});
    // Clients copy these from a response, or mark with them what another provider should cache.
    fields.pass({"annotations", "parsed", "cache_control"});
    fields.ignoreRest();
    return message;
  }

  std::vector<Fields> images;

private:
  static Role readRole(Fields &fields) {
    fields.requiredText("role");
    auto role = fields.choice("role", {"system", "developer", "user", "assistant", "tool"});
    if (role == "system" || role == "developer")
      return Role::System;
    if (role == "assistant")
      return Role::Assistant;
    return role == "tool" ? Role::Tool : Role::User;
  }

  static void addLine(std::string &text, std::string_view line) {
    text.append(text.empty() ? "" : "\n").append(line);
  }

  /// Most templates take only a string, so texts are joined by line ends.
  void readContent(Fields &fields, Message &message) {
    if (fields.hasText("content")) {
      message.texts.back() = fields.requiredText("content");
      return;
    }
    if (const Json *content = fields.any("content"); content && !content->is_array())
      fields.refuse("content", "should be a string or an array of parts");
    for (Fields &part : fields.objects("content")) {
      part.requiredText("type");
      std::optional<std::string> type = message.role == Role::Assistant
                                            ? part.choice("type", {"text", "refusal", "thinking"})
                                            : part.choice("type", {"text", "image_url"});
      if (type == "image_url") {
        if (message.role == Role::System)
          part.refuse("type", "is 'image_url', which only a user's or a tool's message may have");
        images.push_back(readImagePart(part, model));
        message.texts.emplace_back();
      } else if (type) {
        // A part's text is in the member that its type names.
        addLine(type == "thinking" ? message.reasoning : message.texts.back(),
                part.requiredText(*type));
      }
      part.pass({"annotations", "cache_control", "signature"});
      part.ignoreRest();
    }
  }

  void readReply(Fields &fields, Message &message) {
    if (std::string refusal = fields.text("refusal").value_or(""); !refusal.empty())
      addLine(message.texts.back(), refusal);
    // llama-server's name and vLLM's. Some clients send the same text under both.
    for (const char *name : {"reasoning_content", "reasoning"})
      if (std::string text = fields.text(name).value_or("");
          !text.empty() && text != message.reasoning)
        addLine(message.reasoning, text);
    for (Fields &call : fields.objects("tool_calls"))
      if (call.status())
        message.calls.push_back(readCall(call));
    if (!message.calls.empty() && !model.chatTemplate->mentions("tool_calls"))
      fields.refuse("tool_calls", "has no place in the chat template; see --chat-template");
  }

  static size_t countValues(const Json &value) {
    size_t count = 1;
    if (value.is_structured())
      for (const Json &item : value)
        count += countValues(item);
    return count;
  }

  /// Templates want an object, and the API has a string.
  Json readArguments(Fields &function) {
    if (!function.hasText("arguments"))
      return function.object("arguments").json();
    std::string text = function.requiredText("arguments");
    if (text.empty() || !function.status())
      return Json::object();
    if (ApiStatus room = loan.add(parsingBytes(text), "the calls' arguments"); !room) {
      function.refuse(room.error());
      return Json::object();
    }
    Json arguments = parseJson(text).value_or(text);
    argumentValues += countValues(arguments);
    if (argumentValues > maxJsonValues)
      function.refuse(
          "arguments",
          fmt::format("brings the calls' JSON to more values than the limit of {}", maxJsonValues));
    return arguments.is_object() ? std::move(arguments) : Json(std::move(text));
  }

  EarlierCall readCall(Fields &fields) {
    fields.choice("type", {"function"});
    Fields function = fields.object("function");
    EarlierCall call{.id = fields.text("id").value_or(""),
                     .name = function.requiredText("name"),
                     .arguments = readArguments(function)};
    function.pass({"parsed_arguments"});
    function.ignoreRest();
    fields.pass({"index", "cache_control"});
    fields.ignoreRest();
    return call;
  }

  const TextModel &model;
  Charge &loan;
  /// The values in arguments that came as strings, which the body's own parser did not count.
  size_t argumentValues = 0;
};

} // namespace

Conversation readMessages(Fields &request, const TextModel &model, Charge &loan) {
  MessageReader reader(model, loan);
  Conversation conversation;
  for (Fields &fields : request.objects("messages"))
    if (fields.status())
      conversation.messages.push_back(reader.read(fields));
  if (conversation.messages.empty())
    request.refuse("messages", "should hold at least one message");
  if (size_t count = reader.images.size(); count > maxImages)
    request.refuse("messages", fmt::format("has {} images; the limit is {}", count, maxImages));
  if (!reader.images.empty() && !model.chatTemplate->mentions("image"))
    request.refuse("messages",
                   "has images, and the chat template has no place for them; see --chat-template");
  conversation.images = std::move(reader.images);
  return conversation;
}

} // namespace ingot::server
