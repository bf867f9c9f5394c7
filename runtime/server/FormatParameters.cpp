// What form a request demands of its replies: `response_format`, `tools` and `tool_choice`.
#include "runtime/server/FormatParameters.h"

#include "runtime/server/Limits.h"
#include "runtime/syntax/ReplyGrammar.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace ingot::server {
namespace {

using Tool = ReplyFormat::Tool;

const Json &anyObject() {
  static const Json schema = {{"type", "object"}};
  return schema;
}

/// Reads `{"type": "function", "function": {...}}`, and returns the inner object.
Fields functionOf(Fields &tool) {
  tool.choice("type", {"function"});
  return tool.object("function");
}

/// Leaves only the tools that `entries` name.
void keepTools(std::vector<Fields> entries, ReplyFormat &format) {
  std::set<std::string> names;
  for (Fields &entry : entries) {
    Fields function = functionOf(entry);
    std::string name = function.requiredText("name");
    if (std::ranges::count(format.tools, name, &Tool::name) == 0) {
      function.refuse("name", fmt::format("is '{}', which is not in 'tools'", name));
      return;
    }
    names.insert(name);
    // Clients repeat a whole tool here.
    function.pass({"description", "parameters", "strict"});
    function.ignoreRest();
    entry.ignoreRest();
  }
  std::erase_if(format.tools, [&](const Tool &tool) { return !names.contains(tool.name); });
}

void readToolChoice(Fields &request, ReplyFormat &format) {
  if (request.hasText("tool_choice") || !request.has("tool_choice")) {
    auto mode = request.choice("tool_choice", {"none", "auto", "required"});
    format.mustCall = mode == "required";
    if (mode == "none")
      format.tools.clear();
    return;
  }
  Fields choice = request.object("tool_choice");
  if (choice.choice("type", {"function", "allowed_tools"}) == "allowed_tools") {
    Fields allowed = choice.object("allowed_tools");
    allowed.requiredText("mode");
    if (!allowed.has("tools"))
      allowed.refuse("tools", "is required");
    format.mustCall = allowed.choice("mode", {"auto", "required"}) == "required";
    keepTools(allowed.objects("tools"), format);
    allowed.ignoreRest();
    choice.ignoreRest();
  } else {
    keepTools({choice}, format);
    format.mustCall = true;
    format.allowsSeveralCalls = false;
  }
}

ApiResult<grammar::Grammar> buildGrammar(const ReplyFormat &format,
                                         const syntax::ReplyMarkup &markup, IgnoredNames &ignored) {
  auto refuse = [](bool isInTools, const std::string &reason) {
    return badParameter(isInTools ? "tools" : "response_format",
                        "has a schema that cannot be enforced: " + reason);
  };
  grammar::Keywords unenforced;
  auto grammar = syntax::buildReplyGrammar(format, markup, unenforced);
  if (!grammar)
    return refuse(grammar.error().isInTools, grammar.error().message);
  if (ignored.isStrict() && !unenforced.empty())
    return refuse(
        !format.schema || format.mustCall,
        fmt::format("no grammar holds a reply to its '{}', which the server's --strict demands",
                    *unenforced.begin()));
  for (const std::string &keyword : unenforced)
    ignored.add("schema." + keyword);
  return std::move(*grammar);
}

} // namespace

void readResponseFormat(Fields &request, ReplyFormat &reply) {
  // This is llama-server's own name.
  reply.schema = request.any("json_schema");
  if (!request.has("response_format"))
    return;
  if (reply.schema)
    request.refuse("json_schema", "cannot be combined with 'response_format'");
  Fields format = request.object("response_format");
  format.requiredText("type");
  auto type = format.choice("type", {"text", "json_object", "json_schema"});
  if (type == "json_object") {
    // llama.cpp's clients put a schema here.
    reply.schema = format.has("schema") ? format.any("schema") : &anyObject();
  } else if (type == "json_schema") {
    Fields described = format.object("json_schema");
    if (!format.has("json_schema"))
      format.refuse("json_schema", "is required");
    reply.schema = described.has("schema") ? described.any("schema") : &anyObject();
    reply.isSchemaStrict = described.flag("strict").value_or(false);
    described.pass({"name", "description"});
    described.ignoreRest();
  }
  format.ignoreRest();
}

void readTools(Fields &request, ReplyFormat &format) {
  std::vector<Fields> entries = request.objects("tools");
  if (entries.size() > maxTools) {
    request.refuse("tools", fmt::format("has {} items; the limit is {}", entries.size(), maxTools));
    return;
  }
  for (Fields &entry : entries) {
    Fields function = functionOf(entry);
    Tool tool{.name = function.requiredText("name"),
              .isStrict = function.flag("strict").value_or(false)};
    if (tool.name.empty() || std::ranges::count(format.tools, tool.name, &Tool::name) > 0)
      function.refuse("name", "should be neither empty nor that of another tool");
    if (function.has("parameters")) {
      Fields parameters = function.object("parameters");
      parameters.choice("type", {"object"});
      tool.parameters = &parameters.json();
    }
    format.tools.push_back(std::move(tool));
  }
  format.allowsSeveralCalls = request.flag("parallel_tool_calls").value_or(true);
  readToolChoice(request, format);
  if (format.mustCall && format.tools.empty())
    request.refuse("tool_choice", "demands a call, but there are no tools");
}

ApiStatus applyReplyFormat(const ReplyFormat &format, const TextModel &model,
                           std::string_view prompt, TextRequest &asked, IgnoredNames &ignored) {
  if (format.schema && !format.mustCall && format.continues == ReplyFormat::Continues::Content)
    return badParameter("response_format",
                        "cannot hold for a reply that continues the text of the last message");
  Charge &charge = asked.charge;
  // A short schema can reach the limits on work and states, and nothing tells that beforehand. So
  // this loan only keeps the schemas that are read at once to two. One at the limits takes about
  // 50 MB, which this covers in the default budget.
  Charge loan;
  if (format.schema || !format.tools.empty()) {
    INGOT_ASSIGN(loan, charge.borrow(charge.budgetSize() / 8, "the reading of schemas"));
  }
  auto markup = std::make_shared<syntax::ReplyMarkup>();
  if (asked.isChat)
    *markup = markupOf(format, model.reasons ? std::optional(model.reasoning) : std::nullopt,
                       model.calls, prompt);
  if (format.needsGrammar()) {
    INGOT_ASSIGN(grammar::Grammar grammar, buildGrammar(format, *markup, ignored));
    asked.grammar = std::make_shared<grammar::Grammar>(std::move(grammar));
  }
  loan = {};
  asked.markup = markup;
  INGOT_TRY(charge.add(markup->memoryBytes(), "the tools"));
  return charge.add(asked.grammar ? asked.grammar->memoryBytes() : 0, "the grammar");
}

} // namespace ingot::server
