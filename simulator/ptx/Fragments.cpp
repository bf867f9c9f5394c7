// mma, ldmatrix and stmatrix, with the fragments of the PTX manual. In all of them a lane has one
// register's worth of row `lane / 4`, at the position `lane % 4`.
#include "simulator/ptx/Compute.h"
#include "simulator/ptx/Spaces.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace ingot::sim::ptx {
namespace {

void meetWarp(Decoder &decoder, WarpHandler handler) {
  decoder.require("sync");
  decoder.require("aligned");
  decoder.instruction.runOnWarp = handler;
  decoder.instruction.run = [](Thread &thread, const Instruction &) {
    return thread.stop(Thread::State::WaitsForWarp);
  };
}

struct HalfElements {
  static constexpr unsigned bits = 16;
  static float at(uint32_t word) { return std::bit_cast<_Float16>(static_cast<uint16_t>(word)); }
};

struct BFloatElements {
  static constexpr unsigned bits = 16;
  static float at(uint32_t word) { return std::bit_cast<float>(word << 16); }
};

template <class Byte>
struct ByteElements {
  static constexpr unsigned bits = 8;
  static int at(uint32_t word) { return static_cast<Byte>(word); }
};

uint64_t accumulated(float product, uint64_t addend, bool /*saturates*/) {
  return toSlot(product + fromSlot<float>(addend));
}

uint64_t accumulated(int product, uint64_t addend, bool saturates) {
  using Limits = std::numeric_limits<int32_t>;
  int64_t sum = int64_t{product} + fromSlot<int32_t>(addend);
  return saturates ? std::clamp<int64_t>(sum, Limits::min(), Limits::max()) : sum;
}

/// The operands are four registers of D, four of A, two of B and four of C.
template <class OfA, class OfB>
void multiplyFragments(Meeting &meeting) {
  using Sum = decltype(OfA::at(0));
  constexpr unsigned perRegister = 32 / OfA::bits;
  constexpr unsigned depth = 8 * perRegister;
  Sum a[16][depth];
  Sum b[depth][8];
  for (Thread &thread : meeting.lanes) {
    unsigned group = thread.lane() / 4;
    for (unsigned half = 0; half < 2; ++half) {
      for (unsigned element = 0; element < perRegister; ++element) {
        unsigned k = half * depth / 2 + thread.lane() % 4 * perRegister + element;
        unsigned shift = element * OfA::bits;
        a[group][k] = OfA::at(thread.operand(4 + 2 * half) >> shift);
        a[group + 8][k] = OfA::at(thread.operand(5 + 2 * half) >> shift);
        b[k][group] = OfB::at(thread.operand(8 + half) >> shift);
      }
    }
  }

  // Eight columns at once.
  using Row [[gnu::vector_size(8 * sizeof(Sum))]] = Sum;
  Row products[16] = {};
  for (unsigned k = 0; k < depth; ++k) {
    Row right;
    std::memcpy(&right, b[k], sizeof right);
    for (unsigned row = 0; row < 16; ++row)
      products[row] += a[row][k] * right;
  }

  for (Thread &thread : meeting.lanes) {
    uint64_t results[4];
    for (unsigned index = 0; index < 4; ++index) {
      Sum product = products[thread.lane() / 4 + index / 2 * 8][thread.lane() % 4 * 2 + index % 2];
      results[index] = accumulated(product, thread.operand(10 + index), thread.at->mode.saturates);
    }
    for (unsigned index = 0; index < 4; ++index)
      thread.operand(index) = results[index];
  }
}

template <class OfA>
WarpHandler takeSecondBytes(Decoder &decoder) {
  return decoder.takeType({"s8", "u8"}).kind == Kind::Signed
             ? multiplyFragments<OfA, ByteElements<int8_t>>
             : multiplyFragments<OfA, ByteElements<uint8_t>>;
}

void decodeMatrixProduct(Decoder &decoder) {
  if (decoder.instruction.opcode.find(".row.col.") == std::string_view::npos)
    reject("unknown form; expected .row.col");
  decoder.require("row");
  decoder.require("col");
  bool isOfBytes = decoder.requireOneOf({"m16n8k16", "m16n8k32"});
  const Type &sum = decoder.takeType({isOfBytes ? "s32" : "f32"});
  if (isOfBytes) {
    decoder.instruction.mode.saturates = decoder.take("satfinite");
    meetWarp(decoder, decoder.takeType({"s8", "u8"}).kind == Kind::Signed
                          ? takeSecondBytes<ByteElements<int8_t>>(decoder)
                          : takeSecondBytes<ByteElements<uint8_t>>(decoder));
  } else {
    const Type &element = decoder.takeType({"f16", "bf16"});
    decoder.takeType({element.name});
    meetWarp(decoder, element.name == "f16" ? multiplyFragments<HalfElements, HalfElements>
                                            : multiplyFragments<BFloatElements, BFloatElements>);
  }
  decoder.takeType({sum.name});
  decoder.destinationVector(4);
  // Constants among A and B are bits, not numbers of the sum's type.
  decoder.instruction.sourceType = nullptr;
  decoder.sourceVector(4);
  decoder.sourceVector(2);
  decoder.instruction.sourceType = &sum;
  decoder.sourceVector(4);
}

constexpr unsigned rowBytes = 16;

/// The rows of up to four 8x8 matrices. Each lane gives the address of one, and counts as the
/// thread that accesses it.
struct MatrixRows {
  MatrixRows(Meeting &meeting, unsigned addressPosition, Use use)
      : transposes(meeting.culprit->at->variant), count(meeting.culprit->at->count) {
    meeting.forEach([&](Thread &thread) {
      if (thread.lane() < 8 * count)
        places[thread.lane()] =
            thread.spaces->locate(thread, *thread.at, addressPosition, rowBytes, use);
    });
  }

  /// Calls `visit` with the position of each 16-bit element that the lane holds, and its storage.
  void forEachElement(unsigned lane, auto visit) const {
    for (unsigned element = 0; element < 2 * count; ++element) {
      unsigned row = lane / 4;
      unsigned column = lane % 4 * 2 + element % 2;
      if (transposes)
        std::swap(row, column);
      visit(element, places[element / 2 * 8 + row].storage + 2 * column);
    }
  }

  bool transposes;
  unsigned count;
  std::array<Place, warpSize> places{};
};

void loadMatrices(Meeting &meeting) {
  MatrixRows rows(meeting, meeting.culprit->at->count, Use::Read);
  for (Thread &thread : meeting.lanes) {
    uint16_t halves[8] = {};
    rows.forEachElement(thread.lane(), [&](unsigned element, const std::byte *storage) {
      std::memcpy(&halves[element], storage, 2);
    });
    for (unsigned matrix = 0; matrix < rows.count; ++matrix)
      thread.operand(matrix) = halves[2 * matrix] | uint32_t{halves[2 * matrix + 1]} << 16;
  }
}

void storeMatrices(Meeting &meeting) {
  MatrixRows rows(meeting, 0, Use::Write);
  for (Thread &thread : meeting.lanes) {
    rows.forEachElement(thread.lane(), [&](unsigned element, std::byte *storage) {
      auto half = static_cast<uint16_t>(thread.operand(1 + element / 2) >> element % 2 * 16);
      std::memcpy(storage, &half, 2);
    });
  }
}

unsigned takeMatrixShape(Decoder &decoder) {
  decoder.require("m8n8");
  decoder.requireOneOf({"shared", "shared::cta"});
  decoder.takeType({"b16"});
  decoder.instruction.space = Space::Shared;
  decoder.instruction.variant = decoder.take("trans");
  return decoder.instruction.count = 1 << decoder.requireOneOf({"x1", "x2", "x4"});
}

} // namespace

void defineMatrices(Definitions &definitions) {
  definitions["mma"] = decodeMatrixProduct;
  definitions["ldmatrix"] = [](Decoder &decoder) {
    decoder.destinationVector(takeMatrixShape(decoder));
    decoder.address();
    meetWarp(decoder, loadMatrices);
  };
  definitions["stmatrix"] = [](Decoder &decoder) {
    unsigned count = takeMatrixShape(decoder);
    decoder.address();
    decoder.sourceVector(count);
    meetWarp(decoder, storeMatrices);
  };
}

} // namespace ingot::sim::ptx
