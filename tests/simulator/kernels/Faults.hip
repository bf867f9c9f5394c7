// Kernels that break a rule when their argument says so, and keep it otherwise.
#include "tests/simulator/kernels/Prelude.h"

KERNEL void readAt(const i32 *in, i32 *out, i32 shift) { out[THREAD] = in[(i32)THREAD + shift]; }

KERNEL void writeAt(const i32 *, i32 *out, i32 shift) { out[(i32)THREAD + shift] = 1; }

KERNEL void scalarReadAt(const i32 *__restrict in, i32 *__restrict out, i32 shift) {
  out[THREAD] = in[63 + shift];
}

KERNEL void ldsAt(const i32 *in, i32 *out, i32 shift) {
  SHARED i32 values[64];
  values[THREAD] = in[THREAD];
  barrier();
  out[THREAD] = values[(i32)THREAD + shift];
}

KERNEL void scratchAt(const i32 *in, i32 *out, i32 shift) {
  volatile i32 values[64];
  for (i32 index = 0; index < 64; ++index)
    values[index] = in[index];
  out[THREAD] = values[(i32)THREAD + 8 * shift];
}

// Each work-item reads the byte that its partner wrote.
KERNEL void exchange(i32 *out, u32 partner, i32 synchronize) {
  SHARED volatile u8 values[128];
  values[THREAD] = THREAD;
  if (synchronize)
    barrier();
  out[THREAD] = values[THREAD ^ partner];
}

KERNEL void overwriteAfterRead(i32 *out, i32 synchronize) {
  SHARED volatile i32 value;
  if (THREAD == 0)
    value = 5;
  barrier();
  out[THREAD] = value;
  if (synchronize)
    barrier();
  if (THREAD == 127)
    value = 6;
}

KERNEL void count(i32 *out, i32 atomically) {
  SHARED i32 total;
  if (THREAD == 0)
    total = 0;
  barrier();
  if (atomically)
    __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);
  else
    total = THREAD;
  barrier();
  out[THREAD] = total;
}

KERNEL void leaveEarly(i32 *out, u32 staying) {
  if (THREAD >= staying)
    return;
  barrier();
  out[THREAD] = 1;
}

KERNEL void readFresh(const u32 *fresh, u32 *out) {
  SHARED volatile u32 values[64];
  u32 unwritten;
  asm volatile("" : "=v"(unwritten) : : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7");
  out[3 * (64 * GROUP + THREAD) + 0] = fresh[THREAD];
  out[3 * (64 * GROUP + THREAD) + 1] = values[THREAD];
  out[3 * (64 * GROUP + THREAD) + 2] = unwritten;
  values[THREAD] = 0;
}
