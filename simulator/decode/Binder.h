// What an instruction's definition uses to turn a statement into something that runs.
#pragma once

#include "simulator/Descriptor.h"
#include "simulator/decode/Disassembler.h"
#include "simulator/decode/Program.h"
#include "simulator/decode/Statement.h"

#include <initializer_list>

namespace ingot::sim {

/// A modifier such as `op_sel:[1,0,1]`.
struct BitList {
  unsigned bits = 0;
  unsigned size = 0;

  bool operator[](unsigned index) const { return (bits >> index) & 1; }
};

/// Operands and modifiers are taken one by one. Any that is left over is a fault, so that no part
/// of an instruction is ignored by accident.
class Binder {
public:
  /// Adds to the program's last line.
  Binder(Program &program, const DisassembledLine &source, const Statement &statement);

  const Statement &statement;
  const DisassembledLine &source;
  Line &line;

  Family family() const { return processor.family; }
  bool isCdna() const { return processor.isCdna(); }
  unsigned lanes() const { return program.kernel->waveSize; }

  size_t remainingOperands() const { return statement.operands.size() - nextOperand; }
  const Token &takeToken();
  Operand takeSource(Type type = Type::Int32) { return asSource(takeToken(), type); }
  Operand takeDestination() { return asDestination(takeToken()); }
  /// Includes the token's own neg and abs. Faults on a register beyond the descriptor.
  Operand asSource(const Token &token, Type type) const;
  Operand asDestination(const Token &token) const;
  /// One register of a tuple, or one word of a constant.
  Operand wordOf(Operand operand, unsigned index) const;

  std::optional<std::string> takeModifier(std::string_view name);
  bool takeFlag(std::string_view name) { return takeModifier(name).has_value(); }
  int64_t takeInteger(std::string_view name, int64_t absent = 0);
  /// Empty if absent.
  std::vector<unsigned> takeList(std::string_view name);
  BitList takeBits(std::string_view name, unsigned absent = 0);
  void ignoreModifiers(std::initializer_list<std::string_view> names);
  void ignoreRest();

  void emit(Instruction instruction);
  /// For an operation that completes later: its destination is not ready until a wait.
  void emitQueued(Instruction instruction, Queue queue);
  /// Emits an exchange between lanes on the first source, and then the instruction.
  void emitWithPattern(Instruction instruction, LanePattern pattern);
  /// Makes the last two instructions read all their sources before either writes.
  void makeLastTwoSimultaneous();

  void finish() const;

private:
  Operand asRegister(const Token &token) const;
  void record(RegisterSet &set, const Operand &operand) const;
  void append(Instruction instruction);

  Program &program;
  const Processor &processor;
  RegisterLimits limits;
  size_t nextOperand = 0;
  uint64_t takenModifiers = 0;
};

} // namespace ingot::sim
