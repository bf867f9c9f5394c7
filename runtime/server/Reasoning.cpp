#include "runtime/server/Reasoning.h"

#include <algorithm>

namespace ingot::server {
namespace {

/// The line ends that the template writes around the markers of reasoning.
struct ReasoningSpacing {
  std::string afterOpen;
  std::string beforeClose;
  std::string afterClose;
};

ReasoningSpacing spacingOf(const TextModel &model) {
  auto writes = [&](std::string_view before, size_t lineEnds, std::string_view after) {
    std::string escaped;
    for (size_t count = 0; count < lineEnds; ++count)
      escaped += "\\n";
    return model.chatTemplate->mentions(fmt::format("{}{}{}", before, escaped, after)) ||
           model.chatTemplate->mentions(
               fmt::format("{}{}{}", before, std::string(lineEnds, '\n'), after));
  };
  std::string_view close = model.reasoning.close;
  return {.afterOpen = writes(model.reasoning.open, 1, "") ? "\n" : "",
          .beforeClose = writes("", 1, close) ? "\n" : "",
          .afterClose = std::string(size_t{writes(close, 1, "")} + writes(close, 2, ""), '\n')};
}

/// Of the levels that the template takes, the nearest; of two, the higher.
std::optional<std::string_view> nearestEffort(std::string_view effort,
                                              const TemplateHabits &habits) {
  auto rankOf = [](std::string_view level) {
    return std::ranges::find(effortLevels, level) - std::begin(effortLevels);
  };
  std::optional<std::string_view> nearest;
  auto distanceOf = [&](std::string_view level) {
    return std::abs(rankOf(level) - rankOf(effort));
  };
  for (std::string_view level : habits.efforts)
    if (level != "none" && (!nearest || distanceOf(level) <= distanceOf(*nearest)))
      nearest = level;
  return nearest;
}

/// Returns the budget that stands for an effort which the template cannot express.
std::optional<int64_t> readEffort(Fields &request, const TextModel &model,
                                  const TemplateHabits &habits, Json &variables) {
  std::optional<std::string> effort =
      request.choice("reasoning_effort", {"none", "minimal", "low", "medium", "high", "xhigh",
                                          "max", "auto", "default"});
  if (!effort || effort == "auto" || effort == "default")
    return std::nullopt;
  bool hasSwitch = model.chatTemplate->mentions("enable_thinking");
  if (hasSwitch)
    variables.emplace("enable_thinking", effort != "none");
  if (effort == "none") {
    if (std::ranges::count(habits.efforts, "none") > 0)
      variables.emplace("reasoning_effort", "none");
    return hasSwitch && variables["enable_thinking"] == true ? std::nullopt
                                                             : std::optional<int64_t>(0);
  }
  if (std::optional<std::string_view> level = nearestEffort(*effort, habits)) {
    variables.emplace("reasoning_effort", std::string(*level));
    return std::nullopt;
  }
  if (!model.reasons && !hasSwitch)
    request.noteIgnored("reasoning_effort");
  constexpr int64_t minimalTokens = 512;
  constexpr int64_t lowTokens = 2048;
  if (effort == "minimal" || effort == "low")
    return effort == "low" ? lowTokens : minimalTokens;
  return std::nullopt;
}

std::string_view withoutLeadingSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \n"), text.size()));
}

} // namespace

std::optional<ReasoningLimit> readReasoning(Fields &request, const TextModel &model,
                                            const TemplateHabits &habits, Json &variables) {
  std::optional<int64_t> budget = readEffort(request, model, habits, variables);
  // After our own name come llama-server's two and vLLM's.
  for (const char *name : {"thinking_token_budget", "thinking_budget_tokens",
                           "reasoning_budget_tokens", "reasoning_budget"})
    if (int64_t tokens = request.integer(name, -1, INT64_MAX).value_or(-1); tokens >= 0)
      budget = tokens;
  if (model.reasoningBudget)
    budget = std::min(*model.reasoningBudget, budget.value_or(INT64_MAX));
  if (!budget || !model.reasons)
    return std::nullopt;
  Result<std::vector<uint32_t>> ending = model.tokenizer.encode(
      spacingOf(model).beforeClose + std::string(model.reasoning.close), {.addBos = false});
  if (ending && !ending->empty())
    return ReasoningLimit{*budget, std::move(*ending)};
  request.refuse("reasoning_budget", "cannot be kept, as the vocabulary cannot spell the marker "
                                     "that ends reasoning");
  return std::nullopt;
}

ReplyFormat::Continues beginReply(std::string &prompt, const Message &start, const TextModel &model,
                                  const TemplateHabits &habits) {
  using Continues = ReplyFormat::Continues;
  std::string_view open = model.reasoning.open;
  std::string_view close = model.reasoning.close;
  std::string_view reasoning = start.reasoning;
  std::string_view text = start.texts.front();
  bool hasReasoning = !reasoning.empty();
  bool endsInReasoning = hasReasoning && text.empty();
  // A client may spell the markers itself.
  if (!hasReasoning && model.reasons && withoutLeadingSpace(text).starts_with(open)) {
    reasoning = withoutLeadingSpace(withoutLeadingSpace(text).substr(open.size()));
    size_t end = reasoning.find(close);
    hasReasoning = true;
    endsInReasoning = end == reasoning.npos;
    text = endsInReasoning ? "" : withoutLeadingSpace(reasoning.substr(end + close.size()));
    reasoning = reasoning.substr(0, end);
  }
  if (!hasReasoning && text.empty())
    return Continues::Nothing;

  std::string_view trimmed = std::string_view(prompt).substr(0, prompt.find_last_not_of(" \n") + 1);
  bool isOpen = model.reasons && trimmed.ends_with(open);
  bool isClosed = model.reasons && trimmed.ends_with(close);
  if (!hasReasoning && !isOpen) {
    prompt.append(isClosed ? "" : habits.replyLead).append(text);
    return Continues::Content;
  }
  ReasoningSpacing spacing = spacingOf(model);
  // The empty reasoning with which a template turns it off gives way to the client's.
  if (size_t at = prompt.rfind(open);
      isClosed && at != prompt.npos &&
      withoutLeadingSpace(trimmed.substr(at + open.size())) == close)
    prompt.erase(at);
  if (!isOpen)
    prompt.append(open).append(spacing.afterOpen);
  prompt.append(reasoning);
  if (endsInReasoning)
    return Continues::Reasoning;
  prompt.append(reasoning.ends_with('\n') ? "" : spacing.beforeClose);
  prompt.append(close).append(spacing.afterClose).append(text);
  return Continues::Content;
}

} // namespace ingot::server
