// Turns a conversation into the prompt that a model was trained on.
#include "text/ChatTemplate.h"

#include "artifact/Vocabulary_generated.h"
#include "text/jinja/Evaluator.h"
#include "text/jinja/JsonReader.h"
#include "text/jinja/Parser.h"

namespace ingot {
namespace {

using jinja::Value;

std::optional<std::string_view> findTemplate(const schema::Vocabulary &vocabulary,
                                             std::string_view name) {
  if (vocabulary.chat_templates())
    for (const schema::NamedText *entry : *vocabulary.chat_templates())
      if (flatbuffers::GetStringView(entry->name()) == name)
        return flatbuffers::GetStringView(entry->text());
  return std::nullopt;
}

/// The variables that transformers always defines.
jinja::Dict defaultVariables(const schema::Vocabulary &vocabulary) {
  jinja::Dict variables;
  variables.set("tools", Value());
  variables.set("documents", Value());
  variables.set("add_generation_prompt", Value::boolean(false));
  if (vocabulary.template_variables())
    for (const schema::NamedText *entry : *vocabulary.template_variables())
      variables.set(flatbuffers::GetStringView(entry->name()),
                    Value::text(flatbuffers::GetStringView(entry->text())));
  return variables;
}

template <class T>
Result<T> aboutTemplate(Result<T> result) {
  if (!result)
    return fail("chat template: {}", result.error().message);
  return result;
}

} // namespace

struct ChatTemplate::Parts {
  jinja::Dict variables;
  std::string sources;
  jinja::Block usual;
  /// A fault in this one does not stop chats that have no tools.
  std::optional<Result<jinja::Block>> forTools;

  Result<std::string> render(const jinja::Dict &request) const {
    jinja::Dict all = variables;
    for (const auto &[name, value] : request.entries())
      INGOT_TRY(all.set(name, value));
    if (!forTools || all.find("tools")->isNone())
      return aboutTemplate(jinja::render(usual, all));
    return aboutTemplate(
        forTools->and_then([&](const jinja::Block &body) { return jinja::render(body, all); }));
  }
};

Result<ChatTemplate> ChatTemplate::create(const schema::Vocabulary &vocabulary) {
  std::optional<std::string_view> source = findTemplate(vocabulary, "default");
  if (!source)
    return fail("the model has no chat template");
  Parts parts{.variables = defaultVariables(vocabulary), .sources = std::string(*source)};
  INGOT_ASSIGN(parts.usual, aboutTemplate(jinja::parse(*source)));
  if (std::optional<std::string_view> forTools = findTemplate(vocabulary, "tool_use")) {
    parts.forTools = jinja::parse(*forTools);
    parts.sources += *forTools;
  }
  return ChatTemplate(std::make_shared<Parts>(std::move(parts)));
}

Result<ChatTemplate> ChatTemplate::create(const schema::Vocabulary &vocabulary,
                                          std::string_view source) {
  Parts parts{.variables = defaultVariables(vocabulary), .sources = std::string(source)};
  INGOT_ASSIGN(parts.usual, aboutTemplate(jinja::parse(source)));
  return ChatTemplate(std::make_shared<Parts>(std::move(parts)));
}

Result<std::string> ChatTemplate::render(std::span<const ChatMessage> messages,
                                         bool addGenerationPrompt) const {
  std::vector<Value> items;
  for (const ChatMessage &message : messages) {
    jinja::Dict members;
    members.set("role", Value::text(message.role));
    members.set("content", Value::text(message.content));
    INGOT_ASSIGN(Value item, aboutTemplate(Value::dict(std::move(members))));
    items.push_back(std::move(item));
  }
  INGOT_ASSIGN(Value list, aboutTemplate(Value::list(std::move(items))));
  jinja::Dict request;
  request.set("messages", std::move(list));
  request.set("add_generation_prompt", Value::boolean(addGenerationPrompt));
  return parts->render(request);
}

Result<std::string> ChatTemplate::renderJson(std::string_view request) const {
  INGOT_ASSIGN(Value variables, jinja::parseJson(request));
  if (!variables.asDict())
    return fail("the request is {}, not a JSON object", variables.describe());
  return parts->render(*variables.asDict());
}

Result<std::vector<uint32_t>> ChatTemplate::encode(const Tokenizer &tokenizer,
                                                   std::span<const ChatMessage> messages) const {
  INGOT_ASSIGN(std::string prompt, render(messages));
  // The reply continues this text, so it gets no EOS even from a tokenizer that adds one.
  INGOT_ASSIGN(std::vector<uint32_t> tokens, tokenizer.encode(prompt, {.addBos = false}));
  tokenizer.ensureBos(tokens);
  return tokens;
}

bool ChatTemplate::mentions(std::string_view text) const {
  return parts->sources.find(text) != std::string::npos;
}

} // namespace ingot
