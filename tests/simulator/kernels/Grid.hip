// Kernels that show how a launch is set up, and what it costs.
#include "tests/simulator/kernels/Prelude.h"

KERNEL void writeIds(u32 *out) {
  const auto *hidden =
      (const __attribute__((address_space(4))) u32 *)__builtin_amdgcn_implicitarg_ptr();
  u32 group = (__builtin_amdgcn_workgroup_id_z() * hidden[1] + __builtin_amdgcn_workgroup_id_y()) *
                  hidden[0] +
              GROUP;
  u32 width = __builtin_amdgcn_workgroup_size_x();
  u32 height = __builtin_amdgcn_workgroup_size_y();
  u32 item =
      (__builtin_amdgcn_workitem_id_z() * height + __builtin_amdgcn_workitem_id_y()) * width +
      THREAD;
  u32 index = group * width * height * __builtin_amdgcn_workgroup_size_z() + item;
  out[index] += index;
}

KERNEL void takeTicket(u32 *next, u32 *tickets) {
  tickets[GROUP] = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED);
}

KERNEL void gatherBytes(const u8 *table, const u64 *offsets, Vector<u32, 4> *out) {
  __builtin_memcpy(out + THREAD, table + offsets[THREAD], 16);
}

KERNEL void scatter(u8 *table, const u64 *offsets) { table[offsets[THREAD]] = THREAD; }

__attribute__((constant)) const i32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

DEVICE __attribute__((noinline)) i32 timesPrime(const i32 *value, u32 index) {
  return *value * primes[index % 8];
}

// The function reads through a pointer that means another kind of memory in each lane.
KERNEL void callThroughFlatPointers(const i32 *in, i32 *out) {
  SHARED i32 shared[64];
  shared[THREAD] = 1000;
  i32 local = -1;
  const i32 *choices[] = {in + THREAD, out + THREAD, shared + THREAD, &local};
  out[THREAD] = timesPrime(choices[THREAD % 4], THREAD);
}

// Each work-item applies its value to every total, in LDS and in global memory.
DEVICE inline void applyAtomics(i32 *totals, i32 value) {
  __atomic_fetch_add(totals + 0, value, __ATOMIC_RELAXED);
  __atomic_fetch_min(totals + 1, value, __ATOMIC_RELAXED);
  __atomic_fetch_max((u32 *)totals + 2, value, __ATOMIC_RELAXED);
  __atomic_fetch_xor(totals + 3, value, __ATOMIC_RELAXED);
  __atomic_fetch_add((i64 *)totals + 2, (i64)value << 20, __ATOMIC_RELAXED);
  __atomic_fetch_add((f32 *)totals + 6, value, __ATOMIC_RELAXED);
  i32 expected = 0;
  __atomic_compare_exchange_n(totals + 7, &expected, -1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

KERNEL void reduceAtomically(const i32 *values, i32 *inGlobal, i32 *inLds) {
  SHARED __attribute__((aligned(8))) i32 shared[8];
  if (THREAD < 8)
    shared[THREAD] = 0;
  barrier();
  applyAtomics(inGlobal, values[THREAD]);
  applyAtomics(shared, values[THREAD]);
  barrier();
  if (THREAD < 8)
    inLds[THREAD] = shared[THREAD];
}

KERNEL void copyThroughBuffers(u32 *in, u32 *out) {
  constexpr int rawWords = 0x31027000;
  auto source = __builtin_amdgcn_make_buffer_rsrc(in, 0, 40 * 4, rawWords);
  auto target = __builtin_amdgcn_make_buffer_rsrc(out, 0, 50 * 4, rawWords);
  u32 word = __builtin_amdgcn_raw_buffer_load_b32(source, THREAD * 4 + 8, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b32(word, target, THREAD * 4, 0, 0);
}
