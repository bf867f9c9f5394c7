// Reads a JSON Schema's regular expression, or the one that stands for a format.
#include "runtime/grammar/Pattern.h"

#include "text/Utf8.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

namespace ingot::grammar {
namespace {

constexpr int maxGroupDepth = 32;
constexpr size_t maxPatternBytes = 4096;

CharacterSet complement(CharacterSet set) {
  std::ranges::sort(set);
  CharacterSet rest;
  char32_t next = 0;
  for (CharacterRange range : set) {
    if (range.first > next)
      rest.push_back({next, range.first - 1});
    next = std::max<char32_t>(next, range.last + 1);
  }
  if (next <= lastCharacter)
    rest.push_back({next, lastCharacter});
  return rest;
}

CharacterSet only(char32_t character) { return {{character, character}}; }

bool isSingle(const CharacterSet &set) { return set.size() == 1 && set[0].first == set[0].last; }

/// What `\d`, `\w` and `\s` stand for; empty for another letter.
CharacterSet namedClass(char letter) {
  if (letter == 'd')
    return {{'0', '9'}};
  if (letter == 'w')
    return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
  if (letter == 's')
    return {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
            {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
            {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
  return {};
}

Regex oneOf(CharacterSet set) {
  return {.kind = Regex::Kind::Characters, .characters = complement(complement(std::move(set)))};
}

Regex anyText() {
  return {.kind = Regex::Kind::Characters,
          .characters = {{0, lastCharacter}},
          .least = 0,
          .most = unbounded};
}

class PatternReader {
public:
  explicit PatternReader(std::string_view text) : rest(text) {}

  Result<std::optional<Pattern>> read() {
    Regex whole = readAlternatives(0);
    if (isTooDeep)
      return fail("groups are nested more than {} deep", maxGroupDepth);
    bool looksAhead = !pattern.matched.empty() || !pattern.unmatched.empty();
    if (!isUnderstood || !rest.empty() || (looksAhead && whole.parts.size() > 1))
      return std::optional<Pattern>();
    pattern.matched.push_back(std::move(whole));
    return std::optional(std::move(pattern));
  }

private:
  /// Ends the reading, unless `holds`.
  void expect(bool holds) {
    isUnderstood &= holds;
    if (!holds)
      rest = {};
  }

  bool take(std::string_view start) {
    bool isThere = rest.starts_with(start);
    rest.remove_prefix(isThere ? start.size() : 0);
    return isThere;
  }

  bool isAtAnyOf(std::string_view characters) const {
    return !rest.empty() && characters.find(rest.front()) != characters.npos;
  }

  std::optional<uint32_t> takeNumber(int base = 10, size_t mostDigits = 9) {
    uint32_t value = 0;
    std::string_view digits = rest.substr(0, mostDigits);
    auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    rest.remove_prefix(end - digits.data());
    return error == std::errc() ? std::optional(value) : std::nullopt;
  }

  Regex readAlternatives(int depth) {
    isTooDeep |= depth > maxGroupDepth;
    expect(!isTooDeep);
    Regex choice{.kind = Regex::Kind::Choice};
    do
      choice.parts.push_back(readSequence(depth));
    while (take("|"));
    return choice;
  }

  Regex readSequence(int depth) {
    Regex sequence;
    if (depth == 0 && (take("^") || take("\\A")))
      readLookaheads();
    else if (depth == 0)
      sequence.parts.push_back(anyText());
    while (!rest.empty() && !isAtAnyOf("|)"))
      readQuantifier(sequence.parts.emplace_back(readAtom(depth)));
    if (depth > 0)
      return sequence;
    const Regex *last = sequence.parts.empty() ? nullptr : &sequence.parts.back();
    if (last && last->kind == Regex::Kind::TextEnd && last->least > 0)
      sequence.parts.pop_back();
    else
      sequence.parts.push_back(anyText());
    return sequence;
  }

  void readLookaheads() {
    while (rest.starts_with("(?=") || rest.starts_with("(?!")) {
      std::vector<Regex> &list = rest[2] == '=' ? pattern.matched : pattern.unmatched;
      rest.remove_prefix(3);
      list.push_back({.parts = {readAlternatives(1), anyText()}});
      expect(take(")"));
    }
  }

  void readQuantifier(Regex &atom) {
    if (take("*")) {
      atom.least = 0;
      atom.most = unbounded;
    } else if (take("+")) {
      atom.most = unbounded;
    } else if (take("?")) {
      atom.least = 0;
    } else if (isAtCount() && take("{")) {
      atom.least = takeNumber().value_or(0);
      atom.most = take(",") ? takeNumber().value_or(unbounded) : atom.least;
      expect(take("}") && atom.least <= atom.most);
    }
    // A lazy quantifier matches the same texts.
    take("?");
  }

  /// Any other brace stands for itself.
  bool isAtCount() const {
    return rest.size() > 1 && rest[0] == '{' &&
           (rest[1] == ',' || std::isdigit(static_cast<uint8_t>(rest[1])));
  }

  Regex readAtom(int depth) {
    expect(!isAtAnyOf("*+?") && !isAtCount());
    if (take("^") || take("\\A"))
      return {.kind = Regex::Kind::TextStart};
    if (take("$") || take("\\Z") || take("\\z"))
      return {.kind = Regex::Kind::TextEnd};
    if (take("(")) {
      if (take("?<") || take("?P<")) {
        size_t end = rest.find('>');
        bool isName = end != rest.npos && !isAtAnyOf("=!");
        rest.remove_prefix(isName ? end + 1 : 0);
        expect(isName);
      } else if (take("?")) {
        expect(take(":"));
      }
      Regex group = readAlternatives(depth + 1);
      expect(take(")"));
      return group;
    }
    if (take("."))
      return oneOf(complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    return oneOf(take("[") ? readClass() : readCharacter());
  }

  CharacterSet readClass() {
    bool isNegated = take("^");
    CharacterSet set;
    while (isUnderstood && !take("]")) {
      // POSIX's classes, which ECMAScript would read as something else.
      expect(!rest.starts_with("[:"));
      CharacterSet item = readCharacter();
      if (isSingle(item) && !rest.starts_with("-]") && take("-")) {
        CharacterSet last = readCharacter();
        expect(isSingle(last) && item[0].first <= last[0].first);
        if (isUnderstood)
          item[0].last = last[0].first;
      }
      set.insert(set.end(), item.begin(), item.end());
    }
    return isNegated ? complement(set) : set;
  }

  CharacterSet readCharacter() {
    bool isEscaped = take("\\");
    expect(!rest.empty());
    if (rest.empty())
      return {};
    utf8::Character character = utf8::first(rest);
    char letter = rest.front();
    rest.remove_prefix(character.length);
    if (!isEscaped || character.length > 1 || !std::isalnum(static_cast<uint8_t>(letter)))
      return only(character.codePoint);

    if (CharacterSet set = namedClass(std::tolower(letter)); !set.empty())
      return std::isupper(letter) ? complement(set) : set;
    if (size_t index = std::string_view("tnvfr").find(letter); index != std::string_view::npos)
      return only('\t' + index);
    if (letter == 'x' || letter == 'u') {
      size_t digits = letter == 'x' ? 2 : 4;
      size_t before = rest.size();
      if (auto code = takeNumber(16, digits); code && rest.size() + digits == before)
        return only(*code);
    }
    expect(false);
    return {};
  }

  std::string_view rest;
  Pattern pattern;
  bool isUnderstood = true;
  bool isTooDeep = false;
};

/// Eight groups, of which a run may be left out.
std::string ipv6Pattern() {
  std::string group = "[0-9A-Fa-f]{1,4}";
  auto groups = [&](int least, int most) {
    return fmt::format("{0}(:{0}){{{1},{2}}}", group, least - 1, most - 1);
  };
  std::string ways = groups(8, 8);
  for (int before = 0; before < 8; ++before)
    ways += fmt::format("|{}::{}", before > 0 ? groups(before, before) : "",
                        before < 7 ? "(" + groups(1, 7 - before) + ")?" : "");
  return ways;
}

std::string uuidPattern(char version) {
  return fmt::format(
      "[0-9a-f]{{8}}-[0-9a-f]{{4}}-{}[0-9a-f]{{3}}-[89ab][0-9a-f]{{3}}-[0-9a-f]{{12}}", version);
}

std::map<std::string_view, std::string> formatPatterns() {
  std::string leapYear = R"((\d\d(0[48]|[2468][048]|[13579][26])|2000))";
  std::string day = R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|)"
                    R"((0[13578]|1[02])-31))";
  std::string date = R"(([1-9]\d{3}-)" + day + "|" + leapYear + "-02-29)";
  std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  std::string time = minute + R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])" + minute + ")";
  std::string label = "[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?";
  std::string host = label + R"((\.)" + label + "){0,4}";
  std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  std::string uriPart = R"(([\w.~:/?@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*)";
  std::string authority = R"((([\w.~:!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+@)?()" + host + R"(|\[()" +
                          ipv6Pattern() + R"()\])(:\d{1,5})?)";
  std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  return {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration",
       R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + clock + ")?|" + clock + R"(|\d+W))"},
      {"email", R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + label + R"(\.)" + host},
      {"hostname", host},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"ipv6", ipv6Pattern()},
      {"uri", "([a-z][a-z0-9+.-]*://" + authority + "([/?]" + uriPart +
                  R"()?|(file:///|(data|mailto|tel|urn):\w))" + uriPart + ")(#" + uriPart + ")?"},
      {"uuid", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"},
      // pydantic's.
      {"uuid1", uuidPattern('1')},
      {"uuid3", uuidPattern('3')},
      {"uuid4", uuidPattern('4')},
      {"uuid5", uuidPattern('5')},
      {"uuid7", uuidPattern('7')},
  };
}

} // namespace

Result<std::optional<Pattern>> readPattern(std::string_view text) {
  if (text.size() > maxPatternBytes)
    return fail("it has {} bytes; the limit is {}", text.size(), maxPatternBytes);
  return PatternReader(text).read();
}

const Pattern *patternOfFormat(std::string_view name) {
  static const auto patterns = [] {
    std::map<std::string_view, Pattern> all;
    for (const auto &[format, text] : formatPatterns())
      all[format] = **readPattern("^(" + text + ")$");
    return all;
  }();
  auto found = patterns.find(name);
  return found == patterns.end() ? nullptr : &found->second;
}

} // namespace ingot::grammar
