// One instruction as LLVM prints it, split into its parts. Operand positions inside LLVM's own
// instruction objects differ by encoding and by version; the printed syntax does not.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::sim {

struct Token {
  enum class Kind : uint8_t { Vector, Accumulator, Scalar, Integer, Real, Null, Off };

  Kind kind = Kind::Off;
  unsigned first = 0; ///< A register's number.
  unsigned count = 1;
  bool highHalf = false;
  int64_t integer = 0;
  bool literal = false; ///< An integer that follows the instruction, not an inline constant.
  double real = 0;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;
};

/// `clamp`, `offset:16` or `vmcnt(0)`.
struct Modifier {
  std::string name;
  std::string value;
};

struct Statement {
  std::string mnemonic;
  bool hasEncodingSuffix = false; ///< It was printed with _e32, _e64, _dpp or _sdwa.
  std::vector<Token> operands;
  std::vector<Modifier> modifiers;
};

/// One statement, or two for a dual instruction.
std::vector<Statement> parseStatements(std::string_view text);

} // namespace ingot::sim
