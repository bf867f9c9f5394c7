// Kernels that show how a launch is set up, and what it costs.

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
