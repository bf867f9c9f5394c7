// The parsers of a reply give the same parts wherever its text is cut.
#include "runtime/server/ReplyParser.h"

#include "runtime/server/ReplyFormat.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

using namespace ingot::server;

namespace {

ReplyMarkup markupFor(ToolStyle style) {
  return {.reasoning = thinkMarkers, .toolStyle = style, .tools = {{"f", {"s"}}, {"g", {}}}};
}

/// `expected` is "reasoning|content", then "|name arguments" for each call.
void expectParts(const ReplyMarkup &markup, std::string_view text, std::string_view expected) {
  for (size_t pieceBytes = 1; pieceBytes <= text.size(); ++pieceBytes) {
    ReplyParser parser(std::make_shared<ReplyMarkup>(markup));
    ingot::syntax::Events parts;
    for (size_t start = 0; start < text.size(); start += pieceBytes)
      parser.push(text.substr(start, pieceBytes), parts);
    parser.finish(parts);
    using Kind = ingot::syntax::Event::Kind;
    std::string found = textOf(parts, Kind::Reasoning) + "|" + textOf(parts, Kind::Content);
    for (const ingot::syntax::Event &event : parts)
      if (event.kind == Kind::CallStart || event.kind == Kind::Arguments)
        found += (event.kind == Kind::CallStart ? "|" : " ") + event.text;
    ASSERT_EQ(found, expected) << "in pieces of " << pieceBytes;
  }
}

TEST(ReplyParser, SplitsOffReasoningAtTheStartOnly) {
  ReplyMarkup markup = markupFor(ToolStyle::None);
  expectParts(markup, "\n<think>\na </b>\n</think>\n\nb \n", "a </b>|b \n");
  expectParts(markup, "<think>\n\n</think>\n\nb", "|b");
  expectParts(markup, " a<think>b</think>", "| a<think>b</think>");
  expectParts(markup, " <thin", "| <thin");
  expectParts(markup, "<think>a</thin", "a</thin|");
  markup.startsInReasoning = true;
  expectParts(markup, "a</think>b", "a|b");
  expectParts({.reasoning = gemmaThoughtMarkers}, "<|channel>thought\na\n<channel|>b", "a|b");
}

TEST(ReplyParser, ReadsHermesCalls) {
  ReplyMarkup markup = markupFor(ToolStyle::Hermes);
  expectParts(markup,
              "<think>a</think>b\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"s\": 1}}\n"
              "</tool_call>\n<tool_call>{\"arguments\": \"{}\", \"name\": \"g\"}</tool_call>\n",
              R"(a|b|f {"s":1}|g {})");
  expectParts(markup, R"(<tool_call>{"name":"f","arguments":{"s":"\"</tool_call>"}}</tool_call>)",
              R"(||f {"s":"\"</tool_call>"})");
  expectParts(markup, R"(<tool_call>{"name":"g"})", "||g {}");
}

TEST(ReplyParser, KeepsWhatIsNoCallAsContent) {
  for (std::string text :
       {R"(a <tool_call>{"name":"other"}</tool_call> b )", R"(a <tool_call>{"name":"f","argu)",
        R"(<tool_call>{"name":"f","arguments":1}</tool_call>)", "a <tool_", "<tool_call>"})
    expectParts(markupFor(ToolStyle::Hermes), text, "|" + text);
  for (std::string text : {R"( {"name": "Ann"} b)", R"(a {"name":"g"})", "{", " "})
    expectParts(markupFor(ToolStyle::Llama3), text, "|" + text);

  ReplyMarkup forJson = markupFor(ToolStyle::Hermes);
  forJson.allowsCallsAfterText = false;
  std::string json = R"("<tool_call><function=g></function></tool_call>")";
  expectParts(forJson, json, "|" + json);
}

TEST(ReplyParser, ReadsQwensElements) {
  expectParts(markupFor(ToolStyle::Hermes),
              "<tool_call>\n<function=f>\n<parameter=s>\n12\n</parameter>\n<parameter=n>\n12\n"
              "</parameter>\n<parameter=b>\nTrue\n</parameter>\n<parameter=t>\n\"a\nb\n"
              "</parameter>\n</function>\n</tool_call>",
              R"(||f {"s":"12","n":12,"b":true,"t":"\"a\nb"})");
}

TEST(ReplyParser, ReadsLlamaCalls) {
  ReplyMarkup markup = markupFor(ToolStyle::Llama3);
  std::string text = R"( {"name": "f", "parameters": {"s": "}"}}; {"name": "g", "parameters": {}})";
  expectParts(markup, text, R"(||f {"s":"}"}|g {})");
  markup.allowsSeveralCalls = false;
  expectParts(markup, text, R"(||f {"s":"}"})");
}

TEST(ToolNames, EveryWayToAllowAStringKeepsAParameterText) {
  Json parameters = Json::parse(R"({"properties": {
      "type": {"type": ["null", "string"]}, "enum": {"enum": ["1"]}, "const": {"const": "1"},
      "oneOf": {"oneOf": [{"type": "string"}]}, "number": {"enum": [1]}, "any": true}})");
  std::set<std::string> texts = {"const", "enum", "oneOf", "type"};
  EXPECT_EQ(toolNamesOf({.tools = {{"f", &parameters}}}).at("f"), texts);
}

} // namespace
