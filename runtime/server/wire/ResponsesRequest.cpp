#include "runtime/server/wire/ResponsesRequest.h"

#include "runtime/server/Limits.h"
#include "runtime/server/wire/ChatBody.h"

namespace ingot::server {
namespace {

class ResponsesReader {
public:
  ResponsesReader(Fields &request, ChatBody &body, ResponsesContext &context)
      : request(request), body(body), context(context) {}

  void read() {
    readState();
    readTools(request);
    readToolChoice();
    readInput();
    readText();
    readReasoning();
    if (const Json *most = request.any("max_output_tokens"))
      body.set("max_completion_tokens", *most, "max_output_tokens");
    context.streams = request.flag("stream").value_or(false);
    body.set("stream", context.streams, "stream");
    // It limits the calls of OpenAI's own tools.
    request.pass({"max_tool_calls"});
    // All that else can be included belongs to those tools, or is reasoning, which is given as
    // text.
    if (const Json *wanted = request.any("include");
        wanted && std::ranges::count(*wanted, Json("message.output_text.logprobs")) > 0)
      request.refuse("include", "asks for logprobs, which only /v1/chat/completions gives");
  }

private:
  void readState() {
    for (const char *name : {"previous_response_id", "conversation", "prompt"})
      if (request.any(name))
        request.refuse(name, storesNothing);
    request.onlyNeutral("background", {false});
    if (request.flag("store").value_or(false))
      leaveOut(request, "store");
    // These two act only when the context is full, and the client then gets an error.
    if (request.choice("truncation", {"auto", "disabled"}) == "auto")
      leaveOut(request, "truncation");
    if (request.any("context_management"))
      leaveOut(request, "context_management");
  }

  /// Templates know no namespaces, so the model sees one as a part of its tools' names.
  static std::string shownName(const std::string &group, const std::string &name) {
    return group.empty() || group.ends_with("__") ? group + name : group + "__" + name;
  }

  static std::string shownName(Fields &named) {
    return shownName(named.text("namespace").value_or(""), named.requiredText("name"));
  }

  void readTools(Fields &holder) {
    for (Fields &tool : holder.objects("tools")) {
      if (tool.requiredText("type") != "namespace") {
        readTool(tool, "", "");
        continue;
      }
      std::string group = tool.requiredText("name");
      if (group.size() > maxNamespaceBytes)
        return tool.refuse("name", fmt::format("may have {} bytes", maxNamespaceBytes));
      std::string preface = tool.text("description").value_or("");
      for (Fields &member : tool.objects("tools"))
        readTool(member, group, std::exchange(preface, {}));
      tool.ignoreRest();
    }
  }

  void readTool(Fields &tool, const std::string &group, std::string description) {
    std::string type = tool.requiredText("type");
    // The others are run by OpenAI's servers, or have a schema that only its models know. Codex
    // offers web search unasked.
    if (type != "function" && type != "custom")
      return leaveOut(tool, type);
    if (context.tools.size() == maxTools)
      return request.refuse("tools", fmt::format("has more tools than the limit of {}", maxTools));
    auto describe = [&](const std::string &text) {
      description.append(description.empty() || text.empty() ? "" : "\n\n").append(text);
    };
    describe(tool.text("description").value_or(""));
    std::string name = tool.requiredText("name");
    Json function = {{"name", shownName(group, name)}, {"description", ""}};
    if (type == "custom") {
      if (Fields format = tool.object("format"); format.text("type") == "grammar") {
        // The model is shown the grammar, and is not held to it.
        describe(fmt::format("The parameter '{}' must match this {} grammar:\n{}", customParameter,
                             format.requiredText("syntax"), format.requiredText("definition")));
        leaveOut(tool, "format");
      }
      Json &parameters = function["parameters"] = {{"type", "object"}};
      parameters["properties"][std::string(customParameter)] = {
          {"type", "string"}, {"description", "The tool's input, as plain text."}};
      parameters["required"].push_back(customParameter);
    } else if (tool.has("parameters")) {
      function["parameters"] = tool.object("parameters").json();
    }
    if (tool.flag("strict").value_or(false))
      function["strict"] = true;
    // Every tool is shown at once.
    tool.pass({"defer_loading"});
    tool.ignoreRest();
    function["description"] = std::move(description);
    context.tools[shownName(group, name)] = {name, group, type == "custom"};
    body.addTool(std::move(function), tool);
  }

  static Json nameTool(Fields &named) {
    named.requiredText("type");
    named.choice("type", {"function", "custom"});
    Json chosen = {{"type", "function"}};
    chosen["function"]["name"] = shownName(named);
    return chosen;
  }

  void readToolChoice() {
    if (!request.has("tool_choice") || request.hasText("tool_choice"))
      return;
    Fields choice = request.object("tool_choice");
    if (choice.text("type") != "allowed_tools")
      return body.set("tool_choice", nameTool(choice), "tool_choice");
    Json allowed = {{"mode", choice.requiredText("mode")}, {"tools", Json::array()}};
    for (Fields &named : choice.objects("tools"))
      allowed["tools"].push_back(nameTool(named));
    body.set("tool_choice", {{"type", "allowed_tools"}, {"allowed_tools", std::move(allowed)}},
             "tool_choice");
  }

  void readInput() {
    if (std::string instructions = request.text("instructions").value_or("");
        !instructions.empty()) {
      body.startMessage("system", "instructions");
      body.addText(std::move(instructions));
    }
    if (!request.has("input"))
      request.refuse("input", "is required");
    if (request.hasText("input")) {
      body.startMessage("user", "input");
      return body.addText(request.requiredText("input"));
    }
    for (Fields &item : request.objects("input"))
      readItem(item);
  }

  void readItem(Fields &item) {
    bool isReference = !item.has("type") && !item.has("role") && item.has("id");
    if (isReference || item.text("type") == "item_reference")
      return item.refuse("id", storesNothing);
    std::string type =
        item.choice("type", {"message", "reasoning", "function_call", "function_call_output",
                             "custom_tool_call", "custom_tool_call_output", "additional_tools",
                             "web_search_call"})
            .value_or("message");
    if (type == "message") {
      readMessage(item);
    } else if (type.ends_with("_output")) {
      body.startToolResult(item.text("call_id").value_or(""), item.ownPath());
      item.pass({"name", "namespace"});
      readParts(item, "output");
    } else if (type == "additional_tools") {
      item.pass({"role"});
      readTools(item);
    } else if (type == "web_search_call") {
      // It says only that a search took place.
      return leaveOut(item, type);
    } else if (type == "reasoning") {
      readEarlierReasoning(item);
    } else {
      Json arguments = type == "function_call"
                           ? Json(item.requiredText("arguments"))
                           : Json{{customParameter, item.requiredText("input")}};
      body.joinMessage("assistant", item.ownPath());
      body.addCall(item.requiredText("call_id"), shownName(item), std::move(arguments));
    }
    // Clients copy these from a response.
    item.pass({"id", "status", "phase", "caller", "parsed_arguments"});
    item.ignoreRest();
  }

  void readMessage(Fields &item) {
    item.requiredText("role");
    auto role = item.choice("role", {"user", "assistant", "system", "developer"});
    // The reasoning, the text and the calls of one reply come as items of their own.
    if (role == "assistant")
      body.joinMessage(*role, item.ownPath());
    else
      body.startMessage(role.value_or("user"), item.ownPath());
    readParts(item, "content");
  }

  void readEarlierReasoning(Fields &item) {
    std::vector<Fields> parts = item.objects("content");
    item.pass({"summary"});
    if (parts.empty())
      parts = item.objects("summary");
    for (Fields &part : parts) {
      body.joinMessage("assistant", item.ownPath());
      body.addReasoning(part.requiredText("text"));
    }
  }

  void readParts(Fields &item, std::string_view name) {
    if (!item.has(name) || item.hasText(name))
      return body.addText(item.requiredText(name));
    for (Fields &part : item.objects(name)) {
      part.requiredText("type");
      auto type = part.choice(
          "type", {"input_text", "output_text", "text", "refusal", "input_image", "input_file"});
      if (type == "input_file") {
        body.addUnreadable("a file", part);
        continue;
      }
      if (type == "input_image")
        body.addImage(part.requiredText("image_url"), part);
      else if (type)
        body.addText(part.requiredText(type == "refusal" ? "refusal" : "text"));
      // The encoder has one resolution, and clients copy the others from a response.
      part.pass({"detail", "annotations", "logprobs", "parsed"});
      part.ignoreRest();
    }
  }

  void readText() {
    Fields text = request.object("text");
    if (text.has("format")) {
      Fields format = text.object("format");
      Json wanted = {{"type", format.requiredText("type")}};
      if (format.choice("type", {"text", "json_object", "json_schema"}) == "json_schema") {
        Json &described = wanted["json_schema"] = Json::object();
        for (const char *name : {"name", "description", "schema", "strict"})
          if (const Json *value = format.any(name))
            described[name] = *value;
      }
      body.set("response_format", std::move(wanted), "text.format");
      format.ignoreRest();
    }
    if (text.text("verbosity").value_or("medium") != "medium")
      leaveOut(text, "verbosity");
    text.ignoreRest();
  }

  void readReasoning() {
    Fields reasoning = request.object("reasoning");
    if (auto effort = reasoning.text("effort"))
      body.set("reasoning_effort", *effort, "reasoning.effort");
    // The reasoning itself is given, and never a summary.
    for (const char *name : {"summary", "generate_summary"})
      if (reasoning.text(name).value_or("auto") != "auto")
        leaveOut(reasoning, name);
    reasoning.ignoreRest();
  }

  static constexpr std::string_view storesNothing =
      "is not supported, as the server stores nothing; send the whole conversation in 'input'";

  Fields &request;
  ChatBody &body;
  ResponsesContext &context;
};

/// Each with what stands for it if the request has none.
constexpr std::pair<std::string_view, std::string_view> repeatedMembers[] = {
    {"instructions", "null"},
    {"max_output_tokens", "null"},
    {"metadata", "{}"},
    {"parallel_tool_calls", "true"},
    {"previous_response_id", "null"},
    {"reasoning", "null"},
    {"temperature", "null"},
    {"text", R"({"format":{"type":"text"}})"},
    {"tool_choice", R"("auto")"},
    {"tools", "[]"},
    {"top_p", "null"},
};

} // namespace

ApiResult<Fields> translateResponses(Fields request, const TextModel &model,
                                     ResponsesContext &context, Origins &origins, Charge &charge) {
  INGOT_ASSIGN(ChatBody body, ChatBody::create(request, model));
  ResponsesReader(request, body, context).read();
  size_t bytes = 0;
  for (auto [name, absent] : repeatedMembers) {
    context.repeated.emplace_back(
        name, request.has(name) ? toText(request.json()[std::string(name)]) : std::string(absent));
    bytes += context.repeated.back().second.size();
  }
  for (const auto &[shown, tool] : context.tools)
    bytes += sizeof(tool) + 2 * shown.size();
  INGOT_ASSIGN(Fields chat, std::move(body).finish(request, origins, charge));
  origins.add("messages", "input");
  INGOT_TRY(charge.add(bytes, "the tools"));
  return chat;
}

} // namespace ingot::server
