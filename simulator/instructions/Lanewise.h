// Makes a vector instruction out of a function on one lane's values.
//
// The function's parameter and result types say how operands are read and written. A `bool` is the
// lane's bit of a mask. Modifiers, SDWA, DPP and EXEC are handled here, for all instructions.
#pragma once

#include "simulator/instructions/Numbers.h"
#include "simulator/instructions/Table.h"
#include "simulator/machine/Lanes.h"

#include <utility>

namespace ingot::sim {

struct LanewiseOp {
  Handler execute = nullptr;
  Type result = Type::Int32;
  bool setsFlag = false;
  uint8_t arity = 0;
  Type sources[4] = {};
  Handler saturating = nullptr; ///< Runs instead when an integer instruction has `clamp`.
};

/// Takes the statement's operands and modifiers. A source that is not printed is the destination
/// (as in v_fmac), or VCC if it is a flag.
Instruction bindLanewise(Binder &binder, const LanewiseOp &op);
/// Emits the instruction, behind its DPP exchange if it has one.
void emitLanewise(Binder &binder, const Instruction &instruction);
/// Makes the operand read, or write and merge, one half of its register.
void selectHalf(Operand &operand, bool high, Operand::Part part);
Definition plainDefinition(const LanewiseOp &op);

/// Applies the output modifiers and writes the active lanes.
void writeResult(Wave &wave, const Instruction &instruction, uint32_t *words);
void writeFlags(Wave &wave, const Instruction &instruction, const uint32_t *flags);

namespace detail {

template <class T>
[[gnu::always_inline]] inline T loadLane(const uint32_t *words, size_t lane, size_t lanes) {
  if constexpr (sizeof(T) == 8)
    return fromBits<T>(words[lane] | uint64_t{words[lanes + lane]} << 32);
  else
    return fromBits<T>(words[lane]);
}

template <class T>
[[gnu::always_inline]] inline void storeLane(uint32_t *words, size_t lane, size_t lanes, T value) {
  words[lane] = toBits(value);
  if constexpr (sizeof(T) == 8)
    words[lanes + lane] = toBits(value) >> 32;
}

template <class Function, class Result, class... Args, size_t... Index>
[[gnu::always_inline]] inline void runLanes(Wave &wave, const Instruction &instruction,
                                            std::index_sequence<Index...>) {
  constexpr bool hasValue = !std::same_as<Result, bool>;
  LaneBuffer buffers[sizeof...(Args)];
  LaneBuffer values;
  LaneBuffer flags;
  const uint32_t *sources[] = {readLanes(wave, instruction.sources[Index], buffers[Index])...};
  bool inPlace = instruction.destination.plain && wave.exec() == wave.allLanes;
  uint32_t *target = inPlace ? wave.registers(instruction.destination) : values.words;

  size_t lanes = wave.laneCount();
  INGOT_EACH_LANE
  for (size_t lane = 0; lane < lanes; ++lane) {
    Result result;
    [[clang::always_inline]] result = Function{}(loadLane<Args>(sources[Index], lane, lanes)...);
    if constexpr (IsFlagged<Result>) {
      storeLane(target, lane, lanes, result.value);
      flags.words[lane] = result.flag;
    } else if constexpr (hasValue) {
      storeLane(target, lane, lanes, result);
    } else {
      flags.words[lane] = result;
    }
  }

  if (hasValue && !inPlace)
    writeResult(wave, instruction, target);
  if constexpr (IsFlagged<Result> || !hasValue)
    writeFlags(wave, instruction, flags.words);
}

template <class Function, class Result, class... Args>
void executeLanewise(Wave &wave, const Instruction &instruction) {
  runLanes<Function, Result, Args...>(wave, instruction, std::index_sequence_for<Args...>{});
}

template <class Function, class Result, class... Args>
constexpr LanewiseOp describe(Result (Function::*)(Args...) const) {
  return {.execute = executeLanewise<Function, Result, Args...>,
          .result = typeOf<Result>(),
          .setsFlag = IsFlagged<Result> || std::same_as<Result, bool>,
          .arity = sizeof...(Args),
          .sources = {typeOf<Args>()...}};
}

} // namespace detail

template <class Function>
constexpr LanewiseOp lanewiseOp(Function) {
  return detail::describe(&Function::operator());
}

template <class Function>
Definition lanewise(Function function) {
  return plainDefinition(lanewiseOp(function));
}

template <class Function, class Saturating>
Definition lanewise(Function function, Saturating saturating) {
  LanewiseOp op = lanewiseOp(function);
  op.saturating = lanewiseOp(saturating).execute;
  return plainDefinition(op);
}

} // namespace ingot::sim
