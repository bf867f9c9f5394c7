// Small kernels for the tests of the HIP boundary. Several are wrong on purpose.
// NOLINTBEGIN(readability-identifier-naming): the tests look kernels up by these names.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 64))) void
#define SHARED __attribute__((shared))

KERNEL store(int *out, int value) { *out = value; }

KERNEL add(int *out, const int *in, int amount) {
  unsigned index = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  out[index] = in[index] + amount;
}

KERNEL read_lds(int *out, int index) {
  SHARED volatile int words[256];
  words[0] = 0;
  *out = words[index];
}

KERNEL read_scratch(int *out, int index) {
  volatile int words[8];
  words[0] = 0;
  *out = words[index];
}

KERNEL read_unset_vgpr(int *out) { asm volatile("v_mov_b32 %0, v6" : "=v"(*out) : : "v6"); }

// The first SGPR after the kernarg pointer.
KERNEL read_s2(int *out) { asm volatile("v_mov_b32 %0, s2" : "=v"(*out) : : "s2"); }

// No hidden argument lies at offset 24 of their block.
KERNEL read_unlisted_hidden_argument(int *out) {
  *out = ((const int *)__builtin_amdgcn_implicitarg_ptr())[6];
}

// Without a clobber the descriptor does not count the register.
KERNEL use_undeclared_vgpr(int *) { asm volatile("v_mov_b32 v100, 0"); }

#ifdef FOREIGN_INSTRUCTION
// gfx1100's v_wmma_f32_16x16x16_f16 v[8:15], v[0:7], v[0:7], v[8:15].
KERNEL foreign(int *) {
  asm volatile("v_mov_b32 v0, 0\n.long 0xcc404008, 0x1c220100" : : : "v0", "v15");
}
#endif

#ifdef HOSTCALL
// Reading the hostcall buffer's slot makes the compiler list that hidden argument.
KERNEL hostcall(long *out) { *out = ((const long *)__builtin_amdgcn_implicitarg_ptr())[10]; }
#endif
// NOLINTEND(readability-identifier-naming)
