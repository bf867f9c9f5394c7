// How each family of models writes its reasoning and its tool calls.
#include "runtime/syntax/Syntax.h"

#include <algorithm>

namespace ingot::syntax {
namespace {

constexpr auto reasoningFamilies = std::to_array<Markers>({
    {"<|channel>thought", "<channel|>"}, // Gemma 4
    {"[THINK]", "[/THINK]"},             // Mistral
    thinkMarkers,
});

constexpr auto callFamilies = std::to_array<CallSyntax>({
    {.family = "Qwen XML",
     .signs = {"<tool_call>", "<parameter="},
     .call = {"<tool_call>\n", "\n</tool_call>"},
     .name = {"<function=", ">\n"},
     .arguments = {"", "</function>"},
     .key = {"<parameter=", ">"},
     .value = {"", "</parameter>\n"},
     .padding = "\n",
     .opensWithName = true,
     .slipsInto = "Hermes"},
    {.family = "Hermes",
     .signs = {"<tool_call>"},
     .call = {"<tool_call>\n", "\n</tool_call>"},
     .members = {"name", "arguments"},
     .slipsInto = "Qwen XML"},
    {.family = "Llama 3",
     .signs = {R"("parameters": )", "ipython"},
     .separator = "; ",
     .members = {"name", "parameters"},
     .isTaughtOneCall = true},
    {.family = "Gemma 4",
     .signs = {"<|tool_call>", "<|\"|>"},
     .call = {"<|tool_call>", "<tool_call|>"},
     .name = {"call:", ""},
     .quote = "<|\"|>"},
    {.family = "Mistral",
     .signs = {"[TOOL_CALLS]", "[ARGS]"},
     .call = {"[TOOL_CALLS]", ""},
     .idMark = "[CALL_ID]",
     .arguments = {"[ARGS]", ""},
     .idLength = 9,
     .slipsInto = "Mistral Nemo"},
    {.family = "Mistral Nemo",
     .signs = {"[TOOL_CALLS]"},
     .list = {"[TOOL_CALLS] [", "]"},
     .separator = ", ",
     .members = {"name", "arguments", "id"},
     .idLength = 9},
    {.family = "Command R",
     .signs = {"Action:", R"("tool_name")"},
     .list = {"Action:\n```json\n[\n", "\n]\n```"},
     .separator = ",\n",
     .members = {"tool_name", "parameters"}},
});

/// Of families that have no row, and whose templates also have the signs of one that does.
constexpr auto signsOfOthers = std::to_array<std::string_view>({
    "<arg_key>",        // GLM
    "<invoke name=",    // MiniMax
    "<|START_ACTION|>", // Command R7B and Command A
});

} // namespace

std::string_view CallSyntax::trigger() const {
  std::string_view first = list.open.empty() ? call.open : list.open;
  return first.substr(0, first.find_first_of(spaceBytes));
}

bool CallSyntax::uses(std::string_view text) const {
  auto holds = [&](std::string_view marker) { return marker.find(text) != marker.npos; };
  return holds(separator) || holds(idMark) || holds(quote) ||
         std::ranges::any_of(std::array{list, call, name, arguments, key, value},
                             [&](Markers pair) { return holds(pair.open) || holds(pair.close); });
}

const CallSyntax *callSyntaxOf(const ChatTemplate &chat) {
  auto isMentioned = [&](std::string_view sign) { return sign.empty() || chat.mentions(sign); };
  if (std::ranges::any_of(signsOfOthers, isMentioned))
    return nullptr;
  for (const CallSyntax &syntax : callFamilies)
    if (chat.mentions("tools") && std::ranges::all_of(syntax.signs, isMentioned))
      return &syntax;
  return nullptr;
}

const CallSyntax *callSyntaxNamed(std::string_view family) {
  const auto *found = std::ranges::find(callFamilies, family, &CallSyntax::family);
  return found == callFamilies.end() ? nullptr : found;
}

std::string listCallFamilies() {
  std::string names;
  for (const CallSyntax &syntax : callFamilies)
    names.append(names.empty() ? "" : ", ").append(syntax.family);
  return names;
}

std::optional<Markers> reasoningMarkersOf(const ChatTemplate &chat) {
  for (Markers markers : reasoningFamilies)
    if (chat.mentions(markers.open) || chat.mentions(markers.close))
      return markers;
  return std::nullopt;
}

} // namespace ingot::syntax
