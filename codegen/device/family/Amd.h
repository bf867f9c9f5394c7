// The part of the family layer that all AMD GPUs share.
//
// Every `asm` for an AMD GPU is empty. LLVM inserts the waits that hazards need only around
// instructions that it can see.
#pragma once

#include "codegen/device/Base.h"

namespace dev {

#if defined(__GFX9__)
constexpr int waveSize = 64;
#else
constexpr int waveSize = 32;
#endif

/// The offsets below this fit the instruction of a global load or store.
#if defined(__GFX12__)
constexpr int immediateOffsetRange = 1 << 23;
#else
constexpr int immediateOffsetRange = 1 << 11;
#endif

INGOT_INLINE u32 threadIndex() { return __builtin_amdgcn_workitem_id_x(); }
INGOT_INLINE u32 laneIndex() { return threadIndex() % waveSize; }
INGOT_INLINE u32 groupX() { return __builtin_amdgcn_workgroup_id_x(); }
INGOT_INLINE u32 groupY() { return __builtin_amdgcn_workgroup_id_y(); }
INGOT_INLINE u32 groupZ() { return __builtin_amdgcn_workgroup_id_z(); }

/// Moves a value that all lanes share into a scalar register.
INGOT_INLINE int uniform(int value) { return __builtin_amdgcn_readfirstlane(value); }

/// Waits for the workgroup, whose writes to LDS and to global memory are then visible.
INGOT_INLINE void globalBarrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/// The same for LDS alone, so that global loads stay in flight.
INGOT_INLINE void barrier() {
#if __clang_major__ >= 19
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
#else
  globalBarrier();
#endif
}

/// Counts a workgroup in, and says whether it is the last of `count`. That one sets the counter
/// back to 0. One thread calls this between two `globalBarrier`s. The last workgroup then sees what
/// all wrote before their first.
INGOT_INLINE bool arriveLast(int *counter, int count) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
#if defined(__gfx942__) || defined(__gfx950__)
  // The fence writes L2 back. LLVM 22 drops its wait for that when no load or store is under way.
  constexpr int onlyVectorMemory = 0x0f70;
  __builtin_amdgcn_s_waitcnt(onlyVectorMemory);
#endif
  if (__hip_atomic_fetch_add(counter, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != count - 1)
    return false;
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  __hip_atomic_store(counter, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return true;
}

/// The value is computed before this point, and what uses it after. Left alone, the compiler moves
/// arithmetic and loads of constant memory across a fence.
template <class T>
INGOT_INLINE void anchor(T &value) {
  asm volatile("" : "+v"(value));
}

/// Ends this wave. Barriers no longer wait for it.
INGOT_INLINE void endWave() { __builtin_amdgcn_endpgm(); }

/// Keeps the compiler from moving loads across this point, which bounds the registers in use.
INGOT_INLINE void schedulingFence() { __builtin_amdgcn_sched_barrier(0); }
constexpr bool keepsFences = true;
/// A wait for a load counts the later ones, and must assume that a branch has skipped them.
constexpr bool waitsInOrder = true;
/// Lanes that store to one address in one instruction do not race.
constexpr bool runsInLockstep = true;

/// The same thread index. What is computed from it stays inside its loop.
INGOT_INLINE u32 unhoistable(u32 thread) {
  asm volatile("" : "+v"(thread));
  // The mask restores the range, from which offsets fold into instructions.
  return thread & 1023;
}

INGOT_INLINE bool anyLane(bool condition) {
#if defined(__GFX9__)
  return __builtin_amdgcn_ballot_w64(condition) != 0;
#else
  return __builtin_amdgcn_ballot_w32(condition) != 0;
#endif
}

INGOT_INLINE int shuffleBits(int value, u32 lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}

/// For a `lane` that all lanes share.
INGOT_INLINE int bitsOfLane(int value, u32 lane) { return __builtin_amdgcn_readlane(value, lane); }

template <int Mask>
INGOT_INLINE int shuffleXorBits(int value) {
  constexpr int swapNeighbours = 0xb1, swapPairs = 0x4e, rowRotateRight = 0x120, rowXor = 0x160;
  if constexpr (Mask <= 2) {
    return __builtin_amdgcn_update_dpp(0, value, Mask == 1 ? swapNeighbours : swapPairs, 15, 15,
                                       true);
  } else if constexpr (Mask == 8 || (Mask == 4 && waveSize == 32)) {
    return __builtin_amdgcn_update_dpp(0, value, (waveSize == 32 ? rowXor : rowRotateRight) + Mask,
                                       15, 15, true);
  } else {
#if defined(__GFX9__)
    if constexpr (Mask == 32)
      return shuffleBits(value, laneIndex() ^ Mask);
    else // The pattern's fields are an and-mask, an or-mask and an xor-mask of five bits each.
      return __builtin_amdgcn_ds_swizzle(value, Mask << 10 | 0x1f);
#else
    value = __builtin_amdgcn_permlanex16(value, value, 0x76543210, 0xfedcba98, false, false);
#if __clang_major__ < 22
    // LLVM 19, as in hipRTC 6.3, sinks the instruction into a branch that its source lanes skip.
    asm volatile("" : "+v"(value));
#endif
    return value;
#endif
  }
}

/// Each byte of `selectors` is 0 to 7 and picks a byte of high:low.
INGOT_INLINE u32 pickBytes(u32 high, u32 low, u32 selectors) {
  return __builtin_amdgcn_perm(high, low, selectors);
}

/// Replaces the low nibble of each byte by that byte of the table `High`:`Low`.
template <u64 Low, u64 High>
INGOT_INLINE u32 lookUpNibbles(u32 nibbles) {
  // Selectors 8 to 11 give the sign of an odd byte, 12 gives zeros, and the rest give ones. Each
  // half of the table is adjusted to cancel what the other gives when it is not meant.
  constexpr Array<u64, 2> halves = [] {
    Array<u64, 2> adjusted = {Low, High};
    for (int index = 7; index >= 0; --index)
      for (int half = 0; half < 2; ++half)
        if (index > 4 || (index < 4 && (adjusted.elements[1 - half] >> (16 * index + 15) & 1)))
          adjusted.elements[half] ^= u64(0xff) << 8 * index;
    return adjusted;
  }();
  constexpr u64 low = halves.elements[0], high = halves.elements[1];
  nibbles &= 0x0f0f0f0f;
  return pickBytes(u32(low >> 32), u32(low), nibbles) ^
         pickBytes(u32(high >> 32), u32(high), nibbles ^ 0x08080808);
}

/// The bits of `chosen` where `mask` is set, and elsewhere those of `other`.
INGOT_INLINE u32 selectBits(u32 mask, u32 chosen, u32 other) {
  // Knowing the mask, the compiler would take two instructions in place of one v_bfi_b32.
  asm("" : "+s"(mask));
  return (chosen & mask) | (other & ~mask);
}

/// Adds the products of four signed bytes.
INGOT_INLINE int dot4(u32 a, u32 b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}

/// In one instruction, which rounds toward zero.
INGOT_INLINE Vec<f16, 2> packHalves(float low, float high) {
  return bitCast<Vec<f16, 2>>(__builtin_amdgcn_cvt_pkrtz(low, high));
}

INGOT_INLINE float dot2(Vec<f16, 2> a, Vec<f16, 2> b, float sum) {
  return __builtin_amdgcn_fdot2(a, b, sum, false);
}

INGOT_INLINE float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
INGOT_INLINE float log2(float x) { return __builtin_amdgcn_logf(x); }
INGOT_INLINE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
INGOT_INLINE float sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
INGOT_INLINE float rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
/// The argument is in turns, from -1/2 to 1/2.
INGOT_INLINE float sinOfTurns(float x) { return __builtin_amdgcn_sinf(x); }
INGOT_INLINE float cosOfTurns(float x) { return __builtin_amdgcn_cosf(x); }

/// Whether the matrix unit takes an f16 denormal for zero.
#if defined(__gfx90a__)
constexpr bool flushesHalves = true;
#else
constexpr bool flushesHalves = false;
#endif

#if defined(__gfx942__)
constexpr bool fp8IsFnuz = true;
#else
constexpr bool fp8IsFnuz = false;
#endif

#if defined(__gfx942__) || defined(__gfx950__) || defined(__GFX12__)
#define INGOT_HAS_FP8 1

/// Four values within the range of the GPU's E4M3, as bytes.
INGOT_INLINE u32 packFp8(Vec<float, 4> values) {
  int low = __builtin_amdgcn_cvt_pk_fp8_f32(values[0], values[1], 0, false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(values[2], values[3], low, true);
}

template <bool High>
INGOT_INLINE Vec<f16, 2> unpackFp8(u32 bytes) {
  auto pair = __builtin_amdgcn_cvt_pk_f32_fp8(bytes, High);
  return packHalves(pair[0], pair[1]);
}
#endif

/// What the AMD matrix layouts have in common: a lane holds one column, and 16 lanes form a group.
template <int Parts>
struct AmdMatrix {
  static constexpr int lines = 1;
  static constexpr int depth = matrixSize * matrixSize / waveSize;
  static constexpr int groupStride = matrixSize;
  static constexpr int parts = Parts;
  static constexpr bool hasShallowProduct = waveSize == 64;

  template <class T>
  using Part = Vec<T, blockSize / Parts>;
  template <class T>
  using B = Array<Part<T>, lines>;
  template <class T>
  using C = Vec<Choose<isSame<T, i8>, int, float>, depth>;

  INGOT_INLINE static u32 column(int /*line*/) { return laneIndex() % matrixSize; }
  INGOT_INLINE static u32 group() { return laneIndex() / matrixSize; }
  INGOT_INLINE static u32 part() { return group() % Parts; }
  static constexpr u32 row(u32 group, u32 element) { return group * depth + element; }

  template <class T>
  INGOT_INLINE static Part<T> loadA(const T *rows, int stride) {
    return loadAligned<Part<T>>(rows + column(0) * stride + part() * (blockSize / Parts));
  }

  /// Runs `instruction(a, b, c)` on as many operands of type Piece as a part holds.
  template <class Piece, class Whole, class Sum, class Instruction>
  INGOT_INLINE static Sum inPieces(Whole a, Whole b, Sum c, Instruction instruction) {
    using Pieces = Array<Piece, sizeof(Whole) / sizeof(Piece)>;
    auto left = bitCast<Pieces>(a), right = bitCast<Pieces>(b);
    INGOT_UNROLLED_FOR (int piece = 0; piece < Pieces::size; ++piece)
      c = instruction(left[piece], right[piece], c);
    return c;
  }
};

} // namespace dev
