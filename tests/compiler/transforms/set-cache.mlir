// RUN: %{opt} %s --llm-set-cache="keys=q8_0 context-length=16" | FileCheck %s
// RUN: sed "s/x32x/x40x/; s/dim = 32/dim = 40/" %s | not %{opt} --llm-set-cache=values=q4_0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BLOCKS
// RUN: not %{opt} %s --llm-set-cache=keys=q3 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// What no option names stays as the module has it.
// CHECK: llm.context_length = 16
// CHECK: llm.cache : {{.*}}<k = q8_0, v = bf16,
// CHECK: llm.append {{.*}}<k = q8_0, v = bf16,

// BLOCKS: the head size is 40; use f16, bf16 or fp8
// UNKNOWN: 'q3' is not a cache format

!heads = tensor<?x1x32xf32>
!cache = !llm.kv_cache<k = f16, v = bf16, heads = 1, dim = 32>
module attributes {llm.context_length = 64} {
  func.func @layer(%x: !heads, %batch: !llm.batch) -> !heads {
    %old = llm.cache : !cache
    %new = llm.append %old, %x, %x, %batch : !cache, !heads
    %out = llm.attention %x, %new, %batch after_cache
        mask(#llm.mask<causal>) score(#llm.score<scale(1)>) : !heads, !cache
    return %out : !heads
  }
}
