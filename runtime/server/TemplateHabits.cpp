#include "runtime/server/TemplateHabits.h"

#include "runtime/server/Json.h"

#include <nlohmann/json.hpp>

namespace ingot::server {
namespace {

/// Renders conversations in which one text is marked.
class TemplateProbe {
public:
  static constexpr const char *mark = "Marked9text";
  static constexpr const char *usualId = "abcde1234";

  TemplateProbe(const ChatTemplate &chat, bool hasTools) : chat(chat) {
    if (hasTools)
      variables["tools"] = *parseJson(R"([{"type": "function", "function": {
          "name": "f", "description": "d",
          "parameters": {"type": "object", "properties": {}, "required": []}}}])");
  }

  static Json says(const char *role, const char *text = "text") {
    return {{"role", role}, {"content", text}};
  }

  static Json calls(std::initializer_list<const char *> names, const char *text = "",
                    const char *id = usualId) {
    Json message = says("assistant", text);
    for (const char *name : names)
      message["tool_calls"].push_back(
          {{"id", id},
           {"type", "function"},
           {"function", {{"name", name}, {"arguments", Json::object()}}}});
    return message;
  }

  static Json result(const char *text = "text", const char *id = usualId) {
    return {{"role", "tool"}, {"content", text}, {"tool_call_id", id}};
  }

  /// Empty if the template fails.
  std::string render(const Json::array_t &messages, bool prompts = true) const {
    Json all = variables;
    all["messages"] = messages;
    all["add_generation_prompt"] = prompts;
    return chat.renderJson(toText(all)).value_or("");
  }

  bool shows(const Json::array_t &messages) const {
    return render(messages).find(mark) != std::string::npos;
  }

  Json variables = Json::object();

private:
  const ChatTemplate &chat;
};

void probeCalls(const TemplateProbe &probe, TemplateHabits &habits) {
  using P = TemplateProbe;
  Json user = P::says("user");
  Json call = P::calls({"f"});
  habits.takesLoneResults = probe.shows({user, P::says("assistant"), P::result(P::mark)});
  habits.takesResults = probe.shows({user, call, P::result(P::mark)});
  if (!habits.takesResults)
    return;
  habits.takesSystemBeforeResult =
      probe.shows({P::says("system", P::mark), user, call, P::result()});
  habits.takesUserAfterResult = probe.shows({user, call, P::result(), P::says("user", P::mark)});
  habits.takesSeveralCalls =
      probe.shows({user, P::calls({"f", P::mark}), P::result(), P::result()});
  std::string beside = probe.render({user, P::calls({"f"}, P::mark), P::result("Result9")});
  habits.takesTextBesideCalls = beside.find(P::mark) != beside.npos;
  habits.showsTextAfterResults = beside.find(P::mark, beside.find("Result9")) != beside.npos;
  habits.takesAnyCallId =
      probe.shows({user, P::calls({"f"}, "", "call_1"), P::result(P::mark, "call_1")});
  call["tool_calls"][0]["function"]["arguments"] = P::mark;
  habits.takesTextArguments = probe.shows({user, call, P::result()});
}

void probeReasoning(const TemplateProbe &probe, TemplateHabits &habits) {
  using P = TemplateProbe;
  // Some templates show it only beside a call.
  auto showsWith = [&](std::string_view name, const Json &value) {
    Json reply = P::says("assistant");
    Json call = P::calls({"f"});
    reply[std::string(name)] = call[std::string(name)] = value;
    return probe.shows({P::says("user"), reply}) ||
           probe.shows({P::says("user"), call, P::result()});
  };
  for (std::string_view name : {"reasoning_content", "reasoning", "thinking"}) {
    if (showsWith(name, P::mark)) {
      habits.reasoningName = name;
      return;
    }
  }
  // A template that prints whatever it is given would show a part of any type.
  auto showsPart = [&](const char *type) {
    Json part = {{"type", type}, {type, P::mark}};
    return showsWith("content", Json::array({part}));
  };
  habits.takesReasoning = showsPart("thinking") && !showsPart("other");
  if (habits.takesReasoning)
    habits.reasoningName = {};
}

std::vector<std::string_view> probeEfforts(TemplateProbe probe) {
  std::vector<std::string_view> efforts = {"none"};
  efforts.insert(efforts.end(), std::begin(effortLevels), std::end(effortLevels));
  std::erase_if(efforts, [&](std::string_view effort) {
    probe.variables["reasoning_effort"] = effort;
    return !probe.shows({TemplateProbe::says("user", TemplateProbe::mark)});
  });
  return efforts;
}

} // namespace

TemplateHabits TemplateHabits::of(const ChatTemplate &chat, bool hasTools) {
  using P = TemplateProbe;
  TemplateProbe probe(chat, hasTools);
  Json user = P::says("user");
  Json assistant = P::says("assistant");
  Json markedUser = P::says("user", P::mark);
  Json markedSystem = P::says("system", P::mark);
  TemplateHabits habits;
  if (!probe.shows({markedUser}))
    return habits;

  habits.takesSystem = probe.shows({markedSystem, user});
  habits.takesLaterSystem = probe.shows({P::says("system"), markedSystem, user}) &&
                            probe.shows({user, assistant, markedSystem, user});
  habits.takesAnyOrder = probe.shows({markedUser, user}) && probe.shows({assistant, markedUser});
  probeCalls(probe, habits);
  probeReasoning(probe, habits);
  if (chat.mentions("reasoning_effort"))
    habits.efforts = probeEfforts(probe);

  std::string prompt = probe.render({user});
  std::string answered = probe.render({user, P::says("assistant", P::mark)}, /*prompts=*/false);
  if (size_t end = answered.find(P::mark); end != answered.npos && answered.starts_with(prompt))
    habits.replyLead = answered.substr(prompt.size(), end - prompt.size());
  return habits;
}

} // namespace ingot::server
