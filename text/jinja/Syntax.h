// The tree that the parser builds and the evaluator walks.
#pragma once

#include "text/jinja/Value.h"

#include <string>
#include <vector>

namespace ingot::jinja {

struct Expression {
  /// The comments list the operands.
  enum class Kind {
    Literal,
    Variable,
    List,        // items
    Tuple,       // items
    Dict,        // key, value, key, value...
    Attribute,   // object
    Item,        // object, key
    Slice,       // object, start, stop, step
    Call,        // function, arguments
    Filter,      // input, arguments
    Test,        // input, arguments
    Not,         // operand
    Sign,        // operand
    Arithmetic,  // left, right
    Comparison,  // two or more, as in `a < b <= c`
    And,         // left, right
    Or,          // left, right
    Conditional, // condition, value if true, value if false
  };

  Kind kind = Kind::Literal;
  int line = 0;
  /// Of the variable, attribute, filter, test or operator.
  std::string name;
  Value literal;
  std::vector<Expression> operands;
  /// The names of the last operands, which are keyword arguments; or a comparison's operators.
  std::vector<std::string> labels;
  int height = 1;
};

using Block = std::vector<Statement>;

struct Statement {
  /// The comments list the expressions; then the blocks.
  enum class Kind {
    Output,   // value
    If,       // conditions; one for each condition, and perhaps one for `else`
    For,      // target, items, perhaps a condition; body, `else`
    Set,      // target, value
    SetBlock, // target, filters applied to `capturedVariable`; body
    Filter,   // filters applied to `capturedVariable`; body
    Macro,    // the default of each parameter; body
    Scoped,   // ; body
    Break,
    Continue,
  };

  Kind kind;
  int line;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
  /// Of a macro.
  std::string name;
  std::vector<std::string> parameters;
};

/// Holds a block's text while filters are applied to it. No template can spell this name.
inline constexpr std::string_view capturedVariable = "the block's text";

} // namespace ingot::jinja
