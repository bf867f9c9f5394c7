// RUN: %{tensors} %t.safetensors q:1x8:1 k:1x8:1 v:1x8:1
// RUN: %{opt} %s --weights %t.safetensors --llm-lift-small-heads \
// RUN:   | FileCheck %s --check-prefix=ORDINARY --implicit-check-not=llm.elementwise
// RUN: %{tensors} %t.safetensors q:1x8:1 k:1x8:1 v:1x8:0.0009765625
// RUN: %{opt} %s --weights %t.safetensors --llm-lift-small-heads | FileCheck %s --check-prefix=VALUES
// RUN: %{tensors} %t.safetensors q:1x8:1 k:1x8:0.0009765625 v:1x8:1
// RUN: %{opt} %s --weights %t.safetensors --llm-lift-small-heads | FileCheck %s --check-prefix=KEYS

// ORDINARY: llm.attention

// Values of 2^-10 are lifted to 1, and the result is brought back.
// VALUES: arith.constant 1.024000e+03
// VALUES: llm.append
// VALUES: llm.attention
// VALUES: arith.constant 9.765625E-4

// Keys of 2^-10 meet queries of 1 halfway.
// KEYS: arith.constant 3.200000e+01
// KEYS: llm.append
// KEYS: arith.constant 3.125000e-02
// KEYS: llm.attention

!heads = tensor<?x1x8xf32>
!gain = !llm.weight<f32, 1x8>
!cache = !llm.kv_cache<k = f16, v = f16, heads = 1, dim = 8>
func.func @layer(%x: !heads, %batch: !llm.batch) -> !heads {
  %qGain = llm.weight "q" : !gain
  %kGain = llm.weight "k" : !gain
  %vGain = llm.weight "v" : !gain
  %q = llm.rms_norm %x, %qGain epsilon(0.5) : !heads, !gain
  %k = llm.rms_norm %x, %kGain epsilon(0.5) : !heads, !gain
  %v = llm.rms_norm %x, %vGain epsilon(0.5) : !heads, !gain
  %old = llm.cache : !cache
  %new = llm.append %old, %k, %v, %batch : !cache, !heads
  %out = llm.attention %q, %new, %batch after_cache
      mask(#llm.mask<causal>) score(#llm.score<scale(1)>) : !heads, !cache
  return %out : !heads
}
