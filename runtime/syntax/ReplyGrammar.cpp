// Builds the grammar of a whole reply, with its reasoning and calls in the model's own syntax.
#include "runtime/syntax/ReplyGrammar.h"

#include "runtime/grammar/JsonText.h"

#include <nlohmann/json.hpp>

namespace ingot::syntax {
namespace {

using grammar::deadEnd;
using grammar::ruleEnd;
using grammar::State;
using grammar::unbounded;
using Exits = std::vector<grammar::Grammar::Exit>;
using Json = nlohmann::ordered_json;

class ReplyGrammarBuilder {
public:
  ReplyGrammarBuilder(const ReplyFormat &format, const ReplyMarkup &markup,
                      grammar::Keywords &unenforced)
      : format(format), markup(markup), unenforced(unenforced),
        space(grammar::whiteSpace(grammar)) {}

  tl::expected<grammar::Grammar, SchemaFault> build() && {
    if (Status status = markup.calls ? addCalls(*markup.calls) : Status(); !status)
      return tl::unexpected(SchemaFault{true, status.error().message});
    Result<State> answer = buildAnswer();
    Status status =
        answer ? grammar.finish(withReasoning(*answer)) : tl::unexpected(answer.error());
    if (!status)
      return tl::unexpected(SchemaFault{!format.schema || format.mustCall, status.error().message});
    return std::move(grammar);
  }

private:
  State marker(std::string_view text, State next) {
    size_t gap = text.find_first_of(spaceBytes);
    if (gap != text.npos) {
      size_t word = std::min(text.find_first_not_of(spaceBytes, gap), text.size());
      next = grammar.call(space, marker(text.substr(word), next));
    }
    return grammar.text(text.substr(0, gap), next);
  }

  State withReasoning(State answer) {
    answer = grammar.call(space, answer);
    if (!markup.mayReason)
      return answer;
    State reasoning = grammar.textThrough({{markup.reasoning.close, answer}});
    // The model may also go from its reasoning straight to calls, and stop.
    if (Exits exits = exitsToCalls(grammar.call(space, ruleEnd)); !exits.empty()) {
      exits.push_back({markup.reasoning.close, deadEnd});
      reasoning = grammar.either(reasoning, grammar.textThrough(exits));
    }
    if (markup.startsInReasoning)
      return reasoning;
    return grammar.either(answer,
                          grammar.call(space, grammar.text(markup.reasoning.open, reasoning)));
  }

  /// The texts that start calls in free text.
  Exits exitsToCalls(State next) {
    Exits exits;
    if (markup.calls && !markup.calls->trigger().empty())
      exits.push_back({markup.calls->trigger(), grammar.call(afterTrigger, next)});
    if (markup.calls && markup.calls->opensWithName)
      exits.push_back({markup.calls->name.open, grammar.call(afterNameOpen, next)});
    return exits;
  }

  Result<State> buildAnswer() {
    State calls = deadEnd;
    if (markup.calls)
      calls = grammar.text(markup.calls->trigger(),
                           grammar.call(afterTrigger, grammar.call(space, ruleEnd)));
    if (format.mustCall)
      return calls;
    if (format.schema) {
      grammar::Keywords keywords;
      INGOT_ASSIGN(State content, grammar::addJsonSchema(grammar, *format.schema, keywords));
      INGOT_TRY(noteUnenforced(keywords, format.isSchemaStrict));
      return grammar.either(calls, content);
    }
    State text = grammar.declare();
    Exits exits = exitsToCalls(text);
    grammar.define(text, grammar.textThrough(exits, ruleEnd));
    if (!exits.empty())
      return text;
    // Calls have no mark then, so text is what does not start with a brace.
    State first =
        grammar.either(grammar.bytes('!', '{' - 1, text), grammar.bytes('{' + 1, UINT8_MAX, text));
    return grammar.either(calls, grammar.either(ruleEnd, first));
  }

  Status noteUnenforced(const grammar::Keywords &keywords, bool isStrict) {
    if (isStrict && !keywords.empty())
      return fail("no grammar holds a reply to its '{}', which 'strict' demands",
                  *keywords.begin());
    unenforced.insert(keywords.begin(), keywords.end());
    return {};
  }

  Status addCalls(const CallSyntax &syntax) {
    grammar::Notation notation = notationOf(syntax);
    State named = deadEnd;
    State end = callEnd(syntax);
    for (const ReplyFormat::Tool &tool : format.tools) {
      Result<State> arguments = argumentsOf(tool, notation);
      if (!arguments)
        return fail("in '{}', {}", tool.name, arguments.error().message);
      named = grammar.either(named, fromName(syntax, tool.name, grammar.call(*arguments, end)));
    }
    std::string opening(syntax.name.open);
    if (syntax.isJsonObject())
      opening = fmt::format(R"({{ "{}": )", syntax.members.name);

    bool allowsMore = format.allowsSeveralCalls && !syntax.isTaughtOneCall;
    State later = marker(syntax.call.open, marker(opening, named));
    later = marker(syntax.separator.empty() ? " " : syntax.separator, later);
    State rest =
        grammar.repeat(later, 0, allowsMore ? unbounded : 0, marker(syntax.list.close, ruleEnd));
    afterNameOpen = grammar.call(named, rest);
    std::string first = fmt::format("{}{}{}", syntax.list.open, syntax.call.open, opening);
    afterTrigger = marker(first.substr(syntax.trigger().size()), afterNameOpen);
    return {};
  }

  grammar::Notation notationOf(const CallSyntax &syntax) {
    if (!syntax.hasElements()) {
      grammar.endRawTextAt(syntax.quote);
      return {.quote = syntax.quote};
    }
    std::string_view close = syntax.value.close;
    grammar.endRawTextAt(
        fmt::format("{}{}", syntax.padding, close.substr(0, close.find_first_of(spaceBytes))));
    State valueOpen = marker(syntax.value.open, grammar.text(syntax.padding, ruleEnd));
    return {.beforeKey = marker(syntax.key.open, ruleEnd),
            .afterKey = marker(syntax.key.close, valueOpen),
            .afterValue = grammar.text(syntax.padding, marker(close, ruleEnd))};
  }

  Result<State> argumentsOf(const ReplyFormat::Tool &tool, const grammar::Notation &notation) {
    static const Json anything = true;
    static const Json nothing = {{"additionalProperties", false}};
    const Json *schema = tool.parameters && !tool.parameters->empty() ? tool.parameters : &nothing;
    bool isFree = !tool.isStrict && !format.mustCall;
    if (isFree && freeArguments != deadEnd)
      return freeArguments;
    grammar::Keywords keywords;
    INGOT_ASSIGN(State rule,
                 grammar::addArguments(grammar, isFree ? anything : *schema, notation, keywords));
    INGOT_TRY(noteUnenforced(keywords, tool.isStrict));
    if (isFree)
      freeArguments = rule;
    return rule;
  }

  /// From a tool's name up to its arguments.
  State fromName(const CallSyntax &syntax, const std::string &name, State next) {
    if (syntax.isJsonObject())
      return grammar.text(Json(name).dump(),
                          marker(fmt::format(R"(, "{}": )", syntax.members.arguments), next));
    next = marker(syntax.arguments.open, next);
    if (!syntax.idMark.empty())
      next = grammar.either(next, marker(syntax.idMark, id(syntax, next)));
    return grammar.text(name, marker(syntax.name.close, next));
  }

  /// What follows the arguments.
  State callEnd(const CallSyntax &syntax) {
    State end = marker(syntax.arguments.close, marker(syntax.call.close, ruleEnd));
    if (!syntax.isJsonObject())
      return end;
    end = marker(" }", end);
    if (syntax.members.id.empty())
      return end;
    return grammar.either(end, marker(fmt::format(R"(, "{}": ")", syntax.members.id),
                                      id(syntax, grammar.text("\"", end))));
  }

  State id(const CallSyntax &syntax, State next) {
    constexpr uint32_t longest = 32;
    if (idCharacter == deadEnd)
      idCharacter = grammar::stringCharacter(grammar, {{'0', '9'}, {'A', 'Z'}, {'a', 'z'}});
    return grammar.repeat(idCharacter, 1, syntax.idLength > 0 ? syntax.idLength : longest, next);
  }

  const ReplyFormat &format;
  const ReplyMarkup &markup;
  grammar::Keywords &unenforced;
  grammar::Grammar grammar;
  State space;
  /// Rules for all the calls of a list, from two places in the first.
  State afterTrigger = deadEnd;
  State afterNameOpen = deadEnd;
  /// Built when first needed.
  State freeArguments = deadEnd;
  State idCharacter = deadEnd;
};

} // namespace

tl::expected<grammar::Grammar, SchemaFault> buildReplyGrammar(const ReplyFormat &format,
                                                              const ReplyMarkup &markup,
                                                              grammar::Keywords &unenforced) {
  return ReplyGrammarBuilder(format, markup, unenforced).build();
}

} // namespace ingot::syntax
