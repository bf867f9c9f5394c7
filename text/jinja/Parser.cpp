// Parses a template's statements.
#include "text/jinja/Parser.h"

#include "text/jinja/ExpressionParser.h"
#include "text/jinja/Limits.h"

#include <algorithm>
#include <utility>

namespace ingot::jinja {
namespace {

class Parser {
public:
  explicit Parser(std::vector<Token> tokens) : input(std::move(tokens)) {}

  Result<Block> run() {
    Result<Block> block = parseUntil({});
    if (!block)
      return fail("line {}: {}", input.peek().line, block.error().message);
    return block;
  }

private:
  using Kind = Statement::Kind;
  using Tags = std::initializer_list<std::string_view>;

  /// Stops before the name of one of the `ends`, or with no `ends` at the end of the template.
  Result<Block> parseUntil(Tags ends) {
    Block block;
    while (input.peek().kind != TokenKind::End) {
      const Token &token = input.next();
      if (token.kind == TokenKind::BlockBegin &&
          std::ranges::any_of(ends, [&](std::string_view end) { return input.sees(end); }))
        return block;
      Statement statement{.kind = Kind::Output, .line = token.line};
      if (token.kind == TokenKind::Text) {
        statement.expressions.push_back(input.literal(Value::text(token.text)));
      } else {
        INGOT_TRY(token.kind == TokenKind::BlockBegin ? parseTag(statement)
                                                      : add(statement, input.parseTuple()));
        INGOT_TRY(expectTagEnd());
      }
      block.push_back(std::move(statement));
    }
    if (!std::empty(ends))
      return fail("'{}' is missing", *std::rbegin(ends));
    return block;
  }

  Status expectTagEnd() {
    INGOT_TRY(input.expect(TokenKind::TagEnd, "the end of the tag"));
    return {};
  }

  static Status add(Statement &statement, Result<Expression> expression) {
    INGOT_TRY(expression);
    statement.expressions.push_back(std::move(*expression));
    return {};
  }

  /// Ends the open tag and reads a block. Returns the name of the tag that ends the block.
  Result<std::string> parseBody(Statement &statement, Tags ends) {
    DepthGuard guard(depth);
    if (depth > maxNesting)
      return fail("blocks are nested deeper than the limit of {}", maxNesting);
    input.accept(":");
    INGOT_TRY(expectTagEnd());
    INGOT_ASSIGN(Block block, parseUntil(ends));
    statement.blocks.push_back(std::move(block));
    return input.next().text;
  }

  /// A block whose text is a value, so that no `break` can leave it.
  Status parseCapturedBody(Statement &statement, std::string_view end) {
    int outerLoops = std::exchange(openLoops, 0);
    INGOT_TRY(parseBody(statement, {end}));
    openLoops = outerLoops;
    return {};
  }

  Status parseTag(Statement &statement) {
    INGOT_ASSIGN(std::string tag, input.expect(TokenKind::Name, "a tag's name"));
    if (tag == "if")
      return parseIf(statement);
    if (tag == "for")
      return parseFor(statement);
    if (tag == "set")
      return parseSet(statement);
    if (tag == "macro")
      return parseMacro(statement);
    if (tag == "filter") {
      statement.kind = Kind::Filter;
      INGOT_TRY(parseBlockFilters(statement, input.parseFilter(input.variable(capturedVariable))));
      return parseCapturedBody(statement, "endfilter");
    }
    // transformers marks the assistant's text with this tag, for training.
    if (tag == "generation") {
      statement.kind = Kind::Scoped;
      return parseCapturedBody(statement, "endgeneration");
    }
    if (tag != "break" && tag != "continue")
      return fail("the tag '{}' is misplaced or not supported", tag);
    if (openLoops == 0)
      return fail("'{}' is outside a loop", tag);
    statement.kind = tag == "break" ? Kind::Break : Kind::Continue;
    return {};
  }

  Status parseIf(Statement &statement) {
    statement.kind = Kind::If;
    std::string end;
    do {
      INGOT_TRY(add(statement, input.parseTuple(&ExpressionParser::parseOr)));
      INGOT_ASSIGN(end, parseBody(statement, {"elif", "else", "endif"}));
    } while (end == "elif");
    if (end == "else")
      INGOT_TRY(parseBody(statement, {"endif"}));
    return {};
  }

  Status parseFor(Statement &statement) {
    statement.kind = Kind::For;
    INGOT_TRY(add(statement, input.parseTuple(&ExpressionParser::parseTarget)));
    INGOT_TRY(input.expect("in"));
    INGOT_TRY(add(statement, input.parseTuple(&ExpressionParser::parseOr)));
    if (input.accept("if"))
      INGOT_TRY(add(statement, input.parseExpression()));
    ++openLoops;
    INGOT_ASSIGN(std::string end, parseBody(statement, {"else", "endfor"}));
    --openLoops;
    if (end == "else")
      INGOT_TRY(parseBody(statement, {"endfor"}));
    else
      statement.blocks.emplace_back();
    return {};
  }

  Status parseSet(Statement &statement) {
    INGOT_TRY(add(statement, input.parseTuple(&ExpressionParser::parseTarget)));
    if (input.accept("=")) {
      statement.kind = Kind::Set;
      return add(statement, input.parseTuple());
    }
    statement.kind = Kind::SetBlock;
    INGOT_TRY(parseBlockFilters(statement, input.variable(capturedVariable)));
    return parseCapturedBody(statement, "endset");
  }

  Status parseBlockFilters(Statement &statement, Result<Expression> filtered) {
    while (filtered && input.accept("|"))
      filtered = input.parseFilter(std::move(*filtered));
    return add(statement, std::move(filtered));
  }

  Status parseMacro(Statement &statement) {
    statement.kind = Kind::Macro;
    INGOT_ASSIGN(statement.name, input.expect(TokenKind::Name, "the macro's name"));
    INGOT_TRY(input.expect("("));
    while (!input.sees(")")) {
      INGOT_ASSIGN(std::string name, input.expect(TokenKind::Name, "a parameter's name"));
      INGOT_TRY(add(statement, input.accept("=") ? input.parseExpression()
                                                 : input.literal(Value::undefined(name))));
      statement.parameters.push_back(std::move(name));
      if (!input.accept(","))
        break;
    }
    INGOT_TRY(input.expect(")"));
    return parseCapturedBody(statement, "endmacro");
  }

  ExpressionParser input;
  int depth = 0;
  int openLoops = 0;
};

} // namespace

Result<Block> parse(std::string_view source) {
  if (source.size() > maxSourceBytes)
    return fail("it has {} bytes; the limit is {} MiB", source.size(), maxSourceBytes >> 20);
  INGOT_ASSIGN(std::vector<Token> tokens, tokenize(source));
  return Parser(std::move(tokens)).run();
}

} // namespace ingot::jinja
