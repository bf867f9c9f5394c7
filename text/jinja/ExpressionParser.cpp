// Parses expressions, with Jinja's precedence.
#include "text/jinja/ExpressionParser.h"

#include "text/jinja/Limits.h"

#include <algorithm>
#include <charconv>

namespace ingot::jinja {

const Token &ExpressionParser::peek(size_t ahead) const {
  return tokens[std::min(position + ahead, tokens.size() - 1)];
}

const Token &ExpressionParser::next() {
  const Token &token = peek();
  ++position;
  return token;
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
  const Token &token = peek(ahead);
  return (token.kind == TokenKind::Name || token.kind == TokenKind::Symbol) && token.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word))
    return false;
  ++position;
  return true;
}

Status ExpressionParser::expect(std::string_view word) {
  if (!accept(word))
    return fail("expected '{}', found '{}'", word, peek().text);
  return {};
}

Result<std::string> ExpressionParser::expect(TokenKind kind, std::string_view description) {
  if (peek().kind != kind)
    return fail("expected {}, found '{}'", description, peek().text);
  return next().text;
}

Expression ExpressionParser::variable(std::string_view name) const {
  return {.kind = Kind::Variable, .line = peek().line, .name = std::string(name)};
}

Expression ExpressionParser::literal(Value value) const {
  return {.kind = Kind::Literal, .line = peek().line, .literal = std::move(value)};
}

Status ExpressionParser::addOperand(Expression &parent, Result<Expression> operand) const {
  INGOT_TRY(operand);
  parent.height = std::max(parent.height, operand->height + 1);
  if (parent.height > maxExpressionHeight)
    return fail("an expression chains more than the limit of {} operators", maxExpressionHeight);
  parent.operands.push_back(std::move(*operand));
  return {};
}

template <class... Operands>
Result<Expression> ExpressionParser::node(Kind kind, std::string_view name,
                                          Operands... operands) const {
  Expression result{.kind = kind, .line = peek().line, .name = std::string(name)};
  for (Expression *operand : std::initializer_list<Expression *>{&operands...})
    INGOT_TRY(addOperand(result, std::move(*operand)));
  return result;
}

Result<Expression> ExpressionParser::nested(Rule rule) {
  DepthGuard guard(depth);
  if (depth > maxNesting)
    return fail("an expression is nested deeper than the limit of {}", maxNesting);
  return (this->*rule)();
}

Result<Expression> ExpressionParser::parseTuple(Rule rule) {
  INGOT_ASSIGN(Expression first, nested(rule));
  if (!sees(","))
    return first;
  INGOT_ASSIGN(Expression tuple, node(Kind::Tuple, "", std::move(first)));
  while (accept(",") && !sees(")") && peek().kind != TokenKind::TagEnd)
    INGOT_TRY(addOperand(tuple, nested(rule)));
  return tuple;
}

Result<Expression> ExpressionParser::parseTarget() {
  if (accept("(")) {
    INGOT_ASSIGN(Expression targets, parseTuple(&ExpressionParser::parseTarget));
    INGOT_TRY(expect(")"));
    return targets;
  }
  INGOT_ASSIGN(std::string name, expect(TokenKind::Name, "a variable's name"));
  if (!accept("."))
    return variable(name);
  INGOT_ASSIGN(std::string member, expect(TokenKind::Name, "a member's name"));
  return node(Kind::Attribute, member, variable(name));
}

Result<Expression> ExpressionParser::parseExpression() {
  return nested(&ExpressionParser::parseConditional);
}

Result<Expression> ExpressionParser::parseConditional() {
  INGOT_ASSIGN(Expression result, parseOr());
  while (accept("if")) {
    INGOT_ASSIGN(Expression condition, parseOr());
    INGOT_ASSIGN(Expression otherwise,
                 accept("else") ? parseExpression() : literal(Value::undefined("else")));
    INGOT_ASSIGN(result, node(Kind::Conditional, "", std::move(condition), std::move(result),
                              std::move(otherwise)));
  }
  return result;
}

Result<Expression> ExpressionParser::parseChain(Kind kind,
                                                std::initializer_list<std::string_view> operators,
                                                Rule operand) {
  INGOT_ASSIGN(Expression left, (this->*operand)());
  while (std::ranges::any_of(operators, [&](std::string_view word) { return sees(word); })) {
    std::string_view name = next().text;
    INGOT_ASSIGN(Expression right, (this->*operand)());
    INGOT_ASSIGN(left, node(kind, name, std::move(left), std::move(right)));
  }
  return left;
}

Result<Expression> ExpressionParser::parseOr() {
  return parseChain(Kind::Or, {"or"}, &ExpressionParser::parseAnd);
}

Result<Expression> ExpressionParser::parseAnd() {
  return parseChain(Kind::And, {"and"}, &ExpressionParser::parseNot);
}

Result<Expression> ExpressionParser::parseNot() {
  if (!accept("not"))
    return parseComparison();
  INGOT_ASSIGN(Expression operand, nested(&ExpressionParser::parseNot));
  return node(Kind::Not, "", std::move(operand));
}

std::optional<std::string> ExpressionParser::acceptComparison() {
  for (std::string_view word : {"==", "!=", "<", "<=", ">", ">=", "in"})
    if (accept(word))
      return std::string(word);
  if (!sees("not") || !sees("in", 1))
    return std::nullopt;
  position += 2;
  return "not in";
}

Result<Expression> ExpressionParser::parseComparison() {
  INGOT_ASSIGN(Expression first, parseSum());
  std::optional<std::string> name = acceptComparison();
  if (!name)
    return first;
  INGOT_ASSIGN(Expression chain, node(Kind::Comparison, "", std::move(first)));
  for (; name; name = acceptComparison()) {
    chain.labels.push_back(*name);
    INGOT_TRY(addOperand(chain, parseSum()));
  }
  return chain;
}

Result<Expression> ExpressionParser::parseSum() {
  return parseChain(Kind::Arithmetic, {"+", "-"}, &ExpressionParser::parseConcatenation);
}

Result<Expression> ExpressionParser::parseConcatenation() {
  return parseChain(Kind::Arithmetic, {"~"}, &ExpressionParser::parseProduct);
}

Result<Expression> ExpressionParser::parseProduct() {
  return parseChain(Kind::Arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::parsePower);
}

Result<Expression> ExpressionParser::parsePower() {
  return parseChain(Kind::Arithmetic, {"**"}, &ExpressionParser::parseFiltered);
}

Result<Expression> ExpressionParser::parseFiltered() {
  Result<Expression> result = parseSigned();
  while (result && (sees("|") || sees("is"))) {
    bool isFilter = next().text == "|";
    result = isFilter ? parseFilter(std::move(*result)) : parseTest(std::move(*result));
  }
  return result;
}

Result<Expression> ExpressionParser::parseSigned() {
  if (!sees("-") && !sees("+"))
    return parsePostfix();
  std::string_view sign = next().text;
  INGOT_ASSIGN(Expression operand, nested(&ExpressionParser::parseSigned));
  return node(Kind::Sign, sign, std::move(operand));
}

Result<Expression> ExpressionParser::parsePostfix() {
  Result<Expression> result = parsePrimary();
  while (result) {
    if (accept("."))
      result = parseAttribute(std::move(*result));
    else if (accept("["))
      result = parseSubscript(std::move(*result));
    else if (sees("("))
      result = parseCall(std::move(*result));
    else
      break;
  }
  return result;
}

Result<Expression> ExpressionParser::parsePrimary() {
  if (accept("true") || accept("True"))
    return literal(Value::boolean(true));
  if (accept("false") || accept("False"))
    return literal(Value::boolean(false));
  if (accept("none") || accept("None"))
    return literal(Value());
  if (peek().kind == TokenKind::Name)
    return variable(next().text);
  if (peek().kind == TokenKind::Integer || peek().kind == TokenKind::Real)
    return parseNumber();
  if (peek().kind == TokenKind::String) {
    std::string text;
    while (peek().kind == TokenKind::String)
      text += next().text;
    return literal(Value::text(std::move(text)));
  }
  if (accept("["))
    return parseItems(Kind::List, "]");
  if (accept("{"))
    return parseItems(Kind::Dict, "}");
  if (!accept("("))
    return fail("expected an expression, found '{}'", peek().text);
  INGOT_ASSIGN(Expression inner,
               sees(")") ? node(Kind::Tuple, "") : parseTuple(&ExpressionParser::parseConditional));
  INGOT_TRY(expect(")"));
  return inner;
}

Result<Expression> ExpressionParser::parseNumber() {
  bool isInteger = peek().kind == TokenKind::Integer;
  std::string_view text = next().text;
  int64_t integer = 0;
  double real = 0;
  std::from_chars_result parsed = isInteger ? std::from_chars(text.begin(), text.end(), integer)
                                            : std::from_chars(text.begin(), text.end(), real);
  if (parsed.ec != std::errc())
    return fail("the number {} does not fit in 64 bits", text);
  return literal(isInteger ? Value::integer(integer) : Value::real(real));
}

Result<Expression> ExpressionParser::parseItems(Kind kind, std::string_view closing) {
  INGOT_ASSIGN(Expression result, node(kind, ""));
  while (!sees(closing)) {
    INGOT_TRY(addOperand(result, parseExpression()));
    if (kind == Kind::Dict) {
      INGOT_TRY(expect(":"));
      INGOT_TRY(addOperand(result, parseExpression()));
    }
    if (!accept(","))
      break;
  }
  INGOT_TRY(expect(closing));
  return result;
}

Result<Expression> ExpressionParser::parseAttribute(Expression object) {
  if (peek().kind == TokenKind::Integer) {
    INGOT_ASSIGN(Expression index, parseNumber());
    return node(Kind::Item, "", std::move(object), std::move(index));
  }
  INGOT_ASSIGN(std::string name, expect(TokenKind::Name, "a name after '.'"));
  return node(Kind::Attribute, name, std::move(object));
}

Result<Expression> ExpressionParser::parseSubscript(Expression object) {
  INGOT_ASSIGN(Expression result, node(Kind::Item, "", std::move(object)));
  INGOT_TRY(addOperand(result, sees(":") ? literal(Value()) : parseExpression()));
  if (sees(":")) {
    result.kind = Kind::Slice;
    while (result.operands.size() < 4) {
      bool isGiven = accept(":") && !sees(":") && !sees("]");
      INGOT_TRY(addOperand(result, isGiven ? parseExpression() : literal(Value())));
    }
  }
  INGOT_TRY(expect("]"));
  return result;
}

Status ExpressionParser::parseArguments(Expression &call) {
  INGOT_TRY(expect("("));
  while (!sees(")")) {
    if (peek().kind == TokenKind::Name && sees("=", 1)) {
      call.labels.push_back(next().text);
      next();
    } else if (!call.labels.empty()) {
      return fail("a positional argument follows a keyword argument");
    }
    INGOT_TRY(addOperand(call, parseExpression()));
    if (!accept(","))
      break;
  }
  return expect(")");
}

Result<Expression> ExpressionParser::parseCall(Expression function) {
  INGOT_ASSIGN(Expression call, node(Kind::Call, "", std::move(function)));
  INGOT_TRY(parseArguments(call));
  return call;
}

Result<Expression> ExpressionParser::parseFilter(Expression input) {
  INGOT_ASSIGN(std::string name, expect(TokenKind::Name, "a filter's name"));
  INGOT_ASSIGN(Expression filter, node(Kind::Filter, name, std::move(input)));
  if (sees("("))
    INGOT_TRY(parseArguments(filter));
  return filter;
}

Result<Expression> ExpressionParser::parseTest(Expression input) {
  bool isNegated = accept("not");
  INGOT_ASSIGN(std::string name, expect(TokenKind::Name, "a test's name"));
  INGOT_ASSIGN(Expression test, node(Kind::Test, name, std::move(input)));
  // One argument may follow without brackets, as in `is divisibleby 3`.
  TokenKind following = peek().kind;
  bool startsValue = following == TokenKind::Name || following == TokenKind::String ||
                     following == TokenKind::Integer || following == TokenKind::Real || sees("[") ||
                     sees("{");
  if (sees("("))
    INGOT_TRY(parseArguments(test));
  else if (startsValue && !sees("else") && !sees("or") && !sees("and"))
    INGOT_TRY(addOperand(test, parsePostfix()));
  if (isNegated)
    return node(Kind::Not, "", std::move(test));
  return test;
}

} // namespace ingot::jinja
