// The parser of a reply reads models' slips, and gives the same events wherever its text is cut.
#include "runtime/syntax/ReplyParser.h"

#include "runtime/grammar/Matcher.h"
#include "runtime/syntax/ReplyGrammar.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <random>

using namespace ingot::syntax;
using Json = nlohmann::ordered_json;
using Kind = Event::Kind;

namespace {

ReplyFormat twoTools() {
  static const Json parameters = Json::parse(R"({"properties": {
      "s": {"type": "string"}, "t": {"type": "string"}, "n": {"type": "integer"},
      "l": {"type": "array"}, "o": {"type": ["string", "null"]}}})");
  return {.tools = {{"f", &parameters}, {"g"}}};
}

ReplyMarkup markupFor(std::string_view family, std::string_view prompt = "") {
  return markupOf(twoTools(), thinkMarkers, callSyntaxNamed(family), prompt);
}

/// "reasoning|content", then "|name arguments" for each call, with "..." if it has no end.
std::string summary(const Events &events) {
  std::string calls;
  for (const Event &event : events) {
    if (event.kind == Kind::CallStart)
      calls += "|" + event.text + " ...";
    else if (event.kind == Kind::Arguments)
      calls.insert(calls.size() - 3, event.text);
    else if (event.kind == Kind::CallEnd)
      calls.resize(calls.size() - 3);
  }
  return textOf(events, Kind::Reasoning) + "|" + textOf(events, Kind::Content) + calls;
}

std::string parsed(const ReplyMarkup &markup, std::string_view text, size_t pieceBytes,
                   bool isCutOff = false) {
  ReplyParser parser(std::make_shared<ReplyMarkup>(markup));
  Events events;
  for (size_t start = 0; start < text.size(); start += pieceBytes)
    parser.push(text.substr(start, pieceBytes), events);
  parser.finish(isCutOff, events);
  return summary(events);
}

void expectParts(const ReplyMarkup &markup, std::string_view text, std::string_view expected,
                 bool isCutOff = false) {
  for (size_t pieceBytes = 1; pieceBytes <= text.size(); ++pieceBytes)
    ASSERT_EQ(parsed(markup, text, pieceBytes, isCutOff), expected)
        << text << " in pieces of " << pieceBytes;
}

std::string xmlCall(const std::string &parameters) {
  return "<tool_call>\n<function=f>\n" + parameters + "</function>\n</tool_call>";
}

std::string xmlParameter(const std::string &name, const std::string &value) {
  return "<parameter=" + name + ">\n" + value + "\n</parameter>\n";
}

std::string jsonCall(const std::string &arguments) {
  return R"(<tool_call>{"name": "f", "arguments": )" + arguments + "}</tool_call>";
}

TEST(ReplyParser, SplitsOffReasoningAtTheStartOnly) {
  ReplyMarkup markup = markupFor("");
  expectParts(markup, "\n<think>\na </b>\n</think>\n\nb \n", "a </b>|b \n");
  expectParts(markup, "<think>\n\n</think>\n\nb", "|b");
  expectParts(markup, " a<think>b</think>", "| a<think>b</think>");
  expectParts(markup, " <thin", "| <thin");
  expectParts(markup, "<think>a</thin", "a</thin|");
  expectParts(markupFor("", "<think>\n"), "a</think>b", "a|b");
}

TEST(ReplyParser, ContinuesAMessage) {
  ReplyFormat format{.continues = ReplyFormat::Continues::Content};
  expectParts(markupOf(format, thinkMarkers, nullptr, "<think>"), " <think>a", "| <think>a");
  format.continues = ReplyFormat::Continues::Reasoning;
  expectParts(markupOf(format, thinkMarkers, nullptr, "So"), " a\n</think>\nb", " a|b");
}

TEST(ReplyParser, ReadsJsonCallsInAnyOrder) {
  ReplyMarkup markup = markupFor("Hermes");
  expectParts(markup,
              "<think>a</think>b\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"s\": 1}}\n"
              "</tool_call>\n<tool_call>{\"arguments\": \"{}\", \"name\": \"g\"}</tool_call>\n",
              R"(a|b|f {"s":1}|g {})");
  expectParts(markup, jsonCall(R"({"s":"\"</tool_call>"})"), R"(||f {"s":"\"</tool_call>"})");
  expectParts(markup, R"(<tool_call>{"name":"g"})", "||g {}");
  expectParts(markup, R"(<tool_call>{"type":"function","name":"f","parameters":{"n":1},"x":2} b)",
              R"(|b|f {"n":1})");
  expectParts(markup, jsonCall(R"("{\"n\": 1}")") + jsonCall("null"), R"(||f {"n":1}|f {})");
}

TEST(ReplyParser, MendsJsonWhoseMeaningIsPlain) {
  for (const auto &[written, meant] : std::initializer_list<std::pair<std::string, std::string>>{
           {"{\"s\": \"a\n\tb\"}", R"({"s":"a\n\tb"})"},
           {R"({"s": "\d\'\/\u00e9\ud83e\udd99\ud83e\u12"})",
            "{\"s\":\"\\\\d'/é🦙\uFFFD\\\\u12\"}"},
           {R"({'s': 'a"b', l: [True, None,],})", R"({"s":"a\"b","l":[true,null]})"},
           {R"({"n": "2", "s": "2", "l": "[1]"})", R"({"n":2,"s":"2","l":[1]})"},
           {R"({"n": "two"})", R"({"n":"two"})"},
           {R"({"n": 1)", R"({"n":1})"},
           {R"({"n": 1}})", R"({"n":1})"}})
    expectParts(markupFor("Hermes"), jsonCall(written), "||f " + meant);
  expectParts(markupFor("Gemma 4"), R"(<|tool_call>call:f{ "s": "a", l:[1<tool_call|>)",
              R"(||f {"s":"a","l":[1]})");
}

TEST(ReplyParser, KeepsWhatIsNoCallAsContent) {
  for (std::string text :
       {R"(a <tool_call>{"name":"other"}</tool_call> b )", R"(a <tool_call>{"name":"f","argu)",
        R"(<tool_call>{"name":"f","arguments":1}</tool_call>)", "a <tool_", "<tool_call>",
        R"(Say {"name": "g", "arguments": {}} to call.)", "Use <function=f> or <functional>.",
        "<function=fg>\n</function>"})
    for (const char *family : {"Hermes", "Qwen XML"})
      expectParts(markupFor(family), text, "|" + text);
  for (std::string text :
       {R"( {"name": "Ann"} b)", R"({"name": "f", "age": 3})", R"(a {"name":"g"})", "{", " "})
    expectParts(markupFor("Llama 3"), text, "|" + text);
  expectParts(markupFor("Command R"), "Action: none", "|Action: none");
  expectParts(markupFor("Gemma 4"), "a call:g{} b", "|a call:g{} b");

  ReplyMarkup forJson = markupFor("Qwen XML");
  forJson.allowsCallsAfterText = false;
  std::string json = R"("<tool_call><function=g></function></tool_call>")";
  expectParts(forJson, json, "|" + json);
}

TEST(ReplyParser, ReadsCallsThatLackAMarker) {
  ReplyMarkup xml = markupFor("Qwen XML");
  std::string one = xmlParameter("n", "1");
  for (const std::string &text :
       {"<function=f>\n" + one + "</function>\n</tool_call>", "<function=f>" + one + "</function>",
        "<tool_call><function=f>" + one + "</tool_call>", "<tool_call><function=f>" + one,
        std::string("<function=f><parameter=n>1</parameter></function>"),
        xmlCall("<parameter=n>\n1</parameter>\n"), xmlCall("<parameter=n>\n1\n"),
        jsonCall(R"({"n": 1})")})
    expectParts(xml, "a\n\n" + text, R"(|a|f {"n":1})");
  expectParts(xml, xmlCall("<parameter=s>\na\n" + one), R"(||f {"s":"a","n":1})");
  expectParts(xml, xmlCall("<parameter=s>\n</parameter>\n"), R"(||f {"s":""})");

  expectParts(markupFor("Hermes"), "a\n{\"name\": \"g\", \"arguments\": {}}\n</tool_call>",
              "|a|g {}");
  expectParts(markupFor("Hermes"), R"({"name": "g", "arguments": {}} )", "||g {}");
  expectParts(markupFor("Hermes"), xmlCall(one), R"(||f {"n":1})");
  expectParts(markupFor("Gemma 4"), "a call:g{}<tool_call|>", "|a|g {}");
  expectParts(markupFor("Mistral"), R"([TOOL_CALLS]g{}[TOOL_CALLS][{"name": "g"}])", "||g {}|g {}");
  expectParts(markupFor("Command R"), R"(Action: ```json [{"tool_name": "g"},])", "||g {}");
}

TEST(ReplyParser, KeepsMarkersInsideAValue) {
  for (std::string value :
       {"a </parameter> b </tool_call> c", "a</parameter></function></tool_call> b",
        "</parameter>a", "a\n</parameter>\nb", "a\n</function>\n</tool_call>\nb",
        "a\n<parameter=s>\nb", "<think></think><tool_call>", "a</parameter>\n</tool_call>",
        "a</parameter>\n</function>\nb", "\n a \n"})
    expectParts(markupFor("Qwen XML"), xmlCall(xmlParameter("s", value)),
                "||f " + Json{{"s", value}}.dump());
}

TEST(ReplyParser, KeepsCallsThatAValueQuotes) {
  ReplyMarkup markup = markupFor("Qwen XML");
  std::string quoted = xmlCall(xmlParameter("t", "a") + xmlParameter("n", "2"));
  std::string one = xmlParameter("n", "1");
  std::string repeated = "Write:\n" + quoted + "\n" + quoted + "\nor\n" + quoted + "\n";
  std::string indented = "  <function=h>\n    <parameter=a>1</parameter>\n"
                         "    <parameter=b>2</parameter>\n  </function>";
  for (const std::string &value : std::vector<std::string>{
           quoted, repeated, indented, "END = `\n</parameter>\n</function>\n</tool_call>`\n",
           "<function=h>\n<parameter=a>\nunfinished"}) {
    std::string call = xmlCall(xmlParameter("s", value));
    std::string meant = "|f " + Json{{"s", value}}.dump();
    expectParts(markup, call, "|" + meant);
    expectParts(markup, call + "\nDone.", "|Done." + meant);
    expectParts(markup, call + "\n" + xmlCall(one), "|" + meant + R"(|f {"n":1})");
    expectParts(markup, xmlCall(xmlParameter("s", value) + one),
                "||f " + Json{{"s", value}, {"n", 1}}.dump());
  }
  for (std::string start :
       {"<function=h>\n<parameter=a>", "<function=h>\n<parameter=a>\n</parameter>"})
    expectParts(markup,
                xmlCall(xmlParameter("s", start) + xmlParameter("t", start + "</function>")),
                "||f " + Json{{"s", start}, {"t", start + "</function>"}}.dump());
  std::string cut = "<function=f>\n<parameter=s>\n" + quoted + "\nand";
  EXPECT_TRUE(parsed(markup, cut, 1, /*isCutOff=*/true).ends_with("and..."));
  expectParts(markup, xmlCall(one) + "</parameter></function>",
              R"(|</parameter></function>|f {"n":1})");
}

TEST(ReplyParser, KeepsArgumentsAfterABraceTooMany) {
  expectParts(markupFor("Hermes"), jsonCall(R"({"l": [{}]}, "s": "a"})"),
              R"(||f {"l":[{}],"s":"a"})");
  expectParts(markupFor("Hermes"), jsonCall(R"({}, "n": "1")"), R"(||f {"n":1})");
  expectParts(markupFor("Gemma 4"), "<|tool_call>call:f{x:{a:1}},n:2}<tool_call|>",
              R"(||f {"x":{"a":1},"n":2})");
}

TEST(ReplyParser, TypesElementsByTheirSchema) {
  for (auto [name, written, meant] :
       std::initializer_list<std::array<std::string, 3>>{{"s", "12", R"("12")"},
                                                         {"s", "None", R"("None")"},
                                                         {"n", " 12 ", "12"},
                                                         {"n", "None", "null"},
                                                         {"n", "1e3", "1e3"},
                                                         {"n", "a dozen", R"("a dozen")"},
                                                         {"o", "None", "null"},
                                                         {"o", "12", R"("12")"},
                                                         {"o", "null it", R"("null it")"},
                                                         {"l", "['a', True]", R"(["a",true])"},
                                                         {"x", "True", "true"},
                                                         {"x", "007", R"("007")"},
                                                         {"x", "[1]", "[1]"},
                                                         {"x", "[1] a", R"("[1] a")"}})
    expectParts(markupFor("Qwen XML"), xmlCall(xmlParameter(name, written)),
                fmt::format(R"(||f {{"{}":{}}})", name, meant));
}

TEST(ReplyParser, TakesACallInReasoningOnlyIfNoAnswerFollows) {
  ReplyMarkup markup = markupFor("Qwen XML", "<think>\n");
  std::string call = xmlCall(xmlParameter("n", "1"));
  expectParts(markup, "a\n\n" + call + "\n" + call, R"(a||f {"n":1}|f {"n":1})");
  expectParts(markup, "a " + call + "\n</think>\n", R"(a||f {"n":1})");
  expectParts(markup, "a <tool_call> b " + call, R"(a <tool_call> b||f {"n":1})");
  expectParts(markup, "a " + call + "\n</think>b", "a " + call + "|b");
  expectParts(markup, "a " + call, "a " + call + "|", /*isCutOff=*/true);
  std::string draft = "<function=f>\n<parameter=s>";
  expectParts(markup, draft + "</think>" + call, draft + R"(||f {"n":1})");
  expectParts(markup, draft + "</think>b", draft + "|b");
  std::string quoting = xmlCall(xmlParameter("s", "</think>b"));
  expectParts(markup, "a " + call + "\n" + quoting, R"(a||f {"n":1}|f {"s":"</think>b"})");
  expectParts(markup, "a " + quoting + "</think>c", "a " + quoting + "|c");
}

TEST(ReplyParser, EndsNoCallThatIsCutOff) {
  for (const auto &[family, text, rest] : std::initializer_list<std::array<std::string, 3>>{
           {"Qwen XML", xmlCall(xmlParameter("n", "12") + xmlParameter("s", "a")),
            "\n</tool_call>"},
           {"Hermes", jsonCall(R"({"n": 12, "s": "a"})"), "}</tool_call>"},
           {"Gemma 4", "<|tool_call>call:f{n:12,s:<|\"|>a<|\"|>}<tool_call|>", "<tool_call|>"},
           {"Mistral Nemo", R"([TOOL_CALLS][{"name":"f","arguments":{"n":12,"s":"a"},"id":"x"}])",
            R"(,"id":"x"}])"}}) {
    for (size_t size = 1; size <= text.size(); ++size) {
      std::string start = text.substr(0, size);
      std::string found = parsed(markupFor(family), start, 1, /*isCutOff=*/true);
      if (size >= text.size() - rest.size())
        EXPECT_EQ(found, R"(||f {"n":12,"s":"a"})") << start;
      else
        EXPECT_TRUE(found == "|" + start || (found.starts_with("||f ") && found.ends_with("...")))
            << start << " gives " << found;
    }
  }
}

TEST(ReplyParser, GivesACallThatIsBeyondRepairAsText) {
  std::string text = jsonCall(R"({"s": "say "hi" now"})") + " b";
  expectParts(markupFor("Hermes"), "a " + text, "|a" + text);
  text = "<function=f>\n<parameter=s>\na";
  expectParts(markupFor("Qwen XML"), text, "|" + text);
  text = jsonCall("{\"l\":" + std::string(100'000, '['));
  EXPECT_TRUE(parsed(markupFor("Hermes"), text, 1000) == "|" + text);
}

TEST(ReplyParser, EndsADamagedCallOnlyWithValidJson) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string json = R"({"s": "a\n\u00e9", "l": [1.5, {"a": null}], "n": "1"})";
  for (const auto &[family, whole] : std::initializer_list<std::array<std::string, 2>>{
           {"Qwen XML", xmlCall(xmlParameter("l", "[1, {}]") + xmlParameter("x", "[2]") +
                                xmlParameter("o", "None"))},
           {"Hermes", "<think>" + jsonCall(json) + "</think>" + jsonCall(json)},
           {"Gemma 4", "<|tool_call>call:f{l:[1,{a:<|\"|>b<|\"|>}],n:1}<tool_call|>"},
           {"Mistral", "[TOOL_CALLS]f[CALL_ID]abc[ARGS]" + json},
           {"Command R", R"(Action: ```json [{"parameters": )" + json + R"(, "name": "f"}]```)"}}) {
    auto markup = std::make_shared<ReplyMarkup>(markupFor(family));
    for (int round = 0; round < 500; ++round) {
      std::string text = whole;
      for (int edit = round % 3; edit >= 0; --edit) {
        std::string copied = whole.substr(random() % whole.size(), random() % 12);
        size_t place = random() % text.size();
        text.replace(place, random() % 4, copied);
      }
      ReplyParser parser(markup);
      Events events;
      parser.push(text, events);
      parser.finish(round % 2, events);
      ASSERT_EQ(summary(events), parsed(*markup, text, 1, round % 2)) << text;
      for (size_t index = 0; index < events.size(); ++index)
        ASSERT_TRUE(events[index].kind != Kind::CallEnd ||
                    Json::parse(events[index - 1].text, nullptr, false).is_object())
            << text;
    }
  }
}

TEST(ReplyParser, ReadsLlamaCalls) {
  ReplyMarkup markup = markupFor("Llama 3");
  std::string text = R"( {"name": "f", "parameters": {"s": "}"}}; {"name": "g", "parameters": {}})";
  expectParts(markup, text, R"(||f {"s":"}"}|g {})");
  markup.allowsSeveralCalls = false;
  expectParts(markup, text, R"(||f {"s":"}"})");
}

TEST(ReplyParser, GivesArgumentsAsTheyAreWritten) {
  for (const auto &[family, start, expected] : std::initializer_list<std::array<std::string, 3>>{
           {"Qwen XML", "<function=f>\n<parameter=s>\na\nb", R"({"s":"a\nb)"},
           {"Qwen XML", "<function=f>\n<parameter=o>\na b", R"({"o":"a b)"},
           {"Qwen XML", "<function=f>\n<parameter=l>\n[{\"s\": \"a", R"({"l":[{"s":"a)"},
           {"Hermes", R"(<tool_call>{"name": "f", "arguments": {"s": "a)", R"({"s":"a)"},
           {"Gemma 4", "<|tool_call>call:f{s:<|\"|>\"a", R"({"s":"\"a)"},
           {"Mistral", R"([TOOL_CALLS]f[ARGS]{"s": "a)", R"({"s":"a)"}}) {
    ReplyParser parser(std::make_shared<ReplyMarkup>(markupFor(family)));
    Events events;
    parser.push(start, events);
    EXPECT_EQ(summary(events), "||f " + expected + "...");
  }
}

// Reading each of these again for each piece would take hours.
TEST(ReplyParser, ReadsLongRunsOnce) {
  for (std::string_view unit :
       {" ", "\n</parameter> ", "<tool_call>", "{\"name\": ", "a", "<function=f><parameter=s>"}) {
    std::string run;
    while (run.size() < 200'000)
      run += unit;
    run += "a";
    EXPECT_TRUE(parsed(markupFor("Qwen XML"), xmlCall(xmlParameter("o", run)), 1) ==
                "||f " + Json({{"o", run}}).dump());
    EXPECT_TRUE(parsed(markupFor("Qwen XML"), run, 1) == "|" + run);
  }
}

TEST(CallSyntax, ANewFamilyNeedsOnlyItsDescription) {
  constexpr CallSyntax glm = {.call = {"<tool_call>", "</tool_call>"},
                              .name = {"", "\n"},
                              .key = {"<arg_key>", "</arg_key>\n"},
                              .value = {"<arg_value>", "</arg_value>\n"}};
  constexpr CallSyntax miniMax = {.list = {"<minimax:tool_call>\n", "\n</minimax:tool_call>"},
                                  .separator = "\n",
                                  .name = {"<invoke name=\"", "\">\n"},
                                  .arguments = {"", "</invoke>"},
                                  .key = {"<parameter name=\"", "\">"},
                                  .value = {"", "</parameter>\n"}};
  for (auto [syntax, text] :
       {std::pair{&glm, "<tool_call>f\n<arg_key>s</arg_key>\n<arg_value>1</arg_value>\n<arg_key>n"
                        "</arg_key><arg_value>1</arg_value></tool_call><tool_call>g</tool_call>"},
        {&miniMax,
         "<minimax:tool_call>\n<invoke name=\"f\">\n<parameter name=\"s\">1</parameter>\n"
         "<parameter name=\"n\">1</parameter>\n</invoke>\n<invoke name=\"g\">\n</invoke>\n"
         "</minimax:tool_call>"}}) {
    ReplyFormat format = twoTools();
    for (bool mustCall : {false, true}) {
      format.mustCall = mustCall;
      expectParts(markupOf(format, {}, syntax, ""), text, R"(||f {"s":"1","n":1}|g {})");
    }
    ingot::grammar::Keywords unenforced;
    ingot::grammar::Matcher matcher(std::make_shared<ingot::grammar::Grammar>(
        buildReplyGrammar(format, markupOf(format, {}, syntax, ""), unenforced).value()));
    matcher.advance(text);
    EXPECT_TRUE(matcher.isComplete()) << text;
  }
}

TEST(ParameterTypes, FollowReferencesAndChoices) {
  Json schema = Json::parse(R"({"$ref": "#/$defs/top", "$defs": {
      "zone": {"enum": ["1", "2"]}, "loop": {"$ref": "#/$defs/loop"},
      "top": {"additionalProperties": {"type": "string"}, "properties": {
          "ref": {"$ref": "#/$defs/zone"}, "all": {"allOf": [{"$ref": "#/$defs/zone"}]},
          "any": {"anyOf": [{"$ref": "#/$defs/zone"}, {"type": "null"}]}, "const": {"const": 1},
          "pattern": {"pattern": "^1$"}, "loop": {"$ref": "#/$defs/loop"}, "odd": {"type": "str"}
      }}}})");
  ingot::grammar::Grammar work;
  ParameterTypes types = parameterTypesOf(schema, work);
  for (const char *name : {"ref", "all", "pattern", "undeclared"})
    EXPECT_EQ(types.of(name), stringType) << name;
  EXPECT_EQ(types.of("any"), stringType | nullType);
  EXPECT_EQ(types.of("const"), integerType);
  EXPECT_EQ(types.of("loop"), anyType);
  EXPECT_EQ(types.of("odd"), anyType);
}

TEST(ParameterTypes, OutliveASlipInTheSchema) {
  for (const char *schema : {R"({"properties": {"s": {"type": "string"}}, "required": "s"})",
                             R"({"properties": {"s": {"type": "string", "maxLength": "9"}}})"}) {
    ingot::grammar::Grammar work;
    EXPECT_EQ(parameterTypesOf(Json::parse(schema), work).of("s"), stringType) << schema;
  }
}

} // namespace
