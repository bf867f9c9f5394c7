// Makes an instruction of a function on one thread's values. Its types say how operands are read.
#pragma once

#include "simulator/ptx/Decoder.h"
#include "simulator/ptx/Thread.h"

#include <bit>
#include <utility>

namespace ingot::sim::ptx {

template <class T>
T fromSlot(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  else if constexpr (std::is_same_v<T, bool>)
    return bits & 1;
  else
    return static_cast<T>(bits);
}

inline uint64_t toSlot(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t toSlot(std::integral auto value) { return value; }

template <class Function, class... Sources, size_t... Positions>
Handler handlerFor(std::index_sequence<Positions...>) {
  return [](Thread &thread, const Instruction &instruction) {
    thread.operand(instruction, 0) =
        toSlot(Function()(fromSlot<Sources>(thread.operand(instruction, Positions + 1))...));
    return &instruction + 1;
  };
}

template <class Function, class Result, class... Sources>
void computeWith(Decoder &decoder, Result (Function::*)(Sources...) const) {
  decoder.destination();
  decoder.sources(sizeof...(Sources));
  decoder.instruction.run = handlerFor<Function, Sources...>(std::index_sequence_for<Sources...>());
}

/// Takes a destination, and a source for each parameter of the lambda, which captures nothing.
template <class Function>
void compute(Decoder &decoder, Function) {
  computeWith(decoder, &Function::operator());
}

/// How two numbers compare. The `variant` of a `setp` has the bits for which it is true.
enum Relation : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <class T>
uint32_t relationOf(T a, T b) {
  return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
}

template <class T>
const Instruction *setPredicate(Thread &thread, const Instruction &instruction) {
  thread.operand(instruction, 0) = (relationOf(fromSlot<T>(thread.operand(instruction, 1)),
                                               fromSlot<T>(thread.operand(instruction, 2))) &
                                    instruction.variant) != 0;
  return &instruction + 1;
}

} // namespace ingot::sim::ptx
