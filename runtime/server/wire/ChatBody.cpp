#include "runtime/server/wire/ChatBody.h"

#include "runtime/server/Limits.h"

namespace ingot::server {

ApiResult<ChatBody> ChatBody::create(const Fields &request, const TextModel &model) {
  // A short message gains an array of parts and an origin.
  constexpr size_t copies = 4;
  INGOT_ASSIGN(Charge loan,
               request.charge().borrow(copies * request.charge().size(), "the messages"));
  return ChatBody(std::move(loan), model);
}

void ChatBody::set(const std::string &name, Json value, std::string origin) {
  members[name] = std::move(value);
  sources.add(name, std::move(origin));
}

void ChatBody::addTool(Json function, const Fields &origin) {
  // One more than the limit is enough for the chat's reader to refuse them.
  if (tools.size() > maxTools)
    return;
  sources.add(fmt::format("tools[{}]", tools.size()), origin.ownPath());
  tools.push_back({{"type", "function"}, {"function", std::move(function)}});
}

bool ChatBody::isIn(std::string_view role) const {
  return !messages.empty() && messages.back()["role"].get_ref<const std::string &>() == role;
}

bool ChatBody::isFromTool() const {
  return isIn("tool") ||
         (isIn("user") && messages.size() > 1 && messages[messages.size() - 2]["role"] == "tool");
}

std::optional<std::string> ChatBody::faultOfImage(std::string_view url) const {
  if (!model.imageEncoder)
    return "an image";
  if (images >= maxImages)
    return fmt::format("an image past the {} that a conversation may have", maxImages);
  // The signatures of the two formats, in base64.
  std::string_view data = url.substr(url.find(',') + 1);
  if (!data.starts_with("iVBOR") && !data.starts_with("/9j/"))
    return "an image that is no PNG or JPEG file";
  return std::nullopt;
}

void ChatBody::startMessage(std::string_view role, std::string origin) {
  sources.add(fmt::format("messages[{}]", messages.size()), std::move(origin));
  messages.push_back({{"role", role}, {"content", Json::array()}});
}

void ChatBody::joinMessage(std::string_view role, std::string origin) {
  if (!isIn(role))
    startMessage(role, std::move(origin));
}

void ChatBody::startToolResult(std::string callId, std::string origin) {
  startMessage("tool", std::move(origin));
  messages.back()["tool_call_id"] = std::move(callId);
}

void ChatBody::addText(std::string text) {
  if (!text.empty())
    messages.back()["content"].push_back({{"type", "text"}, {"text", std::move(text)}});
}

void ChatBody::addImage(std::string url, Fields &origin) {
  if (std::optional<std::string> fault = faultOfImage(url); fault && isFromTool())
    return addUnreadable(*fault, origin);
  ++images;
  Json &parts = messages.back()["content"];
  sources.add(fmt::format("messages[{}].content[{}]", messages.size() - 1, parts.size()),
              origin.ownPath());
  parts.push_back({{"type", "image_url"}});
  parts.back()["image_url"]["url"] = std::move(url);
}

void ChatBody::addUnreadable(std::string_view kind, Fields &origin) {
  // An agent sends a tool's result again with every later request, so refusing one would end its
  // conversation. The model is told, and can try another way.
  if (!isFromTool() || origin.ignored().isStrict())
    return origin.refuse(
        badParameter(origin.ownPath(), fmt::format("is {}, which this model cannot read", kind))
            .value());
  origin.noteIgnored(origin.requiredText("type"));
  addText(fmt::format("[The tool returned {}, which you cannot read.]", kind));
}

void ChatBody::addReasoning(std::string_view text) {
  if (text.empty())
    return;
  Json &reasoning = messages.back()["reasoning_content"];
  if (reasoning.is_null())
    reasoning = text;
  else
    reasoning.get_ref<std::string &>().append("\n\n").append(text);
}

void ChatBody::addCall(std::string id, std::string name, Json arguments) {
  Json call = {{"id", std::move(id)}, {"type", "function"}};
  call["function"] = {{"name", std::move(name)}, {"arguments", std::move(arguments)}};
  messages.back()["tool_calls"].push_back(std::move(call));
}

ApiResult<Fields> ChatBody::finish(Fields &request, Origins &origins, Charge &charge) && {
  // Only a chat completion's response has a place for what these ask for.
  for (const char *name : {"n", "n_cmpl"})
    request.onlyNeutral(name, {1});
  request.onlyNeutral("top_logprobs", {0});
  for (const char *name : {"logprobs", "return_progress"})
    request.onlyNeutral(name, {false});
  INGOT_TRY(request.status());

  Json body = request.unread();
  if (!tools.empty())
    members["tools"] = std::move(tools);
  members["messages"] = std::move(messages);
  for (auto &[name, value] : members.get_ref<Json::object_t &>())
    body[name] = std::move(value);
  loan = {};
  INGOT_TRY(charge.add(sources.memoryBytes(), "the messages"));
  INGOT_ASSIGN(Fields chat, request.translated(std::move(body)));
  origins = std::move(sources);
  return chat;
}

void leaveOut(Fields &fields, std::string_view name) {
  if (fields.ignored().isStrict())
    fields.refuse(name, "is not supported, and the server was started with --strict");
  else
    fields.noteIgnored(name);
}

} // namespace ingot::server
