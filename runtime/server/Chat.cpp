// Reads a chat request, and turns its messages into a prompt.
#include "runtime/image/ImagePrompt.h"
#include "runtime/server/Generation.h"
#include "runtime/server/Images.h"
#include "runtime/server/Limits.h"
#include "runtime/server/ReplyFormat.h"

#include <nlohmann/json.hpp>

namespace ingot::server {
namespace {

/// What is gathered over all of a chat's messages.
struct Conversation {
  const TextModel &model;
  /// For the copies that reading makes.
  Charge &loan;
  /// Not yet decoded.
  std::vector<Fields> images;
  /// The values in arguments that came as strings, which the body's own parser did not count.
  size_t argumentValues = 0;
};

/// Most templates take only a string, so texts are joined by line ends. Among images they stay
/// parts, in the form that transformers gives a template.
Json readContent(Fields &message, Conversation &conversation, bool isUser) {
  if (message.hasText("content"))
    return message.requiredText("content");
  if (const Json *content = message.any("content"); content && !content->is_array())
    message.refuse("content", "should be a string or an array of parts");
  size_t earlierImages = conversation.images.size();
  Json parts = Json::array();
  std::string joined;
  std::string_view separator;
  for (Fields &part : message.objects("content")) {
    part.requiredText("type");
    std::optional<std::string> type = part.choice("type", {"text", "refusal", "image_url"});
    if (type == "image_url") {
      if (!isUser)
        part.refuse("type", "is 'image_url', which only a user's message may have");
      conversation.images.push_back(readImagePart(part, conversation.model));
      parts.push_back({{"type", "image"}});
    } else if (type) {
      // A part's text is in the member that its type names.
      std::string text = part.requiredText(*type);
      joined.append(std::exchange(separator, "\n")).append(text);
      parts.push_back({{"type", "text"}, {"text", std::move(text)}});
    }
  }
  return conversation.images.size() > earlierImages ? std::move(parts) : Json(std::move(joined));
}

size_t countValues(const Json &value) {
  size_t count = 1;
  if (value.is_structured())
    for (const Json &item : value)
      count += countValues(item);
  return count;
}

/// Templates want the arguments as an object, and the API has them as a string.
Json readEarlierCall(Fields &call, Conversation &conversation) {
  call.choice("type", {"function"});
  Fields function = call.object("function");
  Json arguments = Json::object();
  if (!function.hasText("arguments")) {
    arguments = function.object("arguments").json();
  } else if (std::string text = function.requiredText("arguments");
             !text.empty() && function.status()) {
    if (ApiStatus room = conversation.loan.add(parsingBytes(text), "the calls' arguments"))
      arguments = parseJson(text).value_or(text);
    else
      function.refuse(room.error());
    conversation.argumentValues += countValues(arguments);
    if (conversation.argumentValues > maxJsonValues)
      function.refuse(
          "arguments",
          fmt::format("brings the calls' JSON to more values than the limit of {}", maxJsonValues));
  }
  Json result = {{"id", call.text("id").value_or("")}, {"type", "function"}};
  result["function"] = {{"name", function.requiredText("name")},
                        {"arguments", std::move(arguments)}};
  return result;
}

/// Members that are not read here are those that clients copy from a response, such as
/// `annotations`.
Json readMessage(Fields &message, Conversation &conversation) {
  message.requiredText("role");
  auto role = message.choice("role", {"system", "developer", "user", "assistant", "tool"});
  if (role != "assistant" && !message.has("content"))
    message.refuse("content", "is required");
  for (const char *name : {"audio", "function_call", "images"})
    if (message.has(name))
      message.refuse(name, "is not supported");

  Json result = {{"role", role == "developer" ? "system" : role.value_or("")},
                 {"content", readContent(message, conversation, role == "user")}};
  bool isEmpty =
      result["content"].is_string() && result["content"].get_ref<std::string &>().empty();
  if (isEmpty && message.has("refusal"))
    result["content"] = message.requiredText("refusal");
  for (const char *name : {"name", "tool_call_id", "reasoning_content"})
    if (std::optional<std::string> text = message.text(name))
      result[name] = std::move(*text);
  for (Fields &call : message.objects("tool_calls"))
    if (call.status())
      result["tool_calls"].push_back(readEarlierCall(call, conversation));
  if (result.contains("tool_calls") && !conversation.model.chatTemplate->mentions("tool_calls"))
    message.refuse("tool_calls", "has no place in the chat template; see --chat-template");
  return result;
}

void readReasoningEffort(Fields &request, const ChatTemplate &chat, Json &variables) {
  std::optional<std::string> effort = request.text("reasoning_effort");
  if (!effort)
    return;
  if (chat.mentions("reasoning_effort"))
    variables["reasoning_effort"] = *effort;
  else if (effort == "none" && chat.mentions("enable_thinking"))
    variables["enable_thinking"] = false;
  else if (effort != "none" || chat.mentions(thinkMarkers.open))
    request.refuse("reasoning_effort",
                   fmt::format("is '{}', which the chat template cannot express", *effort));
}

/// What the template sees.
Json readVariables(Fields &request, Conversation &conversation, const ReplyFormat &format) {
  const ChatTemplate &chat = *conversation.model.chatTemplate;
  Fields extra = request.object("chat_template_kwargs");
  for (const char *name : {"messages", "tools", "add_generation_prompt"})
    if (extra.has(name))
      extra.refuse(name, "belongs in the request itself");
  Json variables = extra.json();
  readReasoningEffort(request, chat, variables);
  variables["add_generation_prompt"] = request.flag("add_generation_prompt").value_or(true);
  Json messages = Json::array();
  for (Fields &message : request.objects("messages"))
    if (message.status())
      messages.push_back(readMessage(message, conversation));
  if (messages.empty())
    request.refuse("messages", "should hold at least one message");
  if (size_t count = conversation.images.size(); count > maxImages)
    request.refuse("messages", fmt::format("has {} images; the limit is {}", count, maxImages));
  if (!conversation.images.empty() && !chat.mentions("image"))
    request.refuse("messages",
                   "has images, and the chat template has no place for them; see --chat-template");
  variables["messages"] = std::move(messages);

  // The model is shown only the tools that it may call.
  ToolNames allowed = toolNamesOf(format);
  for (Fields &tool : request.objects("tools"))
    if (allowed.contains(tool.object("function").requiredText("name")))
      variables["tools"].push_back(tool.json());
  return variables;
}

Json quoteControls(const Json &value, const TextModel &model, std::span<const uint32_t> spared) {
  if (value.is_string())
    return model.tokenizer.quoteControls(value.get_ref<const std::string &>(), spared);
  if (value.is_array()) {
    Json::array_t items;
    for (const Json &item : value)
      items.push_back(quoteControls(item, model, spared));
    return items;
  }
  if (!value.is_object())
    return value;
  // Templates look for the markers in the model's own earlier replies.
  if (auto role = value.find("role"); role != value.end() && *role == "assistant")
    spared = model.markerTokens;
  Json::object_t members;
  members.reserve(value.size());
  for (const auto &[name, member] : value.get_ref<const Json::object_t &>())
    members.emplace_back(model.tokenizer.quoteControls(name), quoteControls(member, model, spared));
  return members;
}

struct Chat {
  Generation generation;
  ReplyFormat format;
  Json variables;
  Charge variablesCharge;
  std::vector<Fields> images;
};

ApiResult<Chat> readParameters(Fields &request, const TextModel &model) {
  if (!model.chatTemplate)
    return fail("{}; start the server with --chat-template, or use /v1/completions",
                model.chatTemplate.error().message);
  constexpr size_t copies = 3;
  INGOT_ASSIGN(Charge loan,
               request.charge().borrow(copies * request.charge().size(), "the messages"));
  Generation generation = readCommonParameters(request, model);
  generation.isChat = true;
  std::optional<int64_t> top = request.integer("top_logprobs", 0, maxTopLogprobs);
  if (request.flag("logprobs").value_or(false))
    generation.settings.topLogprobs = top.value_or(0);
  else if (top > 0)
    request.refuse("top_logprobs", "needs 'logprobs' to be true");
  request.choice("verbosity", {"medium"});
  if (const Json *kinds = request.any("modalities"); kinds && *kinds != Json::array({"text"}))
    request.refuse("modalities", "may only be [\"text\"]");

  ReplyFormat format;
  readResponseFormat(request, format);
  readTools(request, format);
  Conversation conversation{model, loan};
  Json variables = readVariables(request, conversation, format);
  INGOT_TRY(request.finish());
  loan = {};
  INGOT_ASSIGN(Charge charge, request.charge().hold(memoryBytes(variables), "the messages"));
  return Chat{std::move(generation), std::move(format), std::move(variables), std::move(charge),
              std::move(conversation.images)};
}

/// Uses up the chat's variables, and adds the text to `charge`.
ApiResult<std::string> render(Chat &chat, const TextModel &model, bool quotes, Charge &charge) {
  // The variables pass through text on their way, and a template copies a message a few times.
  constexpr size_t copies = 10;
  INGOT_ASSIGN(Charge loan,
               charge.borrow(copies * chat.variablesCharge.size(), "the chat template's work"));
  if (quotes)
    chat.variables = quoteControls(chat.variables, model, {});
  INGOT_ASSIGN(std::string text,
               model.chatTemplate->renderJson(toText(std::exchange(chat.variables, Json()))));
  chat.variablesCharge = {};
  loan = {};
  INGOT_TRY(charge.add(text.size(), "the prompt"));
  return text;
}

size_t bytesOfNames(const ToolNames &tools) {
  constexpr size_t nodeBytes = 128;
  size_t bytes = 0;
  for (const auto &[tool, parameters] : tools) {
    bytes += nodeBytes + tool.size();
    for (const std::string &parameter : parameters)
      bytes += nodeBytes + parameter.size();
  }
  return bytes;
}

ApiResult<std::vector<uint32_t>> encodeChat(std::string_view text, const TextModel &model,
                                            Charge &charge) {
  INGOT_ASSIGN(auto tokens, model.encodePrompt(text, {.addBos = false}, "messages", charge));
  model.tokenizer.ensureBos(tokens);
  return tokens;
}

/// Gives the chat its prompt. Decoding is by far the dearest step, so it is the last.
ApiStatus addPrompt(Chat &chat, std::string_view text, const TextModel &model) {
  Prompt &prompt = chat.generation.prompts.emplace_back();
  const schema::ImageEncoderT *encoder = model.imageEncoder;
  if (encoder && countMarkers(text, *encoder) != chat.images.size())
    return badParameter(
        "messages", fmt::format("has {} image(s), but its prompt has {} {}, which marks an image; "
                                "only the chat template may write that, once for each",
                                chat.images.size(), countMarkers(text, *encoder), encoder->marker));
  if (chat.images.empty()) {
    INGOT_ASSIGN(prompt.tokens, encodeChat(text, model, chat.generation.charge));
    return {};
  }

  INGOT_ASSIGN(Charge copy, chat.generation.charge.hold(text.size(), "the prompt"));
  INGOT_ASSIGN(auto tokens,
               encodeChat(surroundMarkers(text, *encoder), model, chat.generation.charge));
  INGOT_ASSIGN(prompt.tokens, addPlaceholders(tokens, model.tokenizer, *encoder));
  if (std::ssize(prompt.tokens) > model.contextTokens)
    return tooLong(fmt::format("the prompt has {} tokens, with {} for each image, but the maximum "
                               "context length is {}",
                               prompt.tokens.size(), encoder->tokens, model.contextTokens),
                   "messages");
  INGOT_ASSIGN(auto images, decodeImages(chat.images, *encoder));
  INGOT_ASSIGN(prompt.spans, bindImages(prompt.tokens, *images, *encoder));
  chat.generation.settings.images = std::move(images);
  return {};
}

} // namespace

ApiResult<std::string> renderChat(Fields request, const TextModel &model, Charge &charge) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  return render(chat, model, /*quotes=*/false, charge);
}

ApiResult<size_t> countChatTokens(Fields request, const TextModel &model) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  Charge &charge = chat.generation.charge;
  INGOT_ASSIGN(std::string text, render(chat, model, /*quotes=*/true, charge));
  if (!chat.images.empty())
    text = surroundMarkers(text, *model.imageEncoder);
  INGOT_ASSIGN(auto tokens, model.encode(text, {.addBos = false}, charge));
  model.tokenizer.ensureBos(tokens);
  if (!chat.images.empty()) {
    INGOT_ASSIGN(tokens, addPlaceholders(tokens, model.tokenizer, *model.imageEncoder));
  }
  return tokens.size();
}

ApiResult<Generation> readChat(Fields request, const TextModel &model) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  Generation &generation = chat.generation;
  ReplyFormat &format = chat.format;
  if (!format.tools.empty() && model.toolStyle == ToolStyle::None)
    return badParameter("tools", "needs a chat template with tool calls in the style of Hermes, "
                                 "Qwen or Llama 3; see --chat-template");
  Charge promptCharge = request.charge().another();
  INGOT_ASSIGN(std::string prompt, render(chat, model, /*quotes=*/true, promptCharge));
  INGOT_TRY(addPrompt(chat, prompt, model));

  prompt.erase(prompt.find_last_not_of(" \n") + 1);
  ReplyMarkup markup{.reasoning = model.reasoning,
                     .startsInReasoning = model.reasons && prompt.ends_with(model.reasoning.open),
                     .toolStyle = format.tools.empty() ? ToolStyle::None : model.toolStyle,
                     .tools = toolNamesOf(format),
                     .allowsSeveralCalls = format.allowsSeveralCalls,
                     .allowsCallsAfterText = !format.schema};
  format.mayReason = model.reasons && !prompt.ends_with(model.reasoning.close);
  INGOT_TRY(generation.charge.add(bytesOfNames(markup.tools), "the tools"));
  INGOT_ASSIGN(generation.grammar,
               buildGrammar(format, markup, generation.charge, request.ignored()));
  generation.markup = std::make_shared<ReplyMarkup>(std::move(markup));
  return std::move(generation);
}

} // namespace ingot::server
