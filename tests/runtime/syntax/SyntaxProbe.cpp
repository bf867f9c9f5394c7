// Lets the Python tests question a template's parser and grammar. Standard input is {"template",
// "questions"}. A question has "tools", "prompt", "demand", "pieces" and "samples"; its answer has
// "events", "accepted" if there is a demand, and "samples".
#include "artifact/Vocabulary_generated.h"
#include "runtime/grammar/Matcher.h"
#include "runtime/syntax/ReplyGrammar.h"
#include "runtime/syntax/ReplyParser.h"

#include <nlohmann/json.hpp>

#include <cstdio>
#include <random>

using namespace ingot;
using namespace ingot::syntax;
using Json = nlohmann::ordered_json;

namespace {

ChatTemplate templateOf(const std::string &source) {
  schema::VocabularyT vocabulary;
  vocabulary.tokens = {"a"};
  vocabulary.types = {schema::TokenType::Control};
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Vocabulary::Pack(builder, &vocabulary));
  const auto *root = flatbuffers::GetRoot<schema::Vocabulary>(builder.GetBufferPointer());
  return ChatTemplate::create(*root, source).value();
}

Json parse(const ReplyMarkup &markup, const std::vector<std::string> &pieces) {
  ReplyParser parser(std::make_shared<ReplyMarkup>(markup));
  Json spelled = Json::array();
  for (size_t index = 0; index <= pieces.size(); ++index) {
    Events events;
    if (index < pieces.size())
      parser.push(pieces[index], events);
    else
      parser.finish(/*isCutOff=*/false, events);
    constexpr std::array names = {"reasoning", "content", "start", "arguments", "end"};
    for (const Event &event : events)
      spelled.push_back({names[static_cast<size_t>(event.kind)], event.text, event.id, index});
  }
  return spelled;
}

/// A text of the language, drawn from `words` where one of a few fits and otherwise by the byte.
std::string sample(grammar::Matcher matcher, const Json &words, std::mt19937 &random) {
  std::string text;
  for (int draws = 0; !matcher.isComplete(); ++draws) {
    if (draws == 100'000)
      throw std::runtime_error("nothing can follow " + text);
    std::string piece(1, static_cast<char>(random()));
    if (random() % 4 != 0)
      piece = words[random() % words.size()];
    if (matcher.allows(piece)) {
      matcher.advance(piece);
      text += piece;
      draws = 0;
    }
  }
  return text;
}

Json ask(const ChatTemplate &chat, const Json &question) {
  const Json &demand = question.at("demand");
  ReplyFormat format{.mustCall = demand == "required"};
  for (const Json &tool : question.at("tools"))
    format.tools.push_back({tool.at("name"), &tool.at("parameters"), demand == "strict"});
  ReplyMarkup markup = markupOf(format, reasoningMarkersOf(chat), callSyntaxOf(chat),
                                question.at("prompt").get<std::string>());
  std::vector<std::string> pieces = question.at("pieces");
  Json answer = {{"events", parse(markup, pieces)}};
  if (!format.needsGrammar())
    return answer;

  grammar::Keywords unenforced;
  auto built = buildReplyGrammar(format, markup, unenforced);
  if (!built)
    throw std::runtime_error(built.error().message);
  grammar::Matcher start(std::make_shared<grammar::Grammar>(std::move(*built)));
  grammar::Matcher matcher = start;
  for (const std::string &piece : pieces)
    matcher.advance(piece);
  answer["accepted"] = matcher.isComplete();
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the tests must repeat.
  for (int count = question.value("samples", 0); count > 0; --count)
    answer["samples"].push_back(parse(markup, {sample(start, question.at("words"), random)}));
  return answer;
}

} // namespace

int main() try {
  Json input = Json::parse(stdin);
  ChatTemplate chat = templateOf(input.at("template"));
  const CallSyntax *calls = callSyntaxOf(chat);
  Json output = {{"family", calls ? Json(calls->family) : Json()}, {"answers", Json::array()}};
  for (const Json &question : input.at("questions"))
    output["answers"].push_back(ask(chat, question));
  // dump() throws on text that is not UTF-8, so every test checks that no event splits a character.
  std::puts(output.dump().c_str());
  return 0;
} catch (const std::exception &exception) {
  std::fputs(exception.what(), stderr);
  return 2;
}
