#include "compiler/import/TextLimits.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

using llvm::StringRef;

namespace ingot {
namespace {

constexpr size_t maxBracketDepth = 128;
constexpr size_t maxMebibytes = 64;
/// MLIR takes quadratic time on a number's digits, and on a shape's axes.
constexpr size_t maxWordBytes = 1024;
/// MLIR allows 2^24, and each constant of such a type takes 2 MiB.
constexpr uint64_t maxIntegerBits = 64;

bool isNameCharacter(char character) {
  return llvm::isAlnum(character) || StringRef("_$.").contains(character);
}

/// The first token, split only as finely as counting brackets needs.
StringRef firstToken(StringRef text) {
  if (text.starts_with("//"))
    return text.take_front(text.find_first_of("\r\n"));
  if (text.starts_with("->"))
    return text.take_front(2);
  if (text.front() == '"') {
    size_t end = 1;
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    return text.take_front(end + 1);
  }
  bool hasSigil = StringRef("#!%^@").contains(text.front());
  if (!hasSigil && !isNameCharacter(text.front()))
    return text.take_front(1);
  auto continuesName = [&](char next) {
    return isNameCharacter(next) || (hasSigil && next == '-');
  };
  return text.take_front(text.find_if_not(continuesName, 1));
}

bool startsModule(StringRef token) {
  return token == "module" || token == "func.func" || token.trim('"') == "builtin.module";
}

/// Such as `i128`, or `4xsi128` at the end of a shape.
bool isWideInteger(StringRef word) {
  StringRef type = word.substr(word.rfind('x') + 1);
  uint64_t bits = 0;
  return (type.consume_front("i") || type.consume_front("si") || type.consume_front("ui")) &&
         !type.getAsInteger(10, bits) && bits > maxIntegerBits;
}

struct Extent {
  size_t depth = 0;
  size_t bytes = 0;
};

} // namespace

Status checkTextLimits(StringRef name, StringRef text) {
  if (text.starts_with("ML\xefR"))
    return fail("{} is MLIR bytecode; give the module as text", name.str());

  if (text.size() > maxMebibytes << 20)
    return fail("{}: a module may have at most {} MiB", name.str(), maxMebibytes);

  // An alias's definition lasts until the next one, or until the module.
  llvm::StringMap<Extent> aliases;
  Extent outside;
  Extent *defined = &outside;
  StringRef previous;
  size_t depth = 0, totalBytes = 0;
  for (StringRef rest = text.ltrim(); !rest.empty(); rest = rest.ltrim()) {
    auto refuse = [&](const std::string &reason) {
      return fail("{}:{}: {}", name.str(), text.drop_back(rest.size()).count('\n') + 1, reason);
    };
    StringRef token = firstToken(rest);
    // MLIR recurses on each of their operators, with no bracket to count.
    if (token == "affine_set" || token == "affine_map")
      return refuse(token.str() + " has no meaning in the llm dialect");
    bool isWord = isNameCharacter(token.front());
    if (isWord && token.size() > maxWordBytes)
      return refuse(fmt::format("a word or a number may have at most {} characters", maxWordBytes));
    if (isWord && isWideInteger(token))
      return refuse(fmt::format("an integer type may have at most {} bits", maxIntegerBits));
    if (StringRef("([{<").contains(token.front()))
      ++depth;
    else if (StringRef(")]}>").contains(token.front()) && depth > 0)
      --depth;
    else if (token == "=" && depth == 0)
      defined = &aliases[previous];
    else if (depth == 0 && startsModule(token))
      defined = &outside;

    bool isAlias = token.starts_with('#') || token.starts_with('!');
    Extent extent = isAlias ? aliases.lookup(token) : Extent();
    defined->depth = std::max(defined->depth, depth + extent.depth);
    defined->bytes += token.size() + extent.bytes;
    totalBytes += token.size() + extent.bytes;
    if (defined->depth > maxBracketDepth)
      return refuse(
          fmt::format("brackets may nest at most {} deep, through aliases too", maxBracketDepth));
    if (totalBytes > maxMebibytes << 20)
      return refuse(fmt::format("a module may have at most {} MiB, with its aliases written out",
                                maxMebibytes));
    if (!token.starts_with("//") && token.front() != '\0')
      previous = token;
    rest = rest.drop_front(token.size());
  }
  return {};
}

} // namespace ingot
