// Reads a chat request, and turns its messages into a prompt.
#include "runtime/image/ImagePrompt.h"
#include "runtime/server/FitMessages.h"
#include "runtime/server/FormatParameters.h"
#include "runtime/server/Images.h"
#include "runtime/server/Limits.h"
#include "runtime/server/Reasoning.h"
#include "runtime/server/TextRequest.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace ingot::server {
namespace {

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
  TextRequest asked;
  ReplyFormat format;
  const TemplateHabits *habits = nullptr;
  /// What the template sees.
  Json variables;
  /// The last message, if the reply continues it. The template does not see this.
  std::optional<Message> start;
  /// For those two.
  Charge variablesCharge;
  std::vector<Fields> images;
  /// For each kind of turn that may follow, the bytes of the prompt that it will repeat.
  std::vector<size_t> turnOffsets;
};

/// The model is shown only the tools that it may call, and of those only what describes them.
Json readShownTools(Fields &request, const ReplyFormat &format) {
  std::set<std::string_view> allowed;
  for (const auto &tool : format.tools)
    allowed.insert(tool.name);
  Json shown = Json::array();
  for (Fields &tool : request.objects("tools")) {
    Fields function = tool.object("function");
    Json described = Json::object();
    for (const auto &[name, value] : function.json().get_ref<const Json::object_t &>())
      for (const char *known : {"name", "description", "parameters", "strict"})
        if (name == known && function.any(name))
          described[name] = value;
    function.ignoreRest();
    tool.pass({"type", "cache_control"});
    tool.ignoreRest();
    if (allowed.contains(function.requiredText("name")))
      shown.push_back({{"type", "function"}, {"function", std::move(described)}});
  }
  return shown;
}

/// Takes the last message if the reply is to continue it.
std::optional<Message> takeStart(Fields &request, std::vector<Message> &messages) {
  bool canContinue =
      !messages.empty() && messages.back().role == Role::Assistant && messages.back().calls.empty();
  if (!request.flag("continue_final_message")
           .value_or(canContinue && !request.has("add_generation_prompt")))
    return std::nullopt;
  if (!canContinue) {
    request.refuse("continue_final_message",
                   "needs a last message from the assistant, without tool calls");
    return std::nullopt;
  }
  if (request.flag("add_generation_prompt") == true)
    request.refuse("continue_final_message", "cannot be combined with 'add_generation_prompt'");
  Message start = takeLastReply(messages);
  if (messages.empty())
    messages.emplace_back();
  return start;
}

void readVariables(Fields &request, const TextModel &model, Charge &loan, Chat &chat) {
  Fields extra = request.object("chat_template_kwargs");
  for (const char *name : {"messages", "tools", "add_generation_prompt"})
    if (extra.has(name))
      extra.refuse(name, "belongs in the request itself");
  Json &variables = chat.variables = extra.json();
  chat.habits = chat.format.tools.empty() ? &model.habitsWithoutTools : &model.habitsWithTools;
  chat.asked.reasoningLimit = readReasoning(request, model, *chat.habits, variables);

  Conversation conversation = readMessages(request, model, loan);
  chat.images = std::move(conversation.images);
  chat.start = takeStart(request, conversation.messages);
  if (chat.start && !chat.start->reasoning.empty() && !model.reasons) {
    chat.start->reasoning.clear();
    request.noteIgnored("messages[].reasoning_content");
  }
  variables["add_generation_prompt"] =
      request.flag("add_generation_prompt").value_or(true) || chat.start.has_value();
  variables["messages"] =
      fitMessages(std::move(conversation.messages), *chat.habits, request.ignored());
  if (Json tools = readShownTools(request, chat.format); !tools.empty())
    variables["tools"] = std::move(tools);
}

ApiResult<Chat> readParameters(Fields &request, const TextModel &model) {
  if (!model.chatTemplate)
    return fail("{}; start the server with --chat-template, or use /v1/completions",
                model.chatTemplate.error().message);
  constexpr size_t copies = 3;
  INGOT_ASSIGN(Charge loan,
               request.charge().borrow(copies * request.charge().size(), "the messages"));
  Chat chat{.asked = readCommonParameters(request, model)};
  TextRequest &asked = chat.asked;
  asked.isChat = true;
  std::optional<int64_t> top = request.integer("top_logprobs", 0, maxTopLogprobs);
  if (request.flag("logprobs").value_or(false))
    asked.settings.topLogprobs = top.value_or(0);
  else if (top > 0)
    request.refuse("top_logprobs", "needs 'logprobs' to be true");
  request.onlyNeutral("echo", {false});
  request.onlyNeutral("add_special_tokens", {false});
  request.onlyNeutral("best_of", {1});

  readResponseFormat(request, chat.format);
  readTools(request, chat.format);
  readVariables(request, model, loan, chat);
  INGOT_TRY(request.finish());
  loan = {};
  size_t startBytes = chat.start ? chat.start->reasoning.size() + chat.start->texts[0].size() : 0;
  INGOT_ASSIGN(chat.variablesCharge,
               request.charge().hold(memoryBytes(chat.variables) + startBytes, "the messages"));
  return chat;
}

/// A template may rewrite earlier messages when more follow: Qwen's drop all reasoning since the
/// user's last message once the user speaks again. So this renders the turns that may come.
void findTurnOffsets(Chat &chat, const ChatTemplate &chatTemplate, std::string_view prompt) {
  static const Json turns = *parseJson(R"([
      [{"role": "assistant", "content": "x"}, {"role": "user", "content": "x"}],
      [{"role": "assistant", "content": "x", "tool_calls": [
           {"id": "abcde1234", "type": "function", "function": {"name": "x", "arguments": {}}}]},
       {"role": "tool", "content": "x", "tool_call_id": "abcde1234"}]])");
  auto &messages = chat.variables["messages"].get_ref<Json::array_t &>();
  size_t count = messages.size();
  for (const Json &turn : turns) {
    messages.insert(messages.end(), turn.begin(), turn.end());
    if (Result<std::string> later = chatTemplate.renderJson(toText(chat.variables)))
      chat.turnOffsets.push_back(std::ranges::mismatch(prompt, *later).in1 - prompt.begin());
    messages.resize(count);
  }
}

enum class PromptUse { Show, Count, Run };

/// Uses up the chat's variables, and adds the text to `charge`.
ApiResult<std::string> render(Chat &chat, const TextModel &model, PromptUse use, Charge &charge) {
  // The variables pass through text on their way, and a template copies a message a few times.
  constexpr size_t copies = 10;
  INGOT_ASSIGN(Charge loan,
               charge.borrow(copies * chat.variablesCharge.size(), "the chat template's work"));
  if (use != PromptUse::Show) {
    chat.variables = quoteControls(chat.variables, model, {});
    if (chat.start)
      for (std::string *part : {&chat.start->reasoning, &chat.start->texts.front()})
        *part = model.tokenizer.quoteControls(*part, model.markerTokens);
  }
  INGOT_ASSIGN(std::string text, model.chatTemplate->renderJson(toText(chat.variables)));
  if (use == PromptUse::Run && model.isRecurrent)
    findTurnOffsets(chat, *model.chatTemplate, text);
  if (chat.start)
    chat.format.continues = beginReply(text, *chat.start, model, *chat.habits);
  chat.variables = {};
  chat.start.reset();
  chat.variablesCharge = {};
  loan = {};
  INGOT_TRY(charge.add(text.size(), "the prompt"));
  return text;
}

ApiResult<std::vector<uint32_t>> encodeChat(std::string_view text, const TextModel &model,
                                            Charge &charge) {
  INGOT_ASSIGN(auto tokens, model.encodePrompt(text, {.addBos = false}, "messages", charge));
  model.tokenizer.ensureBos(tokens);
  return tokens;
}

/// Gives the chat its prompt. Decoding is by far the dearest step, so it is the last.
ApiStatus addPrompt(Chat &chat, std::string_view text, const TextModel &model) {
  Prompt &prompt = chat.asked.prompts.emplace_back();
  const schema::ImageEncoderT *encoder = model.imageEncoder;
  if (encoder && countMarkers(text, *encoder) != chat.images.size())
    return badParameter(
        "messages", fmt::format("has {} image(s), but its prompt has {} {}, which marks an image; "
                                "only the chat template may write that, once for each",
                                chat.images.size(), countMarkers(text, *encoder), encoder->marker));
  if (chat.images.empty()) {
    INGOT_ASSIGN(prompt.tokens, encodeChat(text, model, chat.asked.charge));
    return {};
  }

  INGOT_ASSIGN(Charge copy, chat.asked.charge.hold(text.size(), "the prompt"));
  INGOT_ASSIGN(auto tokens, encodeChat(surroundMarkers(text, *encoder), model, chat.asked.charge));
  INGOT_ASSIGN(prompt.tokens, addPlaceholders(tokens, model.tokenizer, *encoder));
  if (std::ssize(prompt.tokens) > model.contextTokens)
    return tooLong({std::ssize(prompt.tokens), model.contextTokens},
                   fmt::format(", with {} for each image", encoder->tokens), "messages");
  INGOT_ASSIGN(auto images, decodeImages(chat.images, *encoder));
  INGOT_ASSIGN(prompt.spans, bindImages(prompt.tokens, *images, *encoder));
  chat.asked.settings.images = std::move(images);
  return {};
}

/// The tokens of all or part of the chat's prompt, with those of its images and no added BOS.
ApiResult<std::vector<uint32_t>> encodePart(const Chat &chat, std::string_view text,
                                            const TextModel &model) {
  Charge charge = chat.asked.charge.another();
  if (chat.images.empty())
    return model.encode(text, {.addBos = false}, charge);
  const schema::ImageEncoderT &encoder = *model.imageEncoder;
  INGOT_ASSIGN(auto tokens,
               model.encode(surroundMarkers(text, encoder), {.addBos = false}, charge));
  INGOT_ASSIGN(tokens, addPlaceholders(tokens, model.tokenizer, encoder));
  return tokens;
}

ApiStatus addTurnPositions(Chat &chat, std::string_view text, const TextModel &model) {
  int64_t length = std::ssize(chat.asked.prompts.front().tokens);
  for (size_t offset : chat.turnOffsets) {
    INGOT_ASSIGN(auto rest, encodePart(chat, text.substr(std::min(offset, text.size())), model));
    // The last token that both have may yet merge with what follows it.
    chat.asked.settings.turnPositions.push_back(length - std::ssize(rest) - 1);
  }
  return {};
}

} // namespace

ApiResult<std::string> renderChat(Fields request, const TextModel &model, Charge &charge) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  return render(chat, model, PromptUse::Show, charge);
}

ApiResult<size_t> countChatTokens(Fields request, const TextModel &model) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  Charge &charge = chat.asked.charge;
  INGOT_ASSIGN(std::string text, render(chat, model, PromptUse::Count, charge));
  INGOT_ASSIGN(auto tokens, encodePart(chat, text, model));
  model.tokenizer.ensureBos(tokens);
  return tokens.size();
}

ApiResult<TextRequest> readChat(Fields request, const TextModel &model) {
  INGOT_ASSIGN(Chat chat, readParameters(request, model));
  TextRequest &asked = chat.asked;
  ReplyFormat &format = chat.format;
  if (!format.tools.empty() && !model.calls)
    return badParameter("tools",
                        fmt::format("needs a chat template with tool calls of one of these "
                                    "families: {}; see --chat-template",
                                    syntax::listCallFamilies()));
  Charge promptCharge = request.charge().another();
  INGOT_ASSIGN(std::string prompt, render(chat, model, PromptUse::Run, promptCharge));
  INGOT_TRY(addPrompt(chat, prompt, model));
  INGOT_TRY(addTurnPositions(chat, prompt, model));
  INGOT_TRY(applyReplyFormat(format, model, prompt, asked, request.ignored()));
  return std::move(asked);
}

} // namespace ingot::server
