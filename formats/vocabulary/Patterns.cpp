// The regular expressions with which tokenizers cut text into words.
#include "formats/vocabulary/Patterns.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace ingot {
namespace {

// The patterns are those of each model's tokenizer.json, and the names are llama.cpp's.
constexpr std::string_view llama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view qwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view qwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view seedCoderPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}\r\n]+|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view tekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view gpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view deepseekLetters =
    R"(\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293})"
    R"(\x{295}-\x{2AF}\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386})"
    R"(\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1}\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F})"
    R"(\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA})"
    R"(\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15})"
    R"(\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59})"
    R"(\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4}\x{1FB6}-\x{1FBC}\x{1FBE})"
    R"(\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB}\x{1FE0}-\x{1FEC})"
    R"(\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115})"
    R"(\x{2119}-\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134})"
    R"(\x{2139}\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B})"
    R"(\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B})"
    R"(\x{A722}-\x{A76F}\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06})"
    R"(\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3})"
    R"(\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF})"
    R"(\x{1E900}-\x{1E943}]+)";
constexpr std::string_view deepseekPunctuation =
    R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)";
constexpr std::string_view deepseekCjk = R"([\x{4E00}-\x{9FA5}\x{800}-\x{4E00}\x{AC00}-\x{D7FF}]+)";

constexpr std::string_view deepseek3Cjk =
    R"([\x{4E00}-\x{9FA5}\x{3040}-\x{309F}\x{30A0}-\x{30FF}]+)";
constexpr std::string_view deepseek3Words =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
    R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view bloomPattern =
    R"( ?[^(\s|.,!?\x{2026}\x{3002}\x{FF0C}\x{3001}\x{964}\x{6D4}\x{60C})]+)";

std::vector<NamedPreTokenizer> knownPreTokenizers() {
  return {
      {.names = {"gpt-2", "phi-2", "mpt", "olmo", "jais", "gigachat", "mellum", "exaone4",
                 "trillion", "granite-docling", "a.x-4.0"},
       .patterns = {gpt2Pattern}},
      {.names = {"starcoder", "smollm", "command-r", "refact", "codeshell", "exaone", "minerva-7b"},
       .patterns = {R"(\p{N})", gpt2Pattern}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "midm-2.0", "lfm2"},
       .patterns = {llama3Pattern},
       .ignoresMerges = true,
       .addsBos = true},
      {.names = {"dbrx", "smaug-bpe", "chatglm-bpe"}, .patterns = {llama3Pattern}},
      {.names = {"glm4"}, .patterns = {llama3Pattern}, .ignoresMerges = true},
      {.names = {"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "hunyuan"},
       .patterns = {qwen2Pattern}},
      {.names = {"qwen35"}, .patterns = {qwen35Pattern}},
      {.names = {"seed-coder"}, .patterns = {seedCoderPattern}},
      {.names = {"tekken", "pixtral"},
       .patterns = {tekkenPattern},
       .ignoresMerges = true,
       .addsBos = true},
      {.names = {"gpt-4o", "llama4"}, .patterns = {gpt4oPattern}},
      {.names = {"deepseek-llm"},
       .patterns = {R"([\r\n])", deepseekLetters, deepseekPunctuation, R"(\s+$)", deepseekCjk,
                    R"(\p{N}+)"}},
      {.names = {"deepseek-coder"},
       .patterns = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", deepseekCjk, R"(\p{N})"}},
      {.names = {"deepseek-v3", "hunyuan-dense"},
       .patterns = {R"(\p{N}{1,3})", deepseek3Cjk, deepseek3Words}},
      {.names = {"falcon"}, .patterns = {R"([\p{P}$+<=>^~|`]+)", gpt2Pattern, "[0-9]{3}"}},
      {.names = {"bloom", "poro-chat", "gpt3-finnish"}, .patterns = {bloomPattern}},
      {.names = {"viking"}, .patterns = {bloomPattern, R"(\p{N})"}},
      {.names = {"default"},
       .patterns = {R"([\p{P}$+<=>^~|]+)", gpt2Pattern, R"(\p{N}+)", "[0-9]{3}"}},
  };
}

/// The construct at the start of `rest`, if PCRE2 would read it differently.
std::string_view findDialectConstruct(std::string_view rest, bool inClass) {
  static constexpr auto insideClass =
      std::to_array<std::string_view>({"[", "&&", R"(\h)", R"(\H)", R"(\v)"});
  static constexpr auto outsideClass =
      std::to_array<std::string_view>({"(?m", "{,", R"(\h)", R"(\H)", R"(\v)"});
  for (std::string_view construct : inClass ? insideClass : outsideClass)
    if (rest.starts_with(construct))
      return construct;
  return {};
}

/// Whether `pattern` ends like `a{1,3`, as opposed to `\p{L` or `\x{41`.
bool endsInsideCount(std::string_view pattern) {
  std::string_view before = pattern.substr(0, pattern.find_last_not_of("0123456789,") + 1);
  return before.ends_with('{') && !before.ends_with(R"(\x{)");
}

} // namespace

Result<NamedPreTokenizer> findPreTokenizer(std::string_view name) {
  std::vector<std::string_view> names;
  for (const NamedPreTokenizer &known : knownPreTokenizers()) {
    if (std::ranges::count(known.names, name) > 0)
      return known;
    names.insert(names.end(), known.names.begin(), known.names.end());
  }
  std::ranges::sort(names);
  return fail("the pre-tokenizer '{}' is not supported; these are: {}", name,
              fmt::join(names, ", "));
}

Result<std::string> toPcre(std::string_view pattern, RegexSyntax syntax) {
  // DeepSeek's pattern would rescan a run of spaces from each of them. A match can only start at
  // the first, so saying that keeps its meaning and makes it linear.
  if (pattern == R"(\s+$)")
    return toPcre(R"((?:\G|(?<!\s))\s+$)", syntax);

  std::string result;
  bool inClass = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string_view construct = findDialectConstruct(rest, inClass);
    // To Oniguruma `{1,3}+` repeats the repetition; to PCRE2 it is possessive.
    bool endsCount = syntax == RegexSyntax::Oniguruma && !inClass && rest.starts_with("}+") &&
                     endsInsideCount(result);
    if (!construct.empty() || endsCount)
      return fail("'{}' in the pattern '{}' is not supported", endsCount ? "}+" : construct,
                  pattern);

    std::string_view unit = rest.substr(0, rest.starts_with('\\') ? 2 : 1);
    rest.remove_prefix(unit.size());
    inClass = inClass ? unit != "]" : unit == "[";
    // PCRE2's `\s` also takes U+180E, which is no longer white space in Unicode.
    if (unit == R"(\s)")
      result += R"(\p{White_Space})";
    else if (unit == R"(\S)")
      result += R"(\P{White_Space})";
    else if (syntax == RegexSyntax::FancyRegex && !inClass && (unit == "^" || unit == "$"))
      result += unit == "^" ? R"(\A)" : R"(\z)";
    else
      result += unit;
  }
  return result;
}

std::string literalPattern(std::string_view text) {
  std::string pattern;
  for (char character : text) {
    if (std::ispunct(static_cast<uint8_t>(character)))
      pattern += '\\';
    pattern += character;
  }
  return pattern;
}

} // namespace ingot
