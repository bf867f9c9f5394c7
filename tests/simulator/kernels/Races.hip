// Workgroups that share memory. Each pattern comes once right, and once for each way to break it.
#include "tests/simulator/kernels/Prelude.h"

constexpr int relaxed = __ATOMIC_RELAXED, release = __ATOMIC_RELEASE, acquire = __ATOMIC_ACQUIRE;
constexpr int agent = __MEMORY_SCOPE_DEVICE;

DEVICE inline u32 width() { return __builtin_amdgcn_workgroup_size_x(); }

// Each workgroup copies a value, from and to the byte offsets that the tables give it.
template <class T>
DEVICE void move(u8 *bytes, const u64 *from, const u64 *to) {
  T value;
  __builtin_memcpy(&value, bytes + from[GROUP * width() + THREAD], sizeof value);
  __builtin_memcpy(bytes + to[GROUP * width() + THREAD], &value, sizeof value);
}
KERNEL void move1(u8 *bytes, const u64 *from, const u64 *to) { move<u8>(bytes, from, to); }
KERNEL void move16(u8 *bytes, const u64 *from, const u64 *to) {
  move<Vector<u32, 4>>(bytes, from, to);
}

KERNEL void addToFirst(u32 *values) { values[GROUP * width() + THREAD] += values[0]; }

// Workgroup 0 reads so much that its reads are no longer logged; then workgroup 1 writes.
KERNEL void writeBehindLongRead(u32 *values, u32 count, u32 place, u32 *sum) {
  if (GROUP == 1) {
    values[place] = 0;
    return;
  }
  u32 total = 0;
#pragma nounroll
  for (u32 index = THREAD; index < count; index += width())
    total += values[2 * index];
  *sum = total;
}

enum Flaw { None, NoRelease, NoAcquire, Narrow, NoFirstBarrier, NoSecondBarrier, Lucky };

constexpr int scopeOf(Flaw flaw) { return flaw == Narrow ? __MEMORY_SCOPE_WRKGRP : agent; }

#define VARIANT(name, ...)                                                                         \
  KERNEL void name(u32 *flags, u32 *parts, u32 *out, u32 chosen) {                                 \
    __VA_ARGS__(flags, parts, out, chosen);                                                        \
  }

// The last workgroup to arrive adds up everyone's parts, and clears the counter for the next
// launch.
template <Flaw flaw, bool fenced = false>
DEVICE void merge(u32 *counter, u32 *parts, u32 *out, u32 groups) {
  constexpr int order = fenced              ? relaxed
                        : flaw == NoRelease ? acquire
                        : flaw == NoAcquire ? release
                                            : __ATOMIC_ACQ_REL;
  SHARED u32 arrived;
  parts[GROUP * width() + THREAD] = GROUP + THREAD;
  if (fenced)
    __builtin_amdgcn_fence(release, "agent");
  // Without a release there is one wave, since on most GPUs a barrier's waits amount to one.
  if (flaw != NoFirstBarrier && flaw != NoRelease)
    barrier();
  if (THREAD == 0)
    arrived = __scoped_atomic_fetch_add(counter, 1, order, scopeOf(flaw));
  barrier();
  if ((flaw == Lucky ? GROUP : arrived) != groups - 1)
    return;
  if (fenced)
    __builtin_amdgcn_fence(acquire, "agent");
  u32 total = 0;
  for (u32 group = 0; group < groups; ++group)
    total += parts[group * width() + THREAD];
  out[THREAD] += total;
  if (THREAD == 0 && flaw != Lucky)
    *counter = 0;
}
VARIANT(mergeRight, merge<None>)
VARIANT(mergeFenced, merge<None, true>)
VARIANT(mergeNoRelease, merge<NoRelease>)
VARIANT(mergeNoAcquire, merge<NoAcquire>)
VARIANT(mergeNarrow, merge<Narrow>)
VARIANT(mergeNoBarrier, merge<NoFirstBarrier>)
VARIANT(mergeLucky, merge<Lucky>)

template <Flaw flaw>
DEVICE void signal(u32 *flag) {
  if (flaw != NoFirstBarrier && flaw != NoRelease)
    barrier();
  if (THREAD == 0)
    __scoped_atomic_store_n(flag, 1, flaw == NoRelease ? relaxed : release, scopeOf(flaw));
}

template <Flaw flaw>
DEVICE void wait(u32 *flag) {
  constexpr int order = flaw == NoAcquire ? relaxed : acquire;
  if (THREAD == 0)
    while (!__scoped_atomic_load_n(flag, order, scopeOf(flaw)) && flaw != Lucky)
      __builtin_amdgcn_s_sleep(1);
  if (flaw != NoSecondBarrier)
    barrier();
}

// The producer hands its parts to the other of workgroups 0 and 1.
template <Flaw flaw>
DEVICE void hand(u32 *flag, u32 *parts, u32 *out, u32 producer) {
  if (GROUP == producer) {
    parts[THREAD] = THREAD + 7;
    signal<flaw>(flag);
  } else if (GROUP < 2) {
    wait<flaw>(flag);
    out[THREAD] = parts[THREAD];
  }
}
VARIANT(handRight, hand<None>)
VARIANT(handNoRelease, hand<NoRelease>)
VARIANT(handNoAcquire, hand<NoAcquire>)
VARIANT(handNarrow, hand<Narrow>)
VARIANT(handNoFirstBarrier, hand<NoFirstBarrier>)
VARIANT(handNoSecondBarrier, hand<NoSecondBarrier>)
VARIANT(handLucky, hand<Lucky>)

// Workgroup 0 hands its parts to workgroup 2, but only workgroup 1 hears of it.
template <Flaw flaw>
DEVICE void relay(u32 *flags, u32 *parts, u32 *out, u32) {
  if (GROUP == 0)
    parts[THREAD] = THREAD + 7;
  else if (GROUP == 1)
    wait<flaw>(flags);
  else
    wait<None>(flags + 1);
  if (GROUP == 2)
    out[THREAD] = parts[THREAD];
  signal<None>(flags + GROUP);
}
VARIANT(relayRight, relay<None>)
VARIANT(relayNoAcquire, relay<NoAcquire>)

// A release covers only what came before it.
KERNEL void writeAfterSignal(u32 *flag, u32 *parts, u32 *out, u32) {
  if (GROUP == 0) {
    signal<None>(flag);
    parts[THREAD] = 1;
  } else {
    wait<None>(flag);
    out[THREAD] = parts[THREAD];
  }
}

// Reads need ordering too, before another workgroup overwrites them.
template <Flaw flaw>
DEVICE void reuse(u32 *flag, u32 *parts, u32 *out, u32) {
  if (GROUP == 0) {
    out[THREAD] = parts[THREAD];
    signal<flaw>(flag);
  } else {
    wait<flaw>(flag);
    parts[THREAD] = 1;
  }
}
VARIANT(reuseRight, reuse<None>)
VARIANT(reuseNoAcquire, reuse<NoAcquire>)

// No acquire refreshes the scalar cache.
KERNEL void handToScalarLoad(u32 *flag, u32 *parts, u32 *out, u32) {
  if (GROUP == 0) {
    parts[THREAD] = 1;
    signal<None>(flag);
  } else {
    wait<None>(flag);
    asm volatile("" : "+s"(parts) : : "memory");
    out[THREAD] = *(const __attribute__((address_space(4))) u32 *)parts;
  }
}

// Every workgroup waits for all, with the barrier inside the loop, and then reads a neighbour's.
KERNEL void meetAll(u32 *counter, u32 *parts, u32 *out, u32 groups) {
  SHARED u32 arrived;
  parts[GROUP * width() + THREAD] = GROUP;
  barrier();
  if (THREAD == 0)
    __scoped_atomic_fetch_add(counter, 1, release, agent);
  do {
    barrier();
    if (THREAD == 0)
      arrived = __scoped_atomic_load_n(counter, acquire, agent);
    barrier();
  } while (arrived < groups);
  out[GROUP * width() + THREAD] = parts[(GROUP + 1) % groups * width() + THREAD];
}

// The first wave waits for what the other workgroup's last wave signals, holding a word of LDS.
KERNEL void crossWaves(u32 *flags, u32 *, u32 *out, u32 lastWavesWord) {
  SHARED volatile u32 held[2];
  if (THREAD == 0) {
    held[0] = 5;
    while (!__scoped_atomic_exchange_n(flags + GROUP, 0, acquire, agent))
      __builtin_amdgcn_s_sleep(1);
    out[GROUP] = held[0];
  }
  if (THREAD == 127) {
    held[lastWavesWord] = 6;
    __scoped_atomic_exchange_n(flags + (GROUP ^ 1), 1, release, agent);
  }
}

KERNEL void addUnderLock(u32 *lock, u32 *, u32 *out, u32) {
  for (u32 open = 0;
       !__scoped_atomic_compare_exchange_n(lock, &open, 1, 0, acquire, relaxed, agent);)
    open = 0;
  *out += GROUP;
  __scoped_atomic_store_n(lock, 0, release, agent);
}

KERNEL void onlyAtomics(u32 *flag, u32 *, u32 *out, u32 plainReader) {
  __scoped_atomic_store_n(flag, GROUP + 1, relaxed, agent);
  __scoped_atomic_fetch_add(out, __scoped_atomic_load_n(flag, relaxed, agent) != 0, relaxed, agent);
  if (GROUP == plainReader)
    out[THREAD + 1] = out[THREAD];
}

KERNEL void waitAndCountRounds(u32 *flag, u32 *, u32 *out, u32) {
  while (!__scoped_atomic_load_n(flag, acquire, agent))
    __scoped_atomic_fetch_add(out, 1, relaxed, agent);
}
