// What form a request demands of its replies: `response_format`, `tools` and `tool_choice`.
#include "runtime/server/ReplyFormat.h"

#include "runtime/grammar/JsonSchema.h"
#include "runtime/grammar/JsonText.h"
#include "runtime/server/Limits.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::server {
namespace {

using grammar::deadEnd;
using grammar::ruleEnd;
using grammar::State;
using grammar::unbounded;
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

bool takesString(const Json &property) {
  auto type = property.find("type");
  if (type != property.end())
    return std::count(type->begin(), type->end(), Json("string")) > 0;
  auto hasAny = [&](const char *keyword, auto holds) {
    auto items = property.find(keyword);
    return items != property.end() && std::any_of(items->begin(), items->end(), holds);
  };
  auto isString = [](const Json &value) { return value.is_string(); };
  return hasAny("anyOf", takesString) || hasAny("oneOf", takesString) || hasAny("enum", isString) ||
         (property.contains("const") && property["const"].is_string());
}

class GrammarBuilder {
public:
  GrammarBuilder(const ReplyFormat &format, const ReplyMarkup &markup, IgnoredNames &ignored)
      : format(format), markup(markup), ignored(ignored), space(grammar::whiteSpace(grammar)) {}

  ApiResult<std::shared_ptr<const grammar::Grammar>> build() && {
    INGOT_ASSIGN(State answer, buildAnswer());
    State start = grammar.call(space, answer);
    if (format.mayReason) {
      State reasoning = grammar.textThrough(markup.reasoning.close, start);
      State opened = grammar.call(space, grammar.text(markup.reasoning.open, reasoning));
      start = markup.startsInReasoning ? reasoning : grammar.either(start, opened);
    }
    if (Status status = grammar.finish(start); !status)
      return refuse(format.schema && !format.mustCall ? "response_format" : "tools",
                    status.error());
    return std::make_shared<grammar::Grammar>(std::move(grammar));
  }

private:
  static tl::unexpected<ApiError> refuse(const std::string &parameter, const Error &error) {
    return badParameter(parameter, "has a schema that cannot be enforced: " + error.message);
  }

  Result<State> addSchema(const Json &schema, bool isStrict) {
    grammar::Keywords keywords;
    INGOT_ASSIGN(State rule, grammar::addJsonSchema(grammar, schema, keywords));
    if ((isStrict || ignored.isStrict()) && !keywords.empty())
      return fail("no grammar holds a reply to its '{}', which {} demands", *keywords.begin(),
                  isStrict ? "'strict'" : "the server's --strict");
    for (const std::string &keyword : keywords)
      ignored.add("schema." + keyword);
    return rule;
  }

  ApiResult<State> buildAnswer() {
    INGOT_ASSIGN(State call, buildCall());
    bool isHermes = markup.toolStyle == ToolStyle::Hermes;
    if (isHermes && !format.mustCall && !format.schema) {
      State text = grammar.declare();
      State afterOpen = grammar.call(call, text);
      grammar.define(text, grammar.textThrough(callMarkers.open, afterOpen, ruleEnd));
      return text;
    }
    State calls = call;
    if (isHermes) {
      State marked = grammar.text(callMarkers.open, call);
      uint32_t more = format.allowsSeveralCalls ? unbounded : 0;
      calls = grammar.call(marked, grammar.repeat(grammar.call(space, marked), 0, more, ruleEnd));
    }
    if (format.mustCall)
      return calls;
    if (!format.schema)
      return grammar.either(calls, textThatIsNoCall());
    Result<State> content = addSchema(*format.schema, format.isSchemaStrict);
    if (!content)
      return refuse("response_format", content.error());
    return grammar.either(calls, *content);
  }

  /// In Llama's style, that is text that does not start with a brace.
  State textThatIsNoCall() {
    State rest = grammar.repeat(grammar.bytes(0, UINT8_MAX, ruleEnd), 0, unbounded, ruleEnd);
    State first =
        grammar.either(grammar.bytes('!', '{' - 1, rest), grammar.bytes('{' + 1, UINT8_MAX, rest));
    return grammar.either(ruleEnd, first);
  }

  /// Each text may be followed by white space.
  State spaced(std::initializer_list<std::string_view> texts, State next) {
    for (auto text = std::rbegin(texts); text != std::rend(texts); ++text)
      next = grammar.text(*text, grammar.call(space, next));
    return next;
  }

  /// A rule for a call of any tool, from after its opening marker.
  ApiResult<State> buildCall() {
    bool isHermes = markup.toolStyle == ToolStyle::Hermes;
    State end = isHermes ? spaced({"}"}, grammar.text(callMarkers.close, ruleEnd))
                         : grammar.text("}", ruleEnd);
    end = grammar.call(space, end);
    State ways = deadEnd;
    for (const Tool &tool : format.tools) {
      Result<State> arguments = addSchema(schemaOf(tool), tool.isStrict);
      if (!arguments)
        return refuse("tools", {fmt::format("in '{}', {}", tool.name, arguments.error().message)});
      std::string name = toText(Json(tool.name)) + ",";
      std::string_view key = isHermes ? R"("arguments":)" : R"("parameters":)";
      ways = grammar.either(ways, spaced({name, key}, grammar.call(*arguments, end)));
    }
    return grammar.call(space, spaced({"{", R"("name":)"}, ways));
  }

  Json schemaOf(const Tool &tool) const {
    if (!tool.isStrict && !format.mustCall)
      return anyObject();
    if (!tool.parameters || tool.parameters->empty())
      return {{"const", Json::object()}};
    Json schema = *tool.parameters;
    schema.emplace("type", "object");
    return schema;
  }

  const ReplyFormat &format;
  const ReplyMarkup &markup;
  IgnoredNames &ignored;
  grammar::Grammar grammar;
  State space;
};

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

ToolNames toolNamesOf(const ReplyFormat &format) {
  ToolNames names;
  for (const Tool &tool : format.tools) {
    std::set<std::string> &strings = names[tool.name];
    if (!tool.parameters || !tool.parameters->contains("properties"))
      continue;
    for (const auto &property : (*tool.parameters)["properties"].items())
      if (takesString(property.value()))
        strings.insert(property.key());
  }
  return names;
}

ApiResult<std::shared_ptr<const grammar::Grammar>> buildGrammar(const ReplyFormat &format,
                                                                const ReplyMarkup &markup,
                                                                Charge &charge,
                                                                IgnoredNames &ignored) {
  if (!format.schema && !format.mustCall && std::ranges::none_of(format.tools, &Tool::isStrict))
    return nullptr;
  // A short schema can reach the limit on states, and nothing tells that beforehand. So this loan
  // only keeps the grammars that are built at once to a few.
  INGOT_ASSIGN(Charge loan, charge.borrow(charge.budgetSize() / 16, "the building of a grammar"));
  INGOT_ASSIGN(auto grammar, GrammarBuilder(format, markup, ignored).build());
  loan = {};
  INGOT_TRY(charge.add(grammar->memoryBytes(), "the grammar"));
  return grammar;
}

} // namespace ingot::server
