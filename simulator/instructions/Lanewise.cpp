// Binds the operands and modifiers that vector ALU instructions share.
#include "simulator/instructions/Lanewise.h"

#include "simulator/instructions/Dpp.h"
#include "simulator/machine/Fault.h"

namespace ingot::sim {
namespace {

using Part = Operand::Part;

bool isNarrow(Type type) {
  return type == Type::Int16 || type == Type::Float16 || type == Type::BFloat16;
}

bool isPair(Type type) {
  return type == Type::IntPair || type == Type::Float16Pair || type == Type::BFloat16Pair;
}

bool isScalable(Type type) {
  return type == Type::Float16 || type == Type::Float32 || type == Type::Float64 ||
         type == Type::Float16Pair;
}

/// Applies an SDWA selector: BYTE_0 to BYTE_3, WORD_0, WORD_1 or DWORD.
void selectField(Operand &operand, std::string_view selector, Part part) {
  if (selector == "DWORD")
    return;
  operand.part = part;
  operand.bits = selector.starts_with("BYTE") ? 8 : 16;
  operand.shift = (selector.back() - '0') * operand.bits;
}

/// The modifiers that have one entry for each source.
struct SourceModifiers {
  explicit SourceModifiers(Binder &binder)
      : lowSelect(binder.takeBits("op_sel")), highSelect(binder.takeBits("op_sel_hi", 7)),
        lowNegate(binder.takeBits("neg_lo")), highNegate(binder.takeBits("neg_hi")) {}

  BitList lowSelect;
  BitList highSelect;
  BitList lowNegate;
  BitList highNegate;
};

Operand bindSource(Binder &binder, Type type, unsigned index, const SourceModifiers &modifiers) {
  const Token &token = binder.takeToken();
  Operand operand = binder.asSource(token, type);
  bool high = token.highHalf || modifiers.lowSelect[index];
  if (std::optional<std::string> selector = binder.takeModifier(fmt::format("src{}_sel", index))) {
    selectField(operand, *selector, token.signExtend ? Part::SignedField : Part::Field);
  } else if (isPair(type)) {
    if (token.negate || token.absolute)
      fault("the simulator does not implement neg and abs on a packed operand");
    // It has no op_sel, and what its high half makes of an inline constant differs by generation.
    if (binder.statement.mnemonic == "v_pk_fmac_f16" && operand.file == Operand::File::Constant &&
        !token.literal)
      fault("the simulator does not implement an inline constant on this instruction");
    if (high || !modifiers.highSelect[index]) {
      operand.part = Part::Halves;
      operand.shift = high ? 16 : 0;
      operand.bits = modifiers.highSelect[index] ? 16 : 0;
    }
    operand.flipMask = modifiers.lowNegate[index] << 15 | modifiers.highNegate[index] << 31;
  } else if (isNarrow(type)) {
    selectHalf(operand, high, high ? Part::Field : Part::Whole);
  } else if (high) {
    fault("the simulator does not implement op_sel on a 32-bit operand");
  }
  if (type == Type::Float32 && modifiers.lowNegate[index])
    operand.flipMask = 1U << 31;
  return operand;
}

void selectDestinationPart(Binder &binder, Instruction &instruction, bool high, bool accumulates) {
  Operand &destination = instruction.destination;
  if (std::optional<std::string> selector = binder.takeModifier("dst_sel")) {
    std::string unused = binder.takeModifier("dst_unused").value_or("UNUSED_PRESERVE");
    selectField(destination, *selector,
                unused == "UNUSED_PAD"    ? Part::Field
                : unused == "UNUSED_SEXT" ? Part::SignedField
                                          : Part::MergedField);
    return;
  }
  // On CDNA the 16-bit instructions that have a short encoding clear the other half.
  bool clearsHighHalf =
      binder.isCdna() && ((binder.statement.hasEncodingSuffix && !accumulates) ||
                          binder.statement.mnemonic.find("_legacy_") != std::string::npos);
  if (isNarrow(instruction.resultType) && !clearsHighHalf)
    selectHalf(destination, high, Part::MergedField);
}

void bindOutputModifiers(Binder &binder, const LanewiseOp &op, Instruction &instruction) {
  if (isScalable(op.result)) {
    instruction.clamp = binder.takeFlag("clamp");
    instruction.outputScale = static_cast<float>(binder.takeInteger("mul", 1)) /
                              static_cast<float>(binder.takeInteger("div", 1));
  } else if (op.saturating && binder.takeFlag("clamp")) {
    instruction.execute = op.saturating;
  }
}

template <class T>
T scaleAndClamp(T value, const Instruction &instruction) {
  Promoted<T> scaled = value * instruction.outputScale;
  if (!instruction.clamp)
    return scaled;
  return scaled > 1 ? 1 : scaled > 0 ? scaled : 0;
}

template <class T>
void applyOutputModifiers(const Wave &wave, const Instruction &instruction, uint32_t *words) {
  size_t lanes = wave.laneCount();
  for (size_t lane = 0; lane < lanes; ++lane) {
    T value = detail::loadLane<T>(words, lane, lanes);
    if constexpr (IsPair<T>)
      value = {scaleAndClamp(value.low, instruction), scaleAndClamp(value.high, instruction)};
    else
      value = scaleAndClamp(value, instruction);
    detail::storeLane(words, lane, lanes, value);
  }
}

} // namespace

void selectHalf(Operand &operand, bool high, Part part) {
  operand.part = part;
  operand.shift = high ? 16 : 0;
  operand.bits = 16;
  operand.usedHalves = high ? 2 : 1;
}

Instruction bindLanewise(Binder &binder, const LanewiseOp &op) {
  Instruction instruction{.execute = op.execute, .resultType = op.result};
  instruction.writesExec = binder.statement.mnemonic.starts_with("v_cmpx_");
  bool highDestination = false;
  if (op.result != Type::Flag) {
    const Token &token = binder.takeToken();
    instruction.destination = binder.asDestination(token);
    highDestination = token.highHalf;
  }
  // RDNA's v_cmpx writes EXEC alone.
  if (op.setsFlag && (!instruction.writesExec || binder.isCdna()))
    instruction.flagDestination = binder.takeDestination();

  SourceModifiers modifiers(binder);
  bool accumulates = false;
  size_t printedSources = binder.remainingOperands();
  for (unsigned index = 0; index < op.arity; ++index) {
    Operand &source = instruction.sources[index];
    if (index < printedSources) {
      source = bindSource(binder, op.sources[index], index, modifiers);
    } else if (op.sources[index] == Type::Flag) {
      source = Operand::scalar(Vcc, binder.lanes() / 32);
      source.part = Part::LaneBit;
    } else {
      accumulates = true;
    }
  }

  if (modifiers.lowSelect.size > printedSources)
    highDestination |= modifiers.lowSelect[modifiers.lowSelect.size - 1];
  if (accumulates) {
    Operand &last = instruction.sources[op.arity - 1] = instruction.destination;
    if (isNarrow(op.result))
      selectHalf(last, highDestination, Part::Field);
  }
  selectDestinationPart(binder, instruction, highDestination, accumulates);
  bindOutputModifiers(binder, op, instruction);
  return instruction;
}

void emitLanewise(Binder &binder, const Instruction &instruction) {
  if (std::optional<LanePattern> pattern = takeDppPattern(binder))
    binder.emitWithPattern(instruction, *pattern);
  else
    binder.emit(instruction);
}

Definition plainDefinition(const LanewiseOp &op) {
  return [op](Binder &binder) { emitLanewise(binder, bindLanewise(binder, op)); };
}

void writeResult(Wave &wave, const Instruction &instruction, uint32_t *words) {
  if (instruction.clamp || instruction.outputScale != 1) {
    if (instruction.resultType == Type::Float32)
      applyOutputModifiers<float>(wave, instruction, words);
    else if (instruction.resultType == Type::Float64)
      applyOutputModifiers<double>(wave, instruction, words);
    else
      applyOutputModifiers<Pair<Half>>(wave, instruction, words);
  }
  // RDNA4's v_s_ instructions compute one value, whatever EXEC is.
  if (instruction.destination.file == Operand::File::Scalar)
    wave.scalars[instruction.destination.value] = words[0];
  else
    writeLanes(wave, instruction.destination, words, wave.exec());
}

void writeFlags(Wave &wave, const Instruction &instruction, const uint32_t *flags) {
  uint64_t mask = packFlags(wave, flags) & wave.exec();
  if (instruction.flagDestination.present())
    wave.setLaneMask(instruction.flagDestination.value, mask);
  if (instruction.writesExec)
    wave.setLaneMask(Exec, mask);
}

} // namespace ingot::sim
