// An instruction, decoded so far that running it needs no more look-ups.
#pragma once

#include "simulator/races/Monitor.h"

#include <cstdint>

namespace ingot::sim {

struct Instruction;
struct LanePattern;
struct Wave;

/// What an instruction takes an operand to be. It decides how constants and modifiers read.
enum class Type : uint8_t {
  Int16,
  Int32,
  Signed64,
  Unsigned64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  IntPair,
  Float16Pair,
  BFloat16Pair,
  Flag, ///< One bit for each lane, in scalar registers.
};

/// Scalar registers, numbered as in the RDNA2 encoding where that has them.
enum ScalarRegister : unsigned {
  Vcc = 106,
  Ttmp0 = 108,
  M0 = 124,
  Exec = 126,
  FlatScratch = 128,
  Discard = 130, ///< Where writes to `null` go.
  ScalarRegisterCount = 132,
};

/// Vector registers that no kernel can name, for values in passing. They come before v0.
constexpr unsigned spareRegisters = 2;

struct Operand {
  enum class File : uint8_t { None, Vector, Scalar, Constant };
  /// The part of a register that is read or written.
  enum class Part : uint8_t {
    Whole,
    Field,       ///< `bits` bits at `shift`. A write clears the others.
    SignedField, ///< The same, extended by its sign.
    MergedField, ///< For writes: the other bits stay.
    Halves,      ///< For reads: the low half comes from `shift`, the high half from `bits`.
    WidenedHalf, ///< For reads: the f16 at `shift`, as an f32.
    LaneBit,     ///< For reads: each lane's bit of a scalar mask.
  };

  /// A vector register's offset in words, a scalar register's number, or a constant's low word.
  uint32_t value = 0;
  File file = File::None;
  bool plain = false; ///< Whole vector registers with no modifier, which are used in place.
  uint8_t words = 1;
  Part part = Part::Whole;
  uint8_t shift = 0;
  uint8_t bits = 32;
  uint8_t usedHalves = 3; ///< One bit for each 16-bit half that matters, for the wait check.
  uint32_t highWord = 0;  ///< Of a 64-bit constant.
  uint32_t clearMask = 0; ///< The abs modifier, on the top word.
  uint32_t flipMask = 0;  ///< The neg modifier, on the top word.

  bool present() const { return file != File::None; }
  static Operand constant(uint32_t bits) { return {.value = bits, .file = File::Constant}; }
  static Operand scalar(unsigned number, uint8_t words = 1) {
    return {.value = number, .file = File::Scalar, .words = words};
  }
  static Operand spare(uint8_t words = 1) { return {.file = File::Vector, .words = words}; }
};

using Handler = void (*)(Wave &, const Instruction &);
using AtomicUpdate = uint64_t (*)(uint64_t old, uint64_t data, uint64_t compare);

struct Instruction {
  Handler execute = nullptr;
  Operand destination;
  Operand sources[4];
  Operand flagDestination; ///< A compare's result or a carry.

  Type resultType = Type::Int32;
  bool clamp = false;
  bool writesExec = false;
  float outputScale = 1;

  uint8_t accessBytes = 0; ///< For each lane of a memory access.
  bool signExtend = false;
  Touch touch = Touch::Read; ///< What it is to other workgroups, if it reaches global memory.
  int32_t offset = 0;
  uint32_t immediate = 0; ///< A branch's block, or whatever else a handler needs.
  AtomicUpdate update = nullptr;
  const LanePattern *pattern = nullptr;

  uint32_t line = 0; ///< Its place in `Program::lines`.
};

/// A fixed exchange between lanes that feeds an instruction's first source.
struct LanePattern {
  uint32_t sourceLane[64] = {};
  uint64_t validLanes = 0;   ///< Those that have a source.
  uint64_t enabledLanes = 0; ///< By the row and bank masks.
  bool zeroInvalid = false;  ///< A lane without a source reads 0; otherwise it is not written.
  bool fetchInactive = false;
  Instruction consumer; ///< Reads the exchanged values from the spare registers.
};

} // namespace ingot::sim
