// What to look for in one request's replies.
#include "runtime/syntax/Markup.h"

namespace ingot::syntax {

size_t ReplyMarkup::memoryBytes() const {
  constexpr size_t nodeBytes = 128;
  size_t bytes = 0;
  for (const auto &[tool, parameters] : tools) {
    bytes += nodeBytes + tool.size();
    for (const auto &[name, types] : parameters.declared)
      bytes += nodeBytes + name.size();
  }
  return bytes;
}

ReplyMarkup markupOf(const ReplyFormat &format, std::optional<Markers> reasoning,
                     const CallSyntax *calls, std::string_view prompt) {
  using Continues = ReplyFormat::Continues;
  ReplyMarkup markup{.reasoning = reasoning.value_or(thinkMarkers),
                     .continuesText = format.continues != Continues::Nothing,
                     .calls = format.tools.empty() ? nullptr : calls,
                     .allowsSeveralCalls = format.allowsSeveralCalls,
                     .allowsCallsAfterText = !format.schema,
                     .isConstrained = format.needsGrammar()};
  if (markup.continuesText) {
    markup.mayReason = markup.startsInReasoning = format.continues == Continues::Reasoning;
  } else if (reasoning) {
    prompt = prompt.substr(0, prompt.find_last_not_of(spaceBytes) + 1);
    markup.startsInReasoning = prompt.ends_with(reasoning->open);
    markup.mayReason = !prompt.ends_with(reasoning->close);
  }
  grammar::Grammar work;
  for (const ReplyFormat::Tool &tool : format.tools)
    markup.tools[tool.name] =
        tool.parameters ? parameterTypesOf(*tool.parameters, work) : ParameterTypes();
  return markup;
}

} // namespace ingot::syntax
