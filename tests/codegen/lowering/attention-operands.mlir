// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select | FileCheck %s

// With a `tensor` term no range is exact, so every key in it meets the predicate.
// CHECK-LABEL: ranges {
// CHECK: kernel.yield %{{.*}}, %{{.*}}, %false :
// CHECK-LABEL: } visible {
// CHECK: kernel.element {{.*}} {width = 64 : i64} : (!kernel.buffer<i1>,

// Scale, cap, ALiBi and bias, in that order. A hidden bias is selected on, never only added.
// CHECK-LABEL: } score {
// CHECK: %[[SCALE_OVER_CAP:.*]] = arith.constant 1.250000e-01
// CHECK: %[[SCALED:.*]] = arith.mulf %{{.*}}, %[[SCALE_OVER_CAP]]
// CHECK: %[[TANH:.*]] = math.tanh %[[SCALED]]
// CHECK: %[[CAPPED:.*]] = arith.mulf %[[TANH]],
// CHECK: %[[SLOPED:.*]] = arith.addf %[[CAPPED]],
// CHECK: %[[BIAS:.*]] = kernel.element {{.*}} (!kernel.buffer<f8E4M3FNUZ>,
// CHECK: %[[BOUND:.*]] = arith.constant -1.200000e+02
// CHECK: %[[HIDES:.*]] = arith.cmpf ole, %[[BIAS]], %[[BOUND]]
// CHECK: %[[BIASED:.*]] = arith.addf %[[SLOPED]], %[[BIAS]]
// CHECK: %[[HIDDEN:.*]] = arith.constant -1.70141173E+38
// CHECK: arith.select %[[HIDES]], %[[HIDDEN]], %[[BIASED]]
// CHECK-LABEL: } sink {
// CHECK: %[[SINK:.*]] = kernel.element
// CHECK: kernel.yield %[[SINK]]

// The slopes of two heads are 2^-4 and 2^-8.
// CHECK: kernel.table "alibi_slopes"(array<f32: 6.250000e-02, 3.906250e-03>)

!table = !llm.weight<f16, 8x64>
!rows = tensor<?x64xf32>
!logits = tensor<?x64xf32, #llm.outputs>
!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %table = llm.weight "table" : !table
    %sinks = llm.weight "sinks" : !llm.weight<f32, 2>
    %x = llm.embedding %table, %batch : !table -> !rows
    %visible = llm.elementwise %x : (!rows) -> tensor<?x64xi1> {
    ^bb0(%a: f32):
      %number = arith.cmpf ord, %a, %a : f32
      llm.yield %number : i1
    }
    %bias = llm.elementwise %x : (!rows) -> tensor<?x64xf8E4M3FNUZ> {
    ^bb0(%a: f32):
      %narrow = arith.truncf %a : f32 to f8E4M3FNUZ
      llm.yield %narrow : f8E4M3FNUZ
    }
    %heads = llm.reshape %x : !rows -> !heads
    %old = llm.cache : !kv
    %kv = llm.append %old, %heads, %heads, %batch : !kv, !heads
    %context = llm.attention %heads, %kv, %batch after_cache mask(#llm.mask<and(causal, tensor)>)
        score(#llm.score<scale(0.5), softcap(4), alibi(8)>) visible(%visible : tensor<?x64xi1>)
        bias(%bias : tensor<?x64xf8E4M3FNUZ>) sinks(%sinks : !llm.weight<f32, 2>) : !heads, !kv
    %merged = llm.reshape %context : !heads -> !rows
    %logits = llm.output_rows %merged, %batch : !rows -> !logits
    return %logits : !logits
  }
}
