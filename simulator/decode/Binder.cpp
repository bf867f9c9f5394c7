// Resolves printed operands to registers and constants.
#include "simulator/decode/Binder.h"

#include "simulator/instructions/Numbers.h"
#include "simulator/machine/Fault.h"
#include "simulator/machine/Lanes.h"

#include <llvm/ADT/StringExtras.h>

namespace ingot::sim {
namespace {

using File = Operand::File;
using Kind = Token::Kind;

bool isWide(Type type) {
  return type == Type::Signed64 || type == Type::Unsigned64 || type == Type::Float64;
}

uint64_t constantBits(const Token &token, Type type) {
  if (token.kind == Kind::Real) {
    auto single = static_cast<float>(token.real);
    if (isWide(type))
      return toBits(token.real);
    if (type == Type::Float16 || type == Type::Float16Pair)
      return toBits(Half(single));
    if (type == Type::BFloat16 || type == Type::BFloat16Pair)
      return toBits(single) >> 16;
    return toBits(single);
  }
  // A literal has 32 bits. It is the high word of an f64, and is extended for an integer.
  if (token.literal && token.integer >> 32 == 0) {
    if (type == Type::Float64)
      return static_cast<uint64_t>(token.integer) << 32;
    if (type == Type::Signed64)
      return static_cast<int32_t>(token.integer);
  }
  return token.integer;
}

void markPlain(Operand &operand) {
  operand.plain = operand.file == File::Vector && operand.part == Operand::Part::Whole &&
                  operand.clearMask == 0 && operand.flipMask == 0;
}

void markPlainOperands(Instruction &instruction) {
  markPlain(instruction.destination);
  instruction.destination.plain &= !instruction.clamp && instruction.outputScale == 1;
  for (Operand &source : instruction.sources)
    markPlain(source);
}

void copySpare(Wave &wave, const Instruction &instruction) {
  writeLanes(wave, instruction.destination, wave.vectors, wave.exec());
}

/// Inactive lanes count as invalid sources, unless the pattern says to fetch them.
void exchangeThenExecute(Wave &wave, const Instruction &instruction) {
  const LanePattern &pattern = *instruction.pattern;
  uint64_t exec = wave.exec();
  uint64_t valid = pattern.validLanes;
  if (exec != wave.allLanes && !pattern.fetchInactive)
    for (unsigned lane = 0; lane < wave.lanes; ++lane)
      valid &= ~((~exec >> pattern.sourceLane[lane] & 1) << lane);

  const Operand &source = instruction.sources[0];
  for (unsigned word = 0; word < source.words; ++word) {
    const uint32_t *from = wave.registers(source) + word * wave.lanes;
    uint32_t *to = wave.vectors + word * wave.lanes;
    size_t lanes = wave.laneCount();
    INGOT_EACH_LANE
    for (size_t lane = 0; lane < lanes; ++lane)
      to[lane] = from[pattern.sourceLane[lane]];
    fillOtherLanes(wave, to, valid, 0);
  }

  uint64_t written = exec & pattern.enabledLanes & (pattern.zeroInvalid ? exec : valid);
  wave.setLaneMask(Exec, written);
  pattern.consumer.execute(wave, pattern.consumer);
  if (!pattern.consumer.writesExec)
    wave.setLaneMask(Exec, exec);
}

} // namespace

Binder::Binder(Program &program, const DisassembledLine &source, const Statement &statement)
    : statement(statement), source(source), line(program.lines.back()), program(program),
      processor(program.kernel->owner->processor()), limits(registerLimits(*program.kernel)) {}

const Token &Binder::takeToken() {
  if (remainingOperands() == 0)
    fault("the simulator does not implement this form of the instruction");
  return statement.operands[nextOperand++];
}

Operand Binder::asRegister(const Token &token) const {
  auto checkLimit = [&](char prefix, unsigned limit) {
    if (token.first + token.count > limit)
      fault("it uses {}{}, but the kernel descriptor allocates {} such registers", prefix,
            token.first + token.count - 1, limit);
  };
  auto words = static_cast<uint8_t>(token.count);
  if (token.kind == Kind::Scalar) {
    if (token.first < Vcc)
      checkLimit('s', limits.scalars);
    return Operand::scalar(token.first, words);
  }
  bool isAccumulator = token.kind == Kind::Accumulator;
  checkLimit(isAccumulator ? 'a' : 'v', isAccumulator ? limits.accumulators : limits.vectors);
  unsigned slot = spareRegisters + (isAccumulator ? limits.vectors : 0) + token.first;
  return {.value = slot * lanes(), .file = File::Vector, .words = words};
}

Operand Binder::asSource(const Token &token, Type type) const {
  Operand operand;
  if (token.kind == Kind::Off)
    return operand;
  if (token.kind == Kind::Integer || token.kind == Kind::Real || token.kind == Kind::Null) {
    uint64_t bits = constantBits(token, type);
    operand = Operand::constant(bits);
    operand.highWord = bits >> 32;
    operand.words = isWide(type) ? 2 : 1;
  } else {
    operand = asRegister(token);
  }
  if (type == Type::Flag)
    operand.part = Operand::Part::LaneBit;
  bool isNarrow = type == Type::Int16 || type == Type::Float16 || type == Type::BFloat16;
  uint32_t signBit = isNarrow ? 0x8000 : 0x80000000;
  operand.clearMask = token.absolute ? signBit : 0;
  operand.flipMask = token.negate ? signBit : 0;
  return operand;
}

Operand Binder::asDestination(const Token &token) const {
  if (token.kind == Kind::Null)
    return Operand::scalar(Discard);
  if (token.kind != Kind::Vector && token.kind != Kind::Accumulator && token.kind != Kind::Scalar)
    fault("its destination is not a register");
  return asRegister(token);
}

Operand Binder::wordOf(Operand operand, unsigned index) const {
  if (operand.file == File::Constant)
    operand.value = index == 0 ? operand.value : operand.highWord;
  else
    operand.value += operand.file == File::Vector ? index * lanes() : index;
  operand.words = 1;
  return operand;
}

std::optional<std::string> Binder::takeModifier(std::string_view name) {
  for (size_t index = 0; index < statement.modifiers.size(); ++index) {
    if (statement.modifiers[index].name == name) {
      takenModifiers |= uint64_t{1} << index;
      return statement.modifiers[index].value;
    }
  }
  return std::nullopt;
}

int64_t Binder::takeInteger(std::string_view name, int64_t absent) {
  std::optional<std::string> text = takeModifier(name);
  int64_t value = absent;
  if (text && !llvm::to_integer(*text, value))
    fault("the simulator cannot read {}:{}", name, *text);
  return value;
}

std::vector<unsigned> Binder::takeList(std::string_view name) {
  std::vector<unsigned> digits;
  for (char letter : takeModifier(name).value_or(""))
    if (llvm::isDigit(letter))
      digits.push_back(letter - '0');
  return digits;
}

BitList Binder::takeBits(std::string_view name, unsigned absent) {
  BitList list;
  for (unsigned digit : takeList(name))
    list.bits |= digit << list.size++;
  return list.size == 0 ? BitList{.bits = absent} : list;
}

void Binder::ignoreModifiers(std::initializer_list<std::string_view> names) {
  for (std::string_view name : names)
    takeModifier(name);
}

void Binder::ignoreRest() {
  nextOperand = statement.operands.size();
  takenModifiers = ~uint64_t{0};
}

void Binder::record(RegisterSet &set, const Operand &operand) const {
  for (unsigned word = 0; word < operand.words; ++word) {
    if (operand.file == File::Scalar && operand.value != Discard)
      set.set(operand.value + word);
    if (operand.file == File::Vector)
      for (unsigned half = 0; half < 2; ++half)
        if ((operand.usedHalves >> half) & 1)
          set.set(ScalarRegisterCount + 2 * (operand.value / lanes() + word) + half);
  }
}

void Binder::append(Instruction instruction) {
  markPlainOperands(instruction);
  record(line.effects.used, instruction.flagDestination);
  for (const Operand &operand : instruction.sources)
    record(line.effects.used, operand);
  instruction.line = program.lines.size() - 1;
  program.instructions.push_back(instruction);
}

void Binder::emit(Instruction instruction) {
  record(line.effects.used, instruction.destination);
  append(instruction);
}

void Binder::emitQueued(Instruction instruction, Queue queue) {
  line.effects.queues.set(queue);
  record(line.effects.loaded, instruction.destination);
  append(instruction);
}

void Binder::emitWithPattern(Instruction instruction, LanePattern pattern) {
  if (instruction.sources[0].file != File::Vector)
    fault("the source of a lane exchange must be a vector register");
  pattern.consumer = instruction;
  pattern.consumer.sources[0].value = Operand::spare().value;
  markPlainOperands(pattern.consumer);
  instruction.pattern = &program.patterns.emplace_back(pattern);
  instruction.execute = exchangeThenExecute;
  emit(instruction);
}

void Binder::makeLastTwoSimultaneous() {
  Instruction &first = program.instructions.end()[-2];
  Instruction &second = program.instructions.end()[-1];
  auto readsResultOf = [](const Instruction &reader, const Instruction &writer) {
    return std::ranges::any_of(reader.sources, [&](const Operand &operand) {
      return operand.file == File::Vector && operand.value == writer.destination.value;
    });
  };
  if (!readsResultOf(second, first))
    return;
  if (!readsResultOf(first, second))
    return std::swap(first, second);
  Instruction copy{.execute = copySpare, .destination = first.destination};
  first.destination = Operand::spare();
  append(copy);
}

void Binder::finish() const {
  if (remainingOperands() != 0)
    fault("the simulator does not implement this form of the instruction");
  for (size_t index = 0; index < statement.modifiers.size(); ++index)
    if (!((takenModifiers >> index) & 1))
      fault("the simulator does not implement '{}' on this instruction",
            statement.modifiers[index].name);
}

} // namespace ingot::sim
