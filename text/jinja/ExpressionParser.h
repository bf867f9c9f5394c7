// Parses expressions, with Jinja's precedence.
#pragma once

#include "text/jinja/Lexer.h"
#include "text/jinja/Syntax.h"

#include <initializer_list>

namespace ingot::jinja {

class ExpressionParser {
public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens(std::move(tokens)) {}

  const Token &peek(size_t ahead = 0) const;
  const Token &next();
  /// `word` is a name or a symbol.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  Status expect(std::string_view word);
  Result<std::string> expect(TokenKind kind, std::string_view description);

  using Rule = Result<Expression> (ExpressionParser::*)();

  Result<Expression> parseExpression();
  /// An expression without `if`.
  Result<Expression> parseOr();
  /// What can be assigned to: a variable, `namespace.member`, or several in brackets.
  Result<Expression> parseTarget();
  /// One `rule`, or a tuple if a comma follows it.
  Result<Expression> parseTuple(Rule rule = &ExpressionParser::parseExpression);
  /// The filter's name and arguments.
  Result<Expression> parseFilter(Expression input);

  Expression variable(std::string_view name) const;
  Expression literal(Value value) const;

private:
  using Kind = Expression::Kind;

  template <class... Operands>
  Result<Expression> node(Kind kind, std::string_view name, Operands... operands) const;
  Status addOperand(Expression &parent, Result<Expression> operand) const;
  Result<Expression> nested(Rule rule);
  Result<Expression> parseChain(Kind kind, std::initializer_list<std::string_view> operators,
                                Rule operand);

  Result<Expression> parseConditional();
  Result<Expression> parseAnd();
  Result<Expression> parseNot();
  std::optional<std::string> acceptComparison();
  Result<Expression> parseComparison();
  Result<Expression> parseSum();
  Result<Expression> parseConcatenation();
  Result<Expression> parseProduct();
  Result<Expression> parsePower();
  Result<Expression> parseFiltered();
  Result<Expression> parseSigned();
  Result<Expression> parsePostfix();
  Result<Expression> parsePrimary();
  Result<Expression> parseNumber();
  Result<Expression> parseItems(Kind kind, std::string_view closing);
  Result<Expression> parseAttribute(Expression object);
  Result<Expression> parseSubscript(Expression object);
  Result<Expression> parseCall(Expression function);
  Result<Expression> parseTest(Expression input);
  Status parseArguments(Expression &call);

  std::vector<Token> tokens;
  size_t position = 0;
  int depth = 0;
};

} // namespace ingot::jinja
