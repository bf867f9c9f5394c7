// Turns the body of a kernel into a Program. An instruction's definition takes its modifiers and
// then its operands from the decoder, which refuses whatever is left.
#pragma once

#include "simulator/ptx/Slots.h"

#include <initializer_list>

namespace ingot::sim::ptx {

class Decoder;
struct Entry;

/// By the first word of an opcode.
using Definitions = std::unordered_map<std::string_view, void (*)(Decoder &)>;
using Words = std::initializer_list<std::string_view>;

void defineConversions(Definitions &definitions);
void defineControl(Definitions &definitions);
void defineIntegerArithmetic(Definitions &definitions);
void defineMatrices(Definitions &definitions);
void defineTransfers(Definitions &definitions);
/// The handler of `bra`.
const Instruction *takeBranch(Thread &thread, const Instruction &branch);
/// These take the place of the others for an opcode that ends in a float type.
void defineFloatArithmetic(Definitions &definitions);

class Decoder {
public:
  explicit Decoder(const Entry &entry);

  /// Throws a Failure that names the line.
  Program decode();

  /// The one being decoded.
  Instruction instruction;

  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The position in `choices` of the modifier that was taken.
  std::optional<unsigned> takeOneOf(Words choices);
  unsigned requireOneOf(Words choices);
  /// Takes the next type, which must be in `allowed` unless that is empty. The first becomes the
  /// instruction's `type`, and the last its `sourceType`.
  const Type &takeType(Words allowed = {});
  /// Sets the instruction's `space`.
  Space takeSpace();

  void destination();
  /// The sink, in place of a destination that the text leaves out.
  void impliedDestination() { ++operandCount; }
  /// Takes `|p` after a destination. Without it the operand is the sink.
  void secondDestination();
  void source();
  /// Refuses a predicate.
  void numberSource();
  void sources(unsigned count);
  /// A source that the text leaves out.
  void impliedSource(uint64_t bits);
  /// These take `count` elements in braces, which one element may do without.
  void destinationVector(unsigned count);
  void sourceVector(unsigned count);
  /// The number of elements of the next operand, or 0 if it has no braces.
  unsigned vectorLength();
  /// One operand for the base, and the next of `offsets`.
  void address();
  uint64_t immediate();
  void label();
  /// The label of a `.branchtargets`. That is a branch over its table, and then one to each target.
  void branchTable();
  bool hasOperand() const { return tokens.peek() != ";"; }

  void noteSharedWrite(unsigned bytes);

private:
  struct Symbol {
    enum Kind { Registers, Memory, Label, Table } kind;
    /// The first register's id, a position in `declared`, or that of an instruction.
    uint32_t index;
    /// The N of `%r<N>`.
    uint32_t count = 0;
    bool isPredicate = false;
  };
  struct Scope {
    size_t parent;
    std::unordered_map<std::string_view, Symbol> symbols;
  };
  struct Declared {
    Declaration declaration;
    uint32_t parameterOffset = 0;
    /// 0 until it is used.
    uint32_t address = 0;
  };
  struct Branch {
    uint32_t instruction;
    size_t scope;
    std::string_view label;
    Symbol::Kind kind = Symbol::Label;
  };

  void readStatement();
  void readRegisters();
  void readInstruction();
  void readBranchTargets();
  void resolveBranches();

  void define(std::string_view name, Symbol symbol);
  void declare(const Declaration &declaration, uint32_t parameterOffset = 0);
  const Symbol *find(std::string_view name, size_t from) const;
  /// As a symbol for that register alone.
  std::optional<Symbol> findRegister(std::string_view name) const;
  uint32_t addressOf(Declared &variable);

  void startOperand();
  void useRegister(std::string_view name, uint8_t position, bool defines);
  void readDestination();
  void readSource();
  void readVector(unsigned count, void (Decoder::*readElement)());

  Tokens tokens;
  Program program;
  Slots slots{program};
  std::vector<Scope> scopes;
  size_t scope = 0;
  std::vector<Declared> declared;
  std::vector<Branch> branches;
  uint32_t registerCount = 0;

  // These are of the instruction being decoded.
  std::vector<std::string_view> modifiers;
  uint8_t operandCount = 0;
  uint8_t addressCount = 0;
  bool needsComma = false;
  bool hasGuard = false;
};

} // namespace ingot::sim::ptx
