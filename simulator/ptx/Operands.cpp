// The half of the decoder that definitions call: an instruction's modifiers and operands.
#include "simulator/ptx/Decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ingot::sim::ptx {
namespace {

std::optional<Slot> findSpecialRegister(std::string_view name) {
  constexpr std::pair<std::string_view, Slot> triples[] = {{"%tid.", ThreadIdSlot},
                                                           {"%ntid.", BlockSizeSlot},
                                                           {"%ctaid.", BlockIdSlot},
                                                           {"%nctaid.", GridSizeSlot}};
  for (auto [stem, first] : triples)
    if (name.starts_with(stem) && name.size() == stem.size() + 1)
      if (size_t axis = std::string_view("xyz").find(name.back()); axis < 3)
        return first + axis;
  return name == "%laneid" ? std::optional<Slot>(LaneIdSlot) : std::nullopt;
}

} // namespace

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) { requireOneOf({modifier}); }

std::optional<unsigned> Decoder::takeOneOf(Words choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return &choice - choices.begin();
  return std::nullopt;
}

unsigned Decoder::requireOneOf(Words choices) {
  std::optional<unsigned> taken = takeOneOf(choices);
  if (!taken)
    reject("unknown form; expected .{}", fmt::format("{}", fmt::join(choices, " or .")));
  return *taken;
}

const Type &Decoder::takeType(Words allowed) {
  auto found = std::ranges::find_if(modifiers, findType);
  if (found == modifiers.end())
    reject("it lacks a type that the simulator knows");
  const Type &type = *findType(*found);
  if (allowed.size() != 0 && std::ranges::find(allowed, type.name) == allowed.end())
    reject("unknown modifier .{}", type.name);
  modifiers.erase(found);
  if (!instruction.type)
    instruction.type = &type;
  instruction.sourceType = &type;
  return type;
}

Space Decoder::takeSpace() {
  for (std::string_view modifier : modifiers) {
    if (std::optional<Space> space = findSpace(modifier)) {
      take(modifier);
      return instruction.space = *space;
    }
  }
  return Space::Generic;
}

void Decoder::startOperand() {
  if (std::exchange(needsComma, true))
    tokens.expect(",");
}

void Decoder::useRegister(std::string_view name, uint8_t position, bool defines) {
  std::optional<Symbol> found = findRegister(name);
  if (!found)
    reject("'{}' is no register that the kernel declares or the simulator knows", name);
  slots.note({found->index, static_cast<uint32_t>(program.instructions.size()), position, defines});
}

void Decoder::readDestination() {
  if (!tokens.take("_"))
    useRegister(tokens.next(), operandCount, /*defines=*/!hasGuard);
  ++operandCount;
}

void Decoder::readSource() {
  if (tokens.atNumber()) {
    bool isTyped = instruction.sourceType != nullptr;
    impliedSource(isTyped ? tokens.literal(*instruction.sourceType) : tokens.integer());
    return;
  }
  std::string_view name = tokens.next();
  if (std::optional<Slot> special = findSpecialRegister(name))
    instruction.operands[operandCount++] = *special;
  else if (const Symbol *symbol = find(name, scope); symbol && symbol->kind == Symbol::Memory)
    impliedSource(addressOf(declared[symbol->index]));
  else
    useRegister(name, operandCount++, /*defines=*/false);
}

void Decoder::destination() {
  startOperand();
  readDestination();
}

void Decoder::secondDestination() {
  if (tokens.take("|"))
    readDestination();
  else
    impliedDestination();
}

void Decoder::source() {
  startOperand();
  readSource();
}

void Decoder::numberSource() {
  startOperand();
  if (std::optional<Symbol> found = findRegister(tokens.peek()); found && found->isPredicate)
    reject("expected a number, found the predicate {}", tokens.peek());
  readSource();
}

void Decoder::sources(unsigned count) {
  for (unsigned index = 0; index < count; ++index)
    source();
}

void Decoder::impliedSource(uint64_t bits) {
  instruction.operands[operandCount++] = slots.constant(bits);
}

void Decoder::readVector(unsigned count, void (Decoder::*readElement)()) {
  startOperand();
  if (count == 1 && tokens.peek() != "{")
    return (this->*readElement)();
  for (unsigned index = 0; index < count; ++index) {
    tokens.expect(index == 0 ? "{" : ",");
    (this->*readElement)();
  }
  tokens.expect("}");
}

void Decoder::destinationVector(unsigned count) { readVector(count, &Decoder::readDestination); }

void Decoder::sourceVector(unsigned count) { readVector(count, &Decoder::readSource); }

unsigned Decoder::vectorLength() {
  Tokens ahead = tokens;
  ahead.take(",");
  if (!ahead.take("{"))
    return 0;
  unsigned length = 1;
  while (!ahead.take("}"))
    length += ahead.next() == ",";
  return length;
}

void Decoder::address() {
  startOperand();
  tokens.expect("[");
  if (tokens.atNumber())
    impliedSource(tokens.integer());
  else
    readSource();
  auto offset = static_cast<int64_t>(tokens.take("+") || tokens.atNumber() ? tokens.integer() : 0);
  if (!std::in_range<int32_t>(offset))
    reject("the offset {} passes 32 bits", offset);
  instruction.offsets[addressCount++] = offset;
  tokens.expect("]");
}

uint64_t Decoder::immediate() {
  startOperand();
  return tokens.integer();
}

void Decoder::label() {
  startOperand();
  branches.push_back({static_cast<uint32_t>(program.instructions.size()), scope, tokens.next()});
}

void Decoder::branchTable() {
  label();
  branches.back().kind = Symbol::Table;
}

void Decoder::noteSharedWrite(unsigned bytes) {
  if (instruction.space == Space::Shared || instruction.space == Space::Generic)
    program.narrowestSharedWrite = std::min(program.narrowestSharedWrite, bytes);
}

} // namespace ingot::sim::ptx
