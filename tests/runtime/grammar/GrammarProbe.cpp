// Lets the Python tests question the grammars of JSON Schemas. Standard input is a JSON array of
// {"schema", "texts", "samples"}. Each gets {"accepted", "samples", "unenforced"}, or {"error"}.
#include "runtime/grammar/JsonSchema.h"
#include "runtime/grammar/Matcher.h"

#include <nlohmann/json.hpp>

#include <cstdio>
#include <random>

using namespace ingot;
using Json = nlohmann::ordered_json;

namespace {

/// A text of the language, a random byte at a time.
Result<std::string> sample(grammar::Matcher &matcher, std::mt19937 &random) {
  // Half of all draws are from these, so that texts end soon.
  constexpr std::string_view favourites = "\"\"]]}},:0";
  constexpr int mostDraws = 100'000;
  std::string text;
  for (int draws = 0; !matcher.isComplete() || random() % 64 != 0; ++draws) {
    if (draws == mostDraws)
      return fail("nothing can follow '{}'", text);
    char byte =
        random() % 2 ? favourites[random() % favourites.size()] : static_cast<char>(random());
    if (matcher.allows({&byte, 1})) {
      matcher.advance({&byte, 1});
      text += byte;
      draws = 0;
    }
  }
  return text;
}

Result<Json> ask(const Json &question) {
  auto built = std::make_shared<grammar::Grammar>();
  grammar::Keywords unenforced;
  INGOT_ASSIGN(grammar::State start,
               grammar::addJsonSchema(*built, question.at("schema"), unenforced));
  INGOT_TRY(built->finish(start));
  Json answer = {
      {"accepted", Json::array()}, {"samples", Json::array()}, {"unenforced", unenforced}};
  for (const Json &text : question.at("texts")) {
    grammar::Matcher matcher(built);
    for (char byte : text.get<std::string>())
      matcher.advance({&byte, 1});
    if (matcher.isExhausted())
      return fail("too ambiguous");
    answer["accepted"].push_back(matcher.isComplete());
  }
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the tests must repeat.
  for (int count = question.at("samples"); count > 0; --count) {
    grammar::Matcher matcher(built);
    INGOT_ASSIGN(std::string text, sample(matcher, random));
    answer["samples"].push_back(text);
  }
  return answer;
}

} // namespace

int main() try {
  Json answers = Json::array();
  for (const Json &question : Json::parse(stdin)) {
    Result<Json> answer = ask(question);
    answers.push_back(answer ? std::move(*answer) : Json{{"error", answer.error().message}});
  }
  // dump() throws on text that is not UTF-8, so every test checks that too.
  std::puts(answers.dump().c_str());
  return 0;
} catch (const std::exception &exception) {
  std::fputs(exception.what(), stderr);
  return 2;
}
