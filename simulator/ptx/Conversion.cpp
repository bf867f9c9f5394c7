// Instructions that move a value between registers, types and kinds of address.
#include "simulator/ptx/Compute.h"

#include <algorithm>
#include <cmath>

namespace ingot::sim::ptx {
namespace {

const Instruction *packParts(Thread &thread, const Instruction &instruction) {
  unsigned width = instruction.type->bits / instruction.count;
  uint64_t whole = 0;
  for (unsigned part = 0; part < instruction.count; ++part)
    whole |= (thread.operand(instruction, 1 + part) & ((uint64_t{1} << width) - 1)) << part * width;
  thread.operand(instruction, 0) = whole;
  return &instruction + 1;
}

const Instruction *unpackParts(Thread &thread, const Instruction &instruction) {
  unsigned width = instruction.type->bits / instruction.count;
  uint64_t whole = thread.operand(instruction, instruction.count);
  for (unsigned part = 0; part < instruction.count; ++part)
    thread.operand(instruction, part) = whole >> part * width;
  return &instruction + 1;
}

unsigned countParts(Decoder &decoder) {
  unsigned parts = decoder.vectorLength();
  if (parts != 0 && ((parts != 2 && parts != 4) || decoder.instruction.type->kind != Kind::Bits))
    reject("a .{} does not have {} parts", decoder.instruction.type->name, parts);
  return decoder.instruction.count = parts;
}

void decodeMove(Decoder &decoder) {
  decoder.takeType();
  if (unsigned parts = countParts(decoder)) {
    decoder.destinationVector(parts);
    decoder.source();
    decoder.instruction.run = unpackParts;
    return;
  }
  decoder.destination();
  unsigned parts = countParts(decoder);
  decoder.sourceVector(std::max(parts, 1U));
  auto same = [](uint64_t a) { return a; };
  decoder.instruction.run =
      parts != 0 ? packParts : handlerFor<decltype(same), uint64_t>(std::index_sequence<0>());
}

void decodeAddressConversion(Decoder &decoder) {
  bool leavesGeneric = decoder.take("to");
  Space space = decoder.takeSpace();
  decoder.takeType({"u64"});
  if (space == Space::Generic)
    reject("it names no state space that the simulator knows");
  if (space == Space::Global)
    compute(decoder, [](uint64_t address) { return address; });
  else if (leavesGeneric)
    compute(decoder, [](uint64_t address) { return address - genericWindow; });
  else
    compute(decoder, [](uint32_t address) { return address + genericWindow; });
}

const Instruction *resizeInteger(Thread &thread, const Instruction &instruction) {
  uint64_t value = instruction.sourceType->extend(thread.operand(instruction, 1));
  thread.operand(instruction, 0) = instruction.type->extend(value);
  return &instruction + 1;
}

const Instruction *integerToFloat(Thread &thread, const Instruction &instruction) {
  uint64_t bits = instruction.sourceType->extend(thread.operand(instruction, 1));
  // The host's long double holds any 64-bit integer.
  long double exact = instruction.sourceType->kind == Kind::Signed
                          ? static_cast<long double>(static_cast<int64_t>(bits))
                          : static_cast<long double>(bits);
  auto value = static_cast<double>(exact);
  if (instruction.type->bits != 64)
    value = roundToOdd(value, static_cast<double>(exact - value));
  thread.operand(instruction, 0) = encodeFloat(value, *instruction.type, instruction.mode);
  return &instruction + 1;
}

/// `.ftz` concerns only the end of a conversion that is f32.
double readFloat(uint64_t bits, const Instruction &instruction) {
  const Type &type = *instruction.sourceType;
  return decodeFloat(bits, type, instruction.mode.flushes && type.bits == 32);
}

uint64_t writeFloat(double value, const Instruction &instruction) {
  FloatMode mode = instruction.mode;
  mode.flushes &= instruction.type->bits == 32;
  return encodeFloat(value, *instruction.type, mode);
}

const Instruction *floatToInteger(Thread &thread, const Instruction &instruction) {
  const Type &type = *instruction.type;
  double value = roundToInteger(readFloat(thread.operand(instruction, 1), instruction),
                                instruction.mode.rounding);
  uint64_t topBit = uint64_t{1} << (type.bits - 1);
  bool isSigned = type.kind == Kind::Signed;
  uint64_t result = 0;
  if (std::isnan(value))
    result = type.bits == 64 || instruction.sourceType->bits == 64 ? topBit : 0;
  else if (value >= static_cast<double>(topBit) * (isSigned ? 1 : 2))
    result = isSigned ? topBit - 1 : ~uint64_t{0};
  else if (value >= 0)
    result = static_cast<uint64_t>(value);
  else if (isSigned)
    result = static_cast<int64_t>(std::max(value, -static_cast<double>(topBit)));
  thread.operand(instruction, 0) = type.extend(result);
  return &instruction + 1;
}

const Instruction *roundFloat(Thread &thread, const Instruction &instruction) {
  double value = readFloat(thread.operand(instruction, 1), instruction);
  thread.operand(instruction, 0) =
      writeFloat(roundToInteger(value, instruction.mode.rounding), instruction);
  return &instruction + 1;
}

/// Of two sources, the first goes to the upper half.
const Instruction *resizeFloats(Thread &thread, const Instruction &instruction) {
  uint64_t result = 0;
  for (unsigned element = 0; element < instruction.type->count; ++element) {
    uint64_t bits = instruction.count == 2
                        ? thread.operand(instruction, 2 - element)
                        : thread.operand(instruction, 1) >> element * instruction.sourceType->bits;
    result |= writeFloat(readFloat(bits, instruction), instruction)
              << element * instruction.type->bits;
  }
  thread.operand(instruction, 0) = result;
  return &instruction + 1;
}

Handler takeFloatConversion(Decoder &decoder, const Type &to, const Type &from) {
  FloatMode &mode = decoder.instruction.mode;
  mode.flushes = decoder.take("ftz");
  mode.saturates = decoder.take("sat");
  if (std::optional<unsigned> whole = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"})) {
    if (from.count != 1 || !(to.isInteger() || &to == &from) || !from.isFloat())
      reject("it cannot round to a whole number between these types");
    mode.rounding = static_cast<Rounding>(*whole);
    return to.isFloat() ? roundFloat : floatToInteger;
  }
  if (!to.isFloat())
    decoder.requireOneOf({"rni", "rzi", "rmi", "rpi"});
  if (to.bits == 64 && !from.isFloat())
    decoder.require("rn");
  else if (!from.isFloat() || to.bits < from.bits)
    mode.rounding = static_cast<Rounding>(decoder.requireOneOf({"rn", "rz", "rm", "rp"}));
  else
    decoder.take("rn");
  if (to.bits == 8)
    decoder.require("satfinite");
  mode.staysFinite = to.bits == 8 || (to.bits == 16 && decoder.take("satfinite"));
  return from.isFloat() ? resizeFloats : integerToFloat;
}

void decodeConversion(Decoder &decoder) {
  const Type &to = decoder.takeType();
  const Type &from = decoder.takeType();
  bool joins = to.count == 2 && from.name == "f32";
  auto isNumber = [](const Type &type) { return type.isFloat() || type.isInteger(); };
  if (!isNumber(to) || !isNumber(from) || (to.count != from.count && !joins))
    reject("there is no conversion from .{} to .{}", from.name, to.name);
  decoder.instruction.run =
      to.isFloat() || from.isFloat() ? takeFloatConversion(decoder, to, from) : resizeInteger;
  decoder.instruction.count = joins ? 2 : 1;
  decoder.destination();
  decoder.sources(decoder.instruction.count);
}

} // namespace

void defineConversions(Definitions &definitions) {
  definitions["mov"] = decodeMove;
  definitions["cvt"] = decodeConversion;
  definitions["cvta"] = decodeAddressConversion;
}

} // namespace ingot::sim::ptx
