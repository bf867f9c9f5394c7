// Loads, stores and atomic updates of every width, with their names.
#include "simulator/instructions/Transfer.h"

#include "simulator/instructions/Lanewise.h"
#include "simulator/machine/AccessWidth.h"
#include "simulator/machine/Fault.h"

#include <atomic>
#include <cstring>

namespace ingot::sim {
namespace {

using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;
using Halves = Pair<Half>;
constexpr auto low = Transfer::Half::Low;
constexpr auto high = Transfer::Half::High;
constexpr auto whole = Transfer::Half::None;

constexpr Transfer load(uint8_t bytes, Transfer::Half half = whole) {
  return {.bytes = bytes, .half = half};
}

constexpr Transfer signedLoad(uint8_t bytes, Transfer::Half half = whole) {
  return {.bytes = bytes, .signExtend = true, .half = half};
}

constexpr Transfer store(uint8_t bytes, Transfer::Half half = whole) {
  return {.direction = Direction::Store, .bytes = bytes, .half = half};
}

template <class T, class Function>
constexpr Transfer atomic(Function) {
  return {.direction = Direction::Atomic,
          .bytes = sizeof(T),
          .update = [](U64 old, U64 data, U64) -> U64 {
            return toBits<T>(Function{}(fromBits<T>(old), fromBits<T>(data)));
          }};
}

constexpr Transfer compareAndSwap(uint8_t bytes) {
  return {.direction = Direction::Atomic,
          .bytes = bytes,
          .update = [](U64 old, U64 data, U64 compare) { return old == compare ? data : old; }};
}

constexpr auto least = [](auto old, auto data) { return minimum(old, data); };
constexpr auto greatest = [](auto old, auto data) { return maximum(old, data); };
constexpr auto replace = [](auto, auto data) { return data; };

constexpr NamedTransfer transfers[] = {
    {"load_ubyte load_u8", "read_u8 load_u8", load(1)},
    {"load_sbyte load_i8", "read_i8 load_i8", signedLoad(1)},
    {"load_ushort load_u16", "read_u16 load_u16", load(2)},
    {"load_sshort load_i16", "read_i16 load_i16", signedLoad(2)},
    {"load_dword load_b32", "read_b32 load_b32", load(4)},
    {"load_dwordx2 load_b64", "read_b64 load_b64", load(8)},
    {"load_dwordx3 load_b96", "read_b96 load_b96", load(12)},
    {"load_dwordx4 load_b128", "read_b128 load_b128", load(16)},
    {"load_ubyte_d16 load_d16_u8", "read_u8_d16 load_u8_d16", load(1, low)},
    {"load_sbyte_d16 load_d16_i8", "read_i8_d16 load_i8_d16", signedLoad(1, low)},
    {"load_short_d16 load_d16_b16", "read_u16_d16 load_u16_d16", load(2, low)},
    {"load_ubyte_d16_hi load_d16_hi_u8", "read_u8_d16_hi load_u8_d16_hi", load(1, high)},
    {"load_sbyte_d16_hi load_d16_hi_i8", "read_i8_d16_hi load_i8_d16_hi", signedLoad(1, high)},
    {"load_short_d16_hi load_d16_hi_b16", "read_u16_d16_hi load_u16_d16_hi", load(2, high)},

    {"store_byte store_b8", "write_b8 store_b8", store(1, low)},
    {"store_short store_b16", "write_b16 store_b16", store(2, low)},
    {"store_dword store_b32", "write_b32 store_b32", store(4)},
    {"store_dwordx2 store_b64", "write_b64 store_b64", store(8)},
    {"store_dwordx3 store_b96", "write_b96 store_b96", store(12)},
    {"store_dwordx4 store_b128", "write_b128 store_b128", store(16)},
    {"store_byte_d16_hi store_d16_hi_b8", "write_b8_d16_hi store_b8_d16_hi", store(1, high)},
    {"store_short_d16_hi store_d16_hi_b16", "write_b16_d16_hi store_b16_d16_hi", store(2, high)},

    {"atomic_add atomic_add_u32", "add_*u32", atomic<U32>(std::plus{})},
    {"atomic_sub atomic_sub_u32", "sub_*u32", atomic<U32>(std::minus{})},
    {"atomic_and atomic_and_b32", "and_*b32", atomic<U32>(std::bit_and{})},
    {"atomic_or atomic_or_b32", "or_*b32", atomic<U32>(std::bit_or{})},
    {"atomic_xor atomic_xor_b32", "xor_*b32", atomic<U32>(std::bit_xor{})},
    {"atomic_umin atomic_min_u32", "min_*u32", atomic<U32>(least)},
    {"atomic_umax atomic_max_u32", "max_*u32", atomic<U32>(greatest)},
    {"atomic_smin atomic_min_i32", "min_*i32", atomic<I32>(least)},
    {"atomic_smax atomic_max_i32", "max_*i32", atomic<I32>(greatest)},
    {"atomic_swap atomic_swap_b32", "wrxchg_*b32 storexchg_*b32", atomic<U32>(replace)},
    {"atomic_cmpswap atomic_cmpswap_b32", "cmpst_*b32 cmpstore_*b32", compareAndSwap(4)},
    {"atomic_inc atomic_inc_u32", "inc_*u32",
     atomic<U32>([](U32 old, U32 limit) { return old >= limit ? 0 : old + 1; })},
    {"atomic_dec atomic_dec_u32", "dec_*u32",
     atomic<U32>([](U32 old, U32 limit) { return old == 0 || old > limit ? limit : old - 1; })},
    {"atomic_add_x2 atomic_add_u64", "add_*u64", atomic<U64>(std::plus{})},
    {"atomic_sub_x2 atomic_sub_u64", "sub_*u64", atomic<U64>(std::minus{})},
    {"atomic_and_x2 atomic_and_b64", "and_*b64", atomic<U64>(std::bit_and{})},
    {"atomic_or_x2 atomic_or_b64", "or_*b64", atomic<U64>(std::bit_or{})},
    {"atomic_xor_x2 atomic_xor_b64", "xor_*b64", atomic<U64>(std::bit_xor{})},
    {"atomic_umin_x2 atomic_min_u64", "min_*u64", atomic<U64>(least)},
    {"atomic_umax_x2 atomic_max_u64", "max_*u64", atomic<U64>(greatest)},
    {"atomic_smin_x2 atomic_min_i64", "min_*i64", atomic<I64>(least)},
    {"atomic_smax_x2 atomic_max_i64", "max_*i64", atomic<I64>(greatest)},
    {"atomic_swap_x2 atomic_swap_b64", "wrxchg_*b64 storexchg_*b64", atomic<U64>(replace)},
    {"atomic_cmpswap_x2 atomic_cmpswap_b64", "cmpst_*b64 cmpstore_*b64", compareAndSwap(8)},
    {"atomic_add_f32", "add_*f32", atomic<float>(std::plus{})},
    {"atomic_fmin atomic_min_f32 atomic_min_num_f32", "min_*f32 min_num_*f32",
     atomic<float>(least)},
    {"atomic_fmax atomic_max_f32 atomic_max_num_f32", "max_*f32 max_num_*f32",
     atomic<float>(greatest)},
    {"atomic_pk_add_f16", "pk_add_*f16",
     atomic<Halves>([](Halves a, Halves b) { return Halves{a.low + b.low, a.high + b.high}; })},
};

using Quad = uint32_t __attribute__((ext_vector_type(4)));
using Octet = uint32_t __attribute__((ext_vector_type(8)));

/// Loads two to four words for each of eight lanes, and transposes them into registers.
template <unsigned Bytes>
void gatherEight(const std::byte *base, const uint32_t *offsets, uint32_t mask, uint32_t *words,
                 size_t lanes) {
  Octet rows[4];
#pragma unroll
  for (unsigned lane = 0; lane < 4; ++lane) {
    Quad first = 0;
    Quad second = 0;
    std::memcpy(&first, base + offsets[lane], Bytes);
    std::memcpy(&second, base + offsets[lane + 4], Bytes);
    rows[lane] = __builtin_shufflevector(first, second, 0, 1, 2, 3, 4, 5, 6, 7);
  }
  Octet low01 = __builtin_shufflevector(rows[0], rows[1], 0, 8, 1, 9, 4, 12, 5, 13);
  Octet low23 = __builtin_shufflevector(rows[2], rows[3], 0, 8, 1, 9, 4, 12, 5, 13);
  Octet high01 = __builtin_shufflevector(rows[0], rows[1], 2, 10, 3, 11, 6, 14, 7, 15);
  Octet high23 = __builtin_shufflevector(rows[2], rows[3], 2, 10, 3, 11, 6, 14, 7, 15);
  Octet columns[] = {__builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13) ^ mask,
                     __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15) ^ mask,
                     __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13) ^ mask,
                     __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15) ^ mask};
#pragma unroll
  for (unsigned word = 0; word < Bytes / 4; ++word)
    std::memcpy(words + word * lanes, &columns[word], sizeof(Octet));
}

template <unsigned Bytes>
void gather(Window window, size_t lanes, bool signExtend, uint32_t *words) {
  if constexpr (Bytes > 4) {
    for (size_t lane = 0; lane < lanes; lane += 8)
      gatherEight<Bytes>(window.base, window.offsets + lane, window.storageMask, words + lane,
                         lanes);
  } else {
    uint32_t kept = signExtend ? ~0U : lowField(~0U, 8 * Bytes);
    INGOT_EACH_LANE
    for (size_t lane = 0; lane < lanes; ++lane) {
      uint32_t word = 0;
      std::memcpy(&word, window.base + window.offsets[lane], Bytes);
      words[lane] = lowField<I32>(word ^ window.storageMask, 8 * Bytes) & kept;
    }
  }
}

template <class Word>
void updateEach(const Wave &wave, const Instruction &instruction, const uint32_t *compare,
                const Window &window, uint32_t *olds) {
  const uint32_t *data = wave.registers(instruction.sources[DataSource]);
  Word mask = window.storageMask != 0 ? ~Word{0} : 0;
  forEachLaneIn(window.lanes, [&](unsigned lane) {
    std::byte *place = window.base + window.offsets[lane];
    if (reinterpret_cast<uintptr_t>(place) % sizeof(Word) != 0)
      addressFault("the address of lane {} is not aligned to {} bytes", lane, sizeof(Word));
    Word operand = detail::loadLane<Word>(data, lane, wave.lanes);
    Word comparand = compare ? detail::loadLane<Word>(compare, lane, wave.lanes) : 0;
    std::atomic_ref<Word> cell(*reinterpret_cast<Word *>(place));
    Word stored = cell.load();
    Word updated = 0;
    do {
      updated = instruction.update(stored ^ mask, operand, comparand);
    } while (!cell.compare_exchange_weak(stored, updated ^ mask));
    detail::storeLane<Word>(olds, lane, wave.lanes, stored ^ mask);
  });
}

} // namespace

std::span<const NamedTransfer> allTransfers() { return transfers; }

void applyTransfer(Instruction &instruction, const Transfer &transfer) {
  instruction.accessBytes = transfer.bytes;
  instruction.signExtend = transfer.signExtend;
  instruction.update = transfer.update;
  if (transfer.half == whole)
    return;
  if (transfer.direction == Direction::Load)
    selectHalf(instruction.destination, transfer.half == high, Operand::Part::MergedField);
  else
    selectHalf(instruction.sources[DataSource], transfer.half == high, Operand::Part::Field);
}

void loadLanes(Wave &wave, const Instruction &instruction, const Operand &destination,
               const Window &window) {
  alignas(32) uint32_t buffer[4 * maxLanes];
  bool inPlace = destination.plain && window.lanes == wave.allLanes;
  uint32_t *words = inPlace ? wave.registers(destination) : buffer;
  withAccessWidth(instruction.accessBytes, [&](auto width) {
    gather<width>(window, wave.laneCount(), instruction.signExtend, words);
  });
  if (!inPlace)
    writeLanes(wave, destination, words, window.lanes);
}

void storeLanes(Wave &wave, const Instruction &instruction, const Operand &data,
                const Window &window) {
  const uint32_t *words = wave.registers(data);
  size_t lanes = wave.laneCount();
  withAccessWidth(instruction.accessBytes, [=, shift = data.shift](auto width) {
    constexpr unsigned bytes = width;
    forEachLaneIn(window.lanes, [=](unsigned lane) {
      std::byte *place = window.base + window.offsets[lane];
#pragma unroll
      for (unsigned first = 0; first < bytes; first += 4) {
        uint32_t word = (words[first / 4 * lanes + lane] >> shift) ^ window.storageMask;
        std::memcpy(place + first, &word, minimum(bytes, 4U));
      }
    });
  });
}

void updateLanes(Wave &wave, const Instruction &instruction, const uint32_t *compare,
                 const Window &window) {
  LaneBuffer olds{};
  if (instruction.accessBytes == 8)
    updateEach<U64>(wave, instruction, compare, window, olds.words);
  else
    updateEach<U32>(wave, instruction, compare, window, olds.words);
  if (instruction.destination.present())
    writeLanes(wave, instruction.destination, olds.words, window.lanes);
}

} // namespace ingot::sim
