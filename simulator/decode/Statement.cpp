// Parses the assembly syntax that LLVM prints.
#include "simulator/decode/Statement.h"

#include "simulator/machine/Wave.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <optional>

namespace ingot::sim {
namespace {

using llvm::StringRef;
using Kind = Token::Kind;

/// Splits at spaces and commas outside brackets.
std::vector<StringRef> splitWords(StringRef text) {
  std::vector<StringRef> words;
  size_t start = 0;
  int depth = 0;
  for (size_t index = 0; index <= text.size(); ++index) {
    char letter = index < text.size() ? text[index] : ' ';
    depth += (letter == '(' || letter == '[') - (letter == ')' || letter == ']');
    if (depth > 0 || (letter != ',' && !llvm::isSpace(letter)))
      continue;
    if (index > start)
      words.push_back(text.slice(start, index));
    start = index + 1;
  }
  return words;
}

bool unwrap(StringRef &word, StringRef opening, StringRef closing) {
  return word.ends_with(closing) && word.consume_front(opening) && word.consume_back(closing);
}

/// `7` or `[4:7]`.
bool parseRegisterRange(StringRef word, Token &token) {
  if (!unwrap(word, "[", "]")) {
    token.highHalf = word.consume_back(".h");
    word.consume_back(".l");
    return !word.getAsInteger(10, token.first);
  }
  auto [first, last] = word.split(':');
  unsigned lastNumber = 0;
  if (first.getAsInteger(10, token.first) || last.getAsInteger(10, lastNumber))
    return false;
  token.count = lastNumber - token.first + 1;
  return true;
}

bool parseRegister(StringRef word, Token &token) {
  struct File {
    StringRef name;
    Kind kind;
    unsigned first;
  };
  static constexpr File files[] = {{"v", Kind::Vector, 0},
                                   {"s", Kind::Scalar, 0},
                                   {"a", Kind::Accumulator, 0},
                                   {"ttmp", Kind::Scalar, Ttmp0}};
  for (const File &file : files) {
    if (word.starts_with(file.name) && parseRegisterRange(word.substr(file.name.size()), token)) {
      token.kind = file.kind;
      token.first += file.first;
      return true;
    }
  }

  bool isHigh = word.consume_back("_hi");
  bool isPair = !isHigh && !word.consume_back("_lo") && word != "m0";
  static constexpr std::pair<StringRef, unsigned> specials[] = {
      {"vcc", Vcc}, {"exec", Exec}, {"m0", M0}, {"flat_scratch", FlatScratch}};
  for (auto [name, number] : specials) {
    if (word == name) {
      token.kind = Kind::Scalar;
      token.first = number + isHigh;
      token.count = isPair ? 2 : 1;
      return true;
    }
  }
  return false;
}

bool parseConstant(StringRef word, Token &token) {
  token.kind = Kind::Integer;
  if (word == "src_shared_base" || word == "src_private_base") {
    token.integer = int64_t{word == "src_shared_base" ? ldsAperture : scratchAperture} << 32;
    return true;
  }
  token.literal = unwrap(word, "lit(", ")") || word.starts_with("0x");
  if (uint64_t bits = 0; !word.getAsInteger(0, bits)) {
    token.integer = static_cast<int64_t>(bits);
    return true;
  }
  if (!word.getAsInteger(0, token.integer))
    return true;
  token.kind = Kind::Real;
  return word.contains('.') && llvm::to_float(word, token.real);
}

std::optional<Token> parseOperand(StringRef word) {
  if (word == "off" || word == "null")
    return Token{.kind = word == "off" ? Kind::Off : Kind::Null};
  Token token;
  bool isNegativeNumber = word.size() > 1 && llvm::isDigit(word[1]);
  token.negate = unwrap(word, "neg(", ")") || (!isNegativeNumber && word.consume_front("-"));
  token.absolute = unwrap(word, "|", "|");
  token.signExtend = unwrap(word, "sext(", ")");
  if (parseRegister(word, token) || parseConstant(word, token))
    return token;
  return std::nullopt;
}

Modifier parseModifier(StringRef word) {
  StringRef name = word.take_until([](char letter) { return letter == ':' || letter == '('; });
  StringRef value = word.substr(name.size());
  if (!value.consume_front(":"))
    unwrap(value, "(", ")");
  return {name.str(), value.str()};
}

Statement parseStatement(StringRef text) {
  std::vector<StringRef> words = splitWords(text);
  Statement statement;
  StringRef mnemonic = words.front();
  for (StringRef suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    statement.hasEncodingSuffix |= mnemonic.consume_back(suffix);
  statement.mnemonic = mnemonic;
  for (size_t index = 1; index < words.size(); ++index) {
    if (std::optional<Token> operand = parseOperand(words[index]))
      statement.operands.push_back(*operand);
    else
      statement.modifiers.push_back(parseModifier(words[index]));
  }
  return statement;
}

} // namespace

std::vector<Statement> parseStatements(std::string_view text) {
  auto [first, second] = StringRef(text).split(" :: ");
  std::vector<Statement> statements;
  statements.push_back(parseStatement(first));
  if (!second.empty())
    statements.push_back(parseStatement(second));
  return statements;
}

} // namespace ingot::sim
