#include "runtime/server/wire/AnthropicRequest.h"

#include "runtime/server/TextRequest.h"
#include "runtime/server/wire/ChatBody.h"

namespace ingot::server {
namespace {

/// Claude Code starts its system prompt with `x-anthropic-billing-header: a=1; b=2;`. That changes
/// with each request, so no prefix would ever be found in the cache.
std::string withoutBillingLine(std::string text) {
  constexpr std::string_view start = "x-anthropic-billing-header:";
  if (!text.starts_with(start))
    return text;
  size_t field = start.size();
  while ((field = text.find_first_not_of(' ', field)) != text.npos) {
    size_t end = text.find_first_of("; \r\n", field);
    if (text.find('=', field) >= end || (end != text.npos && text[end] == ' '))
      break;
    field = end != text.npos && text[end] == ';' ? end + 1 : end;
  }
  text.erase(0, text.find_first_not_of("\r\n", field));
  return text;
}

class AnthropicReader {
public:
  AnthropicReader(Fields &request, ChatBody &body) : request(request), body(body) {}

  void read() {
    readSystem();
    if (!request.has("messages"))
      request.refuse("messages", "is required");
    std::vector<Fields> messages = request.objects("messages");
    if (messages.empty())
      request.refuse("messages", "should hold at least one message");
    for (Fields &message : messages) {
      readMessage(message);
      finishBlock(message);
    }
    readTools();
    readToolChoice();
    readOutputConfig();
    readThinking();
    if (const Json *stops = request.any("stop_sequences"))
      body.set("stop", *stops, "stop_sequences");
    if (auto user = request.object("metadata").text("user_id"))
      body.set("user", *user, "metadata.user_id");
    // Every prefix is cached, and there is one place and one speed.
    request.pass({"cache_control", "inference_geo", "service_tier", "speed"});
    request.onlyNeutral("mcp_servers", {Json::array()});
    request.onlyNeutral("container");
    // It lets a server drop old parts of the conversation. Claude Code always sends it.
    if (request.any("context_management"))
      leaveOut(request, "context_management");
  }

private:
  static void finishBlock(Fields &block) {
    block.pass({"cache_control"});
    block.ignoreRest();
  }

  void readSystem() {
    auto add = [&](std::string given) {
      if (std::string text = withoutBillingLine(std::move(given)); !text.empty()) {
        body.joinMessage("system", "system");
        body.addText(std::move(text));
      }
    };
    if (request.hasText("system"))
      return add(request.requiredText("system"));
    for (Fields &block : request.objects("system")) {
      block.choice("type", {"text"});
      add(block.requiredText("text"));
      block.pass({"citations"});
      finishBlock(block);
    }
  }

  void readMessage(Fields &message) {
    message.requiredText("role");
    std::string role = message.choice("role", {"user", "assistant", "system"}).value_or("user");
    if (!message.has("content"))
      message.refuse("content", "is required");
    // Messages of one role in a row are one turn.
    auto join = [&] { body.joinMessage(role, message.ownPath()); };
    if (message.hasText("content") || !message.has("content") || message.any("content")->empty()) {
      join();
      return readParts(message);
    }
    for (Fields &block : message.objects("content")) {
      std::string type = block.requiredText("type");
      if (type == "tool_result" && role == "user") {
        readResult(block);
        continue;
      }
      join();
      if (type == "tool_use" && role == "assistant") {
        body.addCall(block.requiredText("id"), block.requiredText("name"),
                     block.object("input").json());
        block.pass({"caller"});
        finishBlock(block);
      } else if (type == "thinking" && role == "assistant") {
        body.addReasoning(block.requiredText("thinking"));
        block.pass({"signature"});
        finishBlock(block);
      } else if (type != "redacted_thinking") {
        readPart(block);
      }
    }
  }

  void readResult(Fields &block) {
    body.startToolResult(block.requiredText("tool_use_id"), block.ownPath());
    // Templates have no place for the flag, and without it a failure may read as a success.
    if (block.flag("is_error").value_or(false))
      body.addText("[The tool failed.]");
    readParts(block);
    finishBlock(block);
  }

  /// The `content` of `holder`, which is a string or blocks that are neither calls nor results.
  void readParts(Fields &holder) {
    if (holder.hasText("content"))
      return body.addText(holder.requiredText("content"));
    for (Fields &block : holder.objects("content"))
      readPart(block);
  }

  void readPart(Fields &block) {
    block.requiredText("type");
    auto type =
        block.choice("type", {"text", "image", "document", "search_result", "tool_reference"});
    if (type == "text") {
      body.addText(block.requiredText("text"));
      // Clients copy these from a response.
      block.pass({"citations", "parsed_output"});
    } else if (type == "image") {
      readImage(block);
    } else if (type == "document") {
      readDocument(block);
    } else if (type == "search_result") {
      for (const char *name : {"title", "source"})
        body.addText(block.requiredText(name));
      readParts(block);
    } else if (type == "tool_reference") {
      // Every tool has been shown already.
      body.addText(block.requiredText("tool_name"));
    }
    finishBlock(block);
  }

  void readImage(Fields &block) {
    Fields source = block.object("source");
    source.requiredText("type");
    if (source.choice("type", {"base64", "url"}) == "url")
      return body.addImage(source.requiredText("url"), block);
    // The bytes say what the format is.
    body.addImage("data:;base64," + source.requiredText("data"), block);
  }

  void readDocument(Fields &block) {
    Fields source = block.object("source");
    std::string type = source.requiredText("type");
    if (type != "text" && type != "content")
      return body.addUnreadable("a PDF or another file", block);
    for (const char *name : {"title", "context"})
      body.addText(block.text(name).value_or(""));
    if (type == "text")
      body.addText(source.requiredText("data"));
    else
      readParts(source);
  }

  void readTools() {
    std::vector<Fields> tools = request.objects("tools");
    size_t leftOut = 0;
    for (Fields &tool : tools) {
      // The others are run by Anthropic's servers, or have a schema that only its models know.
      if (std::string type = tool.text("type").value_or("custom"); type != "custom") {
        leaveOut(tool, type);
        ++leftOut;
        continue;
      }
      Json function = {{"name", tool.requiredText("name")},
                       {"description", tool.text("description").value_or("")}};
      if (!tool.has("input_schema"))
        tool.refuse("input_schema", "is required");
      function["parameters"] = tool.object("input_schema").json();
      if (tool.flag("strict").value_or(false))
        function["strict"] = true;
      if (tool.any("input_examples"))
        tool.noteIgnored("input_examples");
      // Every tool is shown at once, and its arguments are sent as they are written.
      tool.pass({"defer_loading", "eager_input_streaming"});
      finishBlock(tool);
      body.addTool(std::move(function), tool);
    }
    // This is how Claude Code searches the web. A model without the tool would make results up.
    if (leftOut > 0 && leftOut == tools.size())
      request.refuse("tools", "has only tools of Anthropic's own, which this server lacks");
  }

  void readToolChoice() {
    if (!request.has("tool_choice"))
      return;
    Fields choice = request.object("tool_choice");
    choice.requiredText("type");
    std::string type = choice.choice("type", {"auto", "any", "tool", "none"}).value_or("auto");
    Json chosen = type == "any" ? "required" : type;
    if (type == "tool") {
      chosen = {{"type", "function"}};
      chosen["function"]["name"] = choice.requiredText("name");
    }
    body.set("tool_choice", std::move(chosen), "tool_choice");
    if (choice.flag("disable_parallel_tool_use").value_or(false))
      body.set("parallel_tool_calls", false, "tool_choice");
    choice.ignoreRest();
  }

  /// `output_format` is the older place of `output_config.format`.
  void readOutputConfig() {
    readFormat(request, "output_format");
    Fields config = request.object("output_config");
    readFormat(config, "format");
    if (auto effort = config.text("effort"))
      body.set("reasoning_effort", *effort, "output_config.effort");
    config.ignoreRest();
  }

  void readFormat(Fields &holder, std::string_view name) {
    if (!holder.has(name))
      return;
    Fields format = holder.object(name);
    format.choice("type", {"json_schema"});
    if (!format.has("schema"))
      format.refuse("schema", "is required");
    Json wanted = {{"type", "json_schema"}};
    wanted["json_schema"]["schema"] = format.object("schema").json();
    body.set("response_format", std::move(wanted), format.ownPath());
    format.ignoreRest();
  }

  /// Without `thinking`, the model does as its template does by default.
  void readThinking() {
    if (!request.has("thinking"))
      return;
    Fields thinking = request.object("thinking");
    thinking.requiredText("type");
    if (thinking.choice("type", {"enabled", "adaptive", "between_tools", "disabled"}) ==
        "disabled") {
      body.set("reasoning_effort", "none", "thinking");
    } else {
      Json variables = request.object("chat_template_kwargs").json();
      variables.emplace("enable_thinking", true);
      body.set("chat_template_kwargs", std::move(variables), "chat_template_kwargs");
    }
    if (auto budget = thinking.integer("budget_tokens", 0, INT32_MAX))
      body.set("reasoning_budget", *budget, "thinking.budget_tokens");
    // The text is all that the next turn gets back of the reasoning, so it is never left out.
    if (thinking.text("display") == "omitted")
      leaveOut(thinking, "display");
    thinking.ignoreRest();
  }

  Fields &request;
  ChatBody &body;
};

} // namespace

ApiResult<Fields> translateAnthropic(Fields request, const TextModel &model, Origins &origins,
                                     Charge &charge) {
  INGOT_ASSIGN(ChatBody body, ChatBody::create(request, model));
  AnthropicReader(request, body).read();
  return std::move(body).finish(request, origins, charge);
}

ApiResult<size_t> countAnthropicTokens(Fields request, const TextModel &model) {
  Origins origins;
  Charge charge = request.charge().another();
  INGOT_ASSIGN(Fields chat, translateAnthropic(std::move(request), model, origins, charge));
  return countChatTokens(std::move(chat), model).map_error([&](ApiError error) {
    return origins.reword(std::move(error));
  });
}

} // namespace ingot::server
