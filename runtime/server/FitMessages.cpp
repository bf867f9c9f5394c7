#include "runtime/server/FitMessages.h"

#include <algorithm>
#include <map>

namespace ingot::server {
namespace {

using Messages = std::vector<Message>;

void addParagraph(std::string &text, std::string_view more) {
  text.append(text.empty() || more.empty() ? "" : "\n\n").append(more);
}

void absorb(Message &message, Message &&later) {
  addParagraph(message.texts.back(), later.texts.front());
  std::move(later.texts.begin() + 1, later.texts.end(), std::back_inserter(message.texts));
  addParagraph(message.reasoning, later.reasoning);
  std::ranges::move(later.calls, std::back_inserter(message.calls));
}

bool endsWith(const Messages &messages, Role role) {
  return !messages.empty() && messages.back().role == role;
}

/// Makes one message of those that are one reply, and keeps its results next to it. The system's
/// words and the results' images follow the last result.
Messages gatherTurns(Messages given, const TemplateHabits &habits) {
  Messages messages;
  Messages deferred;
  bool followsCall = false;
  for (Message &message : given) {
    if (followsCall && message.role == Role::System) {
      deferred.push_back(std::move(message));
      continue;
    }
    if (message.role == Role::Tool &&
        !(followsCall ? habits.takesResults : habits.takesLoneResults))
      message.role = Role::User;
    if (message.role != Role::Tool) {
      std::ranges::move(std::exchange(deferred, {}), std::back_inserter(messages));
    } else if (message.texts.size() > 1) {
      Message &pictures = deferred.emplace_back();
      pictures.texts.resize(message.texts.size());
      for (size_t index = 1; index < message.texts.size(); ++index)
        addParagraph(message.texts.front(), message.texts[index]);
      message.texts.resize(1);
    }
    if (message.role == Role::Assistant && endsWith(messages, Role::Assistant))
      absorb(messages.back(), std::move(message));
    else
      messages.push_back(std::move(message));
    if (!endsWith(messages, Role::Tool))
      followsCall = !messages.back().calls.empty();
  }
  std::ranges::move(deferred, std::back_inserter(messages));
  return messages;
}

/// A late system message joins the message before it. As a user's own, it would start a new turn,
/// upon which templates drop the reasoning of the last.
Messages placeSystemMessages(Messages given, const TemplateHabits &habits) {
  if (habits.takesLaterSystem)
    return given;
  Messages messages;
  bool isOpen = false;
  for (Message &message : given) {
    bool isSystem = message.role == Role::System;
    bool joins = isSystem ? !messages.empty() && !endsWith(messages, Role::Assistant)
                          : isOpen && message.role == Role::User;
    if (joins) {
      absorb(messages.back(), std::move(message));
      isOpen &= isSystem;
      continue;
    }
    // One that has to become a user's takes in that user's next message.
    isOpen = isSystem && (!messages.empty() || !habits.takesSystem);
    if (isOpen)
      message.role = Role::User;
    messages.push_back(std::move(message));
  }
  return messages;
}

/// For a template that wants the user and the assistant to speak in turn.
Messages alternate(Messages given, const TemplateHabits &habits) {
  Messages messages;
  for (Message &message : given) {
    bool isFirst = messages.empty() || (messages.size() == 1 && endsWith(messages, Role::System));
    if (message.role == Role::Assistant && isFirst && !habits.takesAnyOrder)
      messages.emplace_back();
    bool followsCall =
        !messages.empty() && (endsWith(messages, Role::Tool) || !messages.back().calls.empty());
    if (message.role == Role::User && followsCall && !habits.takesUserAfterResult)
      messages.push_back({.role = Role::Assistant, .texts = {"OK"}});
    if (message.role == Role::User && endsWith(messages, Role::User) && !habits.takesAnyOrder)
      absorb(messages.back(), std::move(message));
    else
      messages.push_back(std::move(message));
  }
  return messages;
}

/// Mistral Nemo's template puts the system's text before the user's last, but only if that ends
/// the conversation.
void keepSystemBeforeResult(Messages &messages) {
  auto user = std::find_if(messages.rbegin(), messages.rend(),
                           [](const Message &message) { return message.role == Role::User; });
  if (user == messages.rend() || user == messages.rbegin() || messages.front().role != Role::System)
    return;
  addParagraph(messages.front().texts.front(), user->texts.front());
  user->texts.front() = std::move(messages.front().texts.front());
  messages.erase(messages.begin());
}

/// Gives each call a message of its own, followed by its result.
Messages splitCalls(Messages given) {
  Messages messages;
  for (auto next = given.begin(); next != given.end();) {
    Message &message = *next++;
    if (message.calls.size() < 2) {
      messages.push_back(std::move(message));
      continue;
    }
    std::multimap<std::string, Message *> results;
    for (; next != given.end() && next->role == Role::Tool; ++next)
      results.emplace(next->callId.value_or(""), &*next);
    for (EarlierCall &call : std::exchange(message.calls, {})) {
      auto [result, end] = std::pair(results.lower_bound(call.id), results.upper_bound(call.id));
      messages.push_back(std::exchange(message, {.role = Role::Assistant}));
      messages.back().calls.push_back(std::move(call));
      if (result != end)
        messages.push_back(std::move(*results.extract(result).mapped()));
    }
    for (auto &[id, result] : results)
      messages.push_back(std::move(*result));
  }
  return messages;
}

Messages splitTextFromCalls(Messages given) {
  Messages messages;
  for (Message &message : given) {
    if (!message.calls.empty() && message.hasContent())
      messages.push_back({.role = Role::Assistant, .texts = std::exchange(message.texts, {""})});
    messages.push_back(std::move(message));
  }
  return messages;
}

/// Makes the text of the reply that is under way part of its reasoning.
void keepTurnOpen(Messages &messages) {
  auto reply = std::find_if(messages.rbegin(), messages.rend(),
                            [](const Message &message) { return message.role != Role::Tool; });
  if (reply != messages.rbegin() && reply != messages.rend() && !reply->calls.empty())
    addParagraph(reply->reasoning, std::exchange(reply->texts.front(), {}));
}

std::string callIdFor(std::string id, const TemplateHabits &habits) {
  constexpr size_t length = 9;
  constexpr std::string_view digits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  if (habits.takesAnyCallId || (id.size() == length && id.find_first_not_of(digits) == id.npos))
    return id;
  std::string fitted;
  for (size_t hash = std::hash<std::string>()(id); fitted.size() < length; hash /= digits.size())
    fitted += digits[hash % digits.size()];
  return fitted;
}

/// Parts have the form that transformers gives a template.
Json contentFor(Message &message, const TemplateHabits &habits) {
  bool hasThinking = !message.reasoning.empty() && habits.reasoningName.empty();
  if (message.texts.size() == 1 && !hasThinking)
    return std::move(message.texts.front());
  Json parts = Json::array();
  if (hasThinking)
    parts.push_back({{"type", "thinking"}, {"thinking", std::exchange(message.reasoning, {})}});
  for (size_t index = 0; index < message.texts.size(); ++index) {
    if (index > 0)
      parts.push_back({{"type", "image"}});
    if (!message.texts[index].empty())
      parts.push_back({{"type", "text"}, {"text", std::move(message.texts[index])}});
  }
  return parts;
}

Json messageFor(Message message, const TemplateHabits &habits) {
  constexpr const char *roles[] = {"system", "user", "assistant", "tool"};
  // Ministral's template refuses a reply that is empty, as one that was cut off may be.
  if (message.role == Role::Assistant && !habits.takesAnyOrder && !message.hasContent() &&
      message.calls.empty())
    message.texts.front() = " ";
  Json result = {{"role", roles[static_cast<size_t>(message.role)]},
                 {"content", contentFor(message, habits)}};
  if (message.name)
    result["name"] = std::move(*message.name);
  if (message.role == Role::Tool && (message.callId || !habits.takesAnyCallId))
    result["tool_call_id"] = callIdFor(message.callId.value_or(""), habits);
  if (!message.reasoning.empty())
    result[std::string(habits.reasoningName)] = std::move(message.reasoning);
  for (EarlierCall &call : message.calls) {
    // A call that was cut off comes back in every later request, which must not all fail.
    if (call.arguments.is_string() && !habits.takesTextArguments)
      call.arguments = Json{{"arguments", std::move(call.arguments)}};
    Json function = {{"name", std::move(call.name)}, {"arguments", std::move(call.arguments)}};
    result["tool_calls"].push_back({{"id", callIdFor(std::move(call.id), habits)},
                                    {"type", "function"},
                                    {"function", std::move(function)}});
  }
  return result;
}

} // namespace

Message takeLastReply(std::vector<Message> &messages) {
  auto first = std::find_if(messages.rbegin(), messages.rend(), [](const Message &message) {
                 return message.role != Role::Assistant || !message.calls.empty();
               }).base();
  Message reply{.role = Role::Assistant};
  for (auto part = first; part != messages.end(); ++part)
    absorb(reply, std::move(*part));
  messages.erase(first, messages.end());
  return reply;
}

Json fitMessages(std::vector<Message> messages, const TemplateHabits &habits,
                 IgnoredNames &ignored) {
  messages = gatherTurns(std::move(messages), habits);
  messages = placeSystemMessages(std::move(messages), habits);
  messages = alternate(std::move(messages), habits);
  if (!habits.takesSystemBeforeResult)
    keepSystemBeforeResult(messages);
  if (!habits.takesSeveralCalls)
    messages = splitCalls(std::move(messages));
  if (!habits.takesTextBesideCalls && habits.takesAnyOrder)
    messages = splitTextFromCalls(std::move(messages));
  if (habits.showsTextAfterResults && habits.takesReasoning)
    keepTurnOpen(messages);

  Json list = Json::array();
  for (Message &message : messages) {
    if (!habits.takesTextBesideCalls && !message.calls.empty() && message.hasContent())
      ignored.add("messages[].content");
    if (!habits.takesReasoning && !message.reasoning.empty())
      ignored.add("messages[].reasoning_content");
    list.push_back(messageFor(std::move(message), habits));
  }
  return list;
}

} // namespace ingot::server
