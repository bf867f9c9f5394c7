// RUN: ingot-opt %s --llm-finite-bias | FileCheck %s

!rows = tensor<?x32xf32>
!heads = tensor<?x1x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 1, dim = 32>

// CHECK-LABEL: func @other_users_of_a_bias_keep_its_values
// CHECK: %[[BIAS:.*]] = llm.elementwise
// CHECK: arith.constant -1.70141173E+38
// CHECK: %[[ORIGINAL:.*]] = llm.elementwise
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[INFINITY:.*]] = arith.constant 0xFF800000
// CHECK-NEXT: arith.addf %{{.*}}, %[[INFINITY]]
// CHECK: %[[CONTEXT:.*]] = llm.attention {{.*}} bias(%[[BIAS]] :
// CHECK: return %[[CONTEXT]], %[[ORIGINAL]]
func.func @other_users_of_a_bias_keep_its_values(%x: !rows, %q: !heads, %kv: !kv, %batch: !llm.batch)
    -> (!heads, !rows) {
  %bias = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%element: f32):
    %infinity = arith.constant 0xFF800000 : f32
    %sum = arith.addf %element, %infinity : f32
    llm.yield %sum : f32
  }
  %context = llm.attention %q, %kv, %batch after_cache mask(#llm.mask<causal>)
      score(#llm.score<scale(1)>) bias(%bias : !rows) : !heads, !kv
  return %context, %bias : !heads, !rows
}
