// Runs a vocabulary's normalizers or pre-tokenizers.
#include "text/TextSteps.h"

#include "text/Utf8.h"

namespace ingot {
namespace {

using Kind = schema::TextStepKind;

constexpr size_t maxSteps = 32;
constexpr size_t maxInsertedBytes = 16;
/// Real steps at most triple a text. Replacements that feed each other would grow it without end.
constexpr size_t maxGrowth = 4;

bool takesRegex(Kind kind) {
  return kind == Kind::Isolate || kind == Kind::CutBefore || kind == Kind::CutAfter ||
         kind == Kind::KeepMatches || kind == Kind::ReplaceMatches || kind == Kind::SurroundMatches;
}

} // namespace

std::string replaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != text.npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

Result<TextSteps> TextSteps::create(std::span<const std::unique_ptr<schema::TextStepT>> steps) {
  if (steps.size() > maxSteps)
    return fail("it has {} text steps in a row; the limit is {}", steps.size(), maxSteps);
  TextSteps result;
  for (const auto &stored : steps) {
    Step step{.kind = stored->kind, .pattern = stored->pattern, .text = stored->text};
    if (step.kind > Kind::MAX)
      return fail("text step kind {} is unknown to this version", static_cast<int>(step.kind));
    if (step.text.size() > maxInsertedBytes)
      return fail("a text step inserts {} bytes; the limit is {}", step.text.size(),
                  maxInsertedBytes);
    if (step.pattern.empty() && (step.kind == Kind::Replace || takesRegex(step.kind)))
      return fail("a {} step has an empty pattern", schema::EnumNameTextStepKind(step.kind));
    if (takesRegex(step.kind)) {
      INGOT_ASSIGN(step.regex, Regex::compile(step.pattern));
    }
    result.steps.push_back(std::move(step));
  }
  return result;
}

Result<TextPieces> TextSteps::apply(std::string_view text, bool startsInput,
                                    Regex::Budget &budget) const {
  TextPieces pieces;
  pieces.add(text);
  for (const Step &step : steps) {
    TextPieces next;
    for (size_t index = 0; index < pieces.size(); ++index)
      INGOT_TRY(step.apply(pieces[index], startsInput && index == 0, budget, next));
    if (next.joined().size() > maxGrowth * text.size() + maxInsertedBytes)
      return fail("the tokenizer's steps make the text more than {} times as long", maxGrowth);
    pieces = std::move(next);
  }
  return pieces;
}

Status TextSteps::Step::apply(std::string_view piece, bool startsInput, Regex::Budget &budget,
                              TextPieces &result) const {
  auto addWithPrefix = [&](bool wanted) { result.add((wanted ? text : "") + std::string(piece)); };
  switch (kind) {
  case Kind::Nfc:
    result.add(utf8::toNfc(piece));
    break;
  case Kind::Nfd:
    result.add(utf8::toNfd(piece));
    break;
  case Kind::Lowercase:
    result.add(utf8::toLowercase(piece));
    break;
  case Kind::ReplaceMatches:
  case Kind::SurroundMatches: {
    INGOT_ASSIGN(std::string rewritten, rewriteMatches(piece, budget));
    result.add(rewritten);
    break;
  }
  case Kind::Replace:
    result.add(replaceAll(piece, pattern, text));
    break;
  case Kind::Prepend:
    addWithPrefix(true);
    break;
  case Kind::EnsurePrefix:
    addWithPrefix(!piece.starts_with(text));
    break;
  case Kind::EnsureFirstPrefix:
    addWithPrefix(startsInput && !piece.starts_with(text));
    break;
  case Kind::Isolate:
  case Kind::CutBefore:
  case Kind::CutAfter:
  case Kind::KeepMatches:
    // No pattern says what to do with bytes that are not text, so they form words of their own.
    while (!piece.empty()) {
      utf8::Run run = utf8::firstRun(piece);
      piece.remove_prefix(run.text.size());
      if (run.valid)
        INGOT_TRY(cut(run.text, budget, result));
      else
        result.add(run.text);
    }
    break;
  }
  return {};
}

Result<std::string> TextSteps::Step::rewriteMatches(std::string_view piece,
                                                    Regex::Budget &budget) const {
  std::string result;
  while (!piece.empty()) {
    utf8::Run run = utf8::firstRun(piece);
    piece.remove_prefix(run.text.size());
    size_t done = 0;
    if (run.valid) {
      INGOT_ASSIGN(auto matches, regex.findAll(run.text, budget));
      for (Regex::Match match : matches) {
        result.append(run.text.substr(done, match.begin - done)).append(text);
        if (kind == Kind::SurroundMatches)
          result.append(run.text.substr(match.begin, match.end - match.begin)).append(text);
        done = match.end;
      }
    }
    result += run.text.substr(done);
  }
  return result;
}

Status TextSteps::Step::cut(std::string_view piece, Regex::Budget &budget,
                            TextPieces &result) const {
  size_t done = 0;
  auto cutAt = [&](size_t position) {
    result.add(piece.substr(done, position - done));
    done = position;
  };
  INGOT_ASSIGN(auto matches, regex.findAll(piece, budget));
  for (Regex::Match match : matches) {
    if (kind == Kind::KeepMatches)
      done = match.begin;
    if (kind != Kind::CutAfter)
      cutAt(match.begin);
    if (kind != Kind::CutBefore)
      cutAt(match.end);
  }
  if (kind != Kind::KeepMatches)
    cutAt(piece.size());
  return {};
}

} // namespace ingot
