// NVIDIA sm_90: dp4a, mma.sync and shuffles, written as PTX so that no CUDA header is needed.
#pragma once

#include "codegen/device/Base.h"

namespace dev {

constexpr int waveSize = 32;
constexpr int immediateOffsetRange = 1 << 23;

INGOT_INLINE u32 threadIndex() { return __nvvm_read_ptx_sreg_tid_x(); }
INGOT_INLINE u32 laneIndex() { return threadIndex() % waveSize; }
INGOT_INLINE u32 groupX() { return __nvvm_read_ptx_sreg_ctaid_x(); }
INGOT_INLINE u32 groupY() { return __nvvm_read_ptx_sreg_ctaid_y(); }
INGOT_INLINE u32 groupZ() { return __nvvm_read_ptx_sreg_ctaid_z(); }

INGOT_INLINE int uniform(int value) { return value; }

INGOT_INLINE void globalBarrier() { __syncthreads(); }
INGOT_INLINE void barrier() { __syncthreads(); }
INGOT_INLINE bool arriveLast(int *counter, int count) {
  // The increment wraps to 0 after its operand.
  int earlier;
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
               : "=r"(earlier)
               : "l"(counter), "r"(count - 1)
               : "memory");
  return earlier == count - 1;
}
INGOT_INLINE void endWave() { asm volatile("exit;"); }
/// The lanes of a warp are threads of their own: two that store to one address race.
constexpr bool runsInLockstep = false;
/// ptxas schedules anew, whatever order the PTX has.
constexpr bool keepsFences = false;
constexpr bool waitsInOrder = false;
INGOT_INLINE void schedulingFence() {}
template <class T>
INGOT_INLINE void anchor(T & /*value*/) {}

/// The same value. What is computed from it stays inside its loop, and holds no register outside.
INGOT_INLINE u32 unhoistable(u32 thread) {
  asm volatile("" : "+r"(thread));
  return thread;
}

constexpr u32 allLanes = 0xffffffff;

INGOT_INLINE bool anyLane(bool condition) { return __nvvm_vote_any_sync(allLanes, condition); }

INGOT_INLINE int shuffleBits(int value, u32 lane) {
  return __nvvm_shfl_sync_idx_i32(allLanes, value, lane, waveSize - 1);
}

INGOT_INLINE int bitsOfLane(int value, u32 lane) { return shuffleBits(value, lane); }

template <int Mask>
INGOT_INLINE int shuffleXorBits(int value) {
  return __nvvm_shfl_sync_bfly_i32(allLanes, value, Mask, waveSize - 1);
}

/// Each byte of `selectors` is 0 to 7 and picks a byte of high:low. prmt wants them as nibbles.
INGOT_INLINE u32 pickBytes(u32 high, u32 low, u32 selectors) {
  u32 pairs = selectors | selectors >> 4;
  return __nvvm_prmt(low, high, (pairs & 0xff) | (pairs >> 8 & 0xff00));
}

/// Replaces the low nibble of each byte by that byte of the table `High`:`Low`.
template <u64 Low, u64 High>
INGOT_INLINE u32 lookUpNibbles(u32 nibbles) {
  u32 lower = pickBytes(u32(Low >> 32), u32(Low), nibbles & 0x07070707);
  u32 upper = pickBytes(u32(High >> 32), u32(High), nibbles & 0x07070707);
  return pickBytes(upper, lower, 0x03020100 | (nibbles >> 1 & 0x04040404));
}

/// The bits of `chosen` where `mask` is set, and elsewhere those of `other`.
INGOT_INLINE u32 selectBits(u32 mask, u32 chosen, u32 other) {
  return (chosen & mask) | (other & ~mask);
}

INGOT_INLINE int dot4(u32 a, u32 b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

INGOT_INLINE Vec<f16, 2> packHalves(float low, float high) { return {f16(low), f16(high)}; }

INGOT_INLINE float dot2(Vec<f16, 2> a, Vec<f16, 2> b, float sum) {
  return sum + float(a[0]) * float(b[0]) + float(a[1]) * float(b[1]);
}

INGOT_INLINE float exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
INGOT_INLINE float log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
INGOT_INLINE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
INGOT_INLINE float sqrt(float x) { return __nvvm_sqrt_approx_ftz_f(x); }
INGOT_INLINE float rsqrt(float x) { return __nvvm_rsqrt_approx_ftz_f(x); }

constexpr float radiansPerTurn = 6.283185307f;
INGOT_INLINE float sinOfTurns(float x) { return __nvvm_sin_approx_ftz_f(x * radiansPerTurn); }
INGOT_INLINE float cosOfTurns(float x) { return __nvvm_cos_approx_ftz_f(x * radiansPerTurn); }

constexpr bool flushesHalves = false;
constexpr bool fp8IsFnuz = false;
#define INGOT_HAS_FP8 1

INGOT_INLINE u32 packFp8(Vec<float, 4> values) {
  // The conversion puts its first source in the upper byte.
  u32 bytes;
  asm("{ .reg .b16 low, high;\n"
      "cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
      "cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
      "mov.b32 %0, {low, high}; }"
      : "=r"(bytes)
      : "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]));
  return bytes;
}

template <bool High>
INGOT_INLINE Vec<f16, 2> unpackFp8(u32 bytes) {
  u32 pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
      : "=r"(pair)
      : "h"(static_cast<unsigned short>(High ? bytes >> 16 : bytes)));
  return bitCast<Vec<f16, 2>>(pair);
}

/// mma.sync gives a lane two rows of its 16x8 result and of its first operand. Those are our
/// columns: the product is computed transposed, with our B first and eight rows of our A second.
struct Matrix {
  static constexpr int lines = 2;
  static constexpr int depth = 4;
  static constexpr int groupStride = 1;
  static constexpr int parts = 4;
  static constexpr bool hasShallowProduct = false;

  template <class T>
  using Part = Vec<T, blockSize / parts>;
  template <class T>
  using B = Array<Part<T>, lines>;
  template <class T>
  using C = Vec<Choose<isSame<T, i8>, int, float>, lines * depth>;

  INGOT_INLINE static u32 column(int line) { return laneIndex() / 4 + 8 * line; }
  INGOT_INLINE static u32 group() { return laneIndex() % 4; }
  INGOT_INLINE static u32 part() { return group(); }
  static constexpr u32 row(u32 group, u32 element) {
    return element / 2 * 8 + group * 2 + element % 2;
  }

  template <class T>
  INGOT_INLINE static B<T> loadA(const T *rows, int stride) {
    const T *first = rows + part() * (blockSize / parts);
    return {loadAligned<Part<T>>(first + column(0) * stride),
            loadAligned<Part<T>>(first + column(1) * stride)};
  }

  INGOT_INLINE static C<f16> multiply(B<f16> a, B<f16> b, C<f16> c) {
    return product<f16>(a, b, c);
  }
  INGOT_INLINE static C<bf16> multiply(B<bf16> a, B<bf16> b, C<bf16> c) {
    return product<bf16>(a, b, c);
  }
  INGOT_INLINE static C<i8> multiply(B<i8> a, B<i8> b, C<i8> c) { return product<i8>(a, b, c); }

private:
#define INGOT_MMA(shapeAndTypes, sumConstraint)                                                    \
  asm volatile("mma.sync.aligned." shapeAndTypes                                                   \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
               : sumConstraint(sums[0]), sumConstraint(sums[1]), sumConstraint(sums[2]),           \
                 sumConstraint(sums[3])                                                            \
               : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(second[0]),       \
                 "r"(second[1]))

  template <class T, class Sum>
  INGOT_INLINE static void mma(Sum (&sums)[4], Vec<u32, 2> upper, Vec<u32, 2> lower,
                               Vec<u32, 2> second) {
    // NOLINTBEGIN(bugprone-branch-clone): the assembly text differs.
    if constexpr (isSame<T, i8>)
      INGOT_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
    else if constexpr (isSame<T, f16>)
      INGOT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    else
      INGOT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    // NOLINTEND(bugprone-branch-clone)
  }

  template <class T>
  INGOT_INLINE static C<T> product(B<T> a, B<T> b, C<T> c) {
    using Steps = Array<Vec<u32, 2>, sizeof(T)>;
    auto upper = bitCast<Steps>(b[0]), lower = bitCast<Steps>(b[1]);
    INGOT_UNROLLED_FOR (int half = 0; half < 2; ++half) {
      int first = 2 * half;
      Choose<isSame<T, i8>, int, float> sums[4] = {c[first], c[first + 1], c[depth + first],
                                                   c[depth + first + 1]};
      INGOT_UNROLLED_FOR (int step = 0; step < Steps::size; ++step)
        mma<T>(sums, upper[step], lower[step], bitCast<Steps>(a[half])[step]);
      INGOT_UNROLLED_FOR (int index = 0; index < 4; ++index)
        c[index / 2 * depth + first + index % 2] = sums[index];
    }
    return c;
  }
};

} // namespace dev
