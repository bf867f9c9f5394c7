// RUN: %{opt} %s --llm-finite-bias --llm-verify-finite-bias | FileCheck %s

!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!kv = !llm.kv_cache<k = f16, v = f16, heads = 2, dim = 32>
#mask = #llm.mask<full>
#score = #llm.score<scale(1)>

// CHECK-LABEL: @through_a_sum_a_reshape_and_a_second_op
// CHECK: %[[HIDDEN:.*]] = arith.constant -1.70141173E+38
// CHECK: arith.addf %{{.*}}, %[[HIDDEN]]
func.func @through_a_sum_a_reshape_and_a_second_op(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                                   %x: !rows) -> !heads {
  %sum = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    %infinity = arith.constant 0xFF800000 : f32
    %0 = arith.addf %a, %infinity : f32
    llm.yield %0 : f32
  }
  %split = llm.reshape %sum : !rows -> !heads
  %bias = llm.elementwise %split : (!heads) -> !heads {
  ^bb0(%a: f32):
    llm.yield %a : f32
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score) bias(%bias : !heads)
      : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @compared_infinity_and_ordinary_bias_stay
// CHECK: %[[INFINITY:.*]] = arith.constant 0xFF800000
// CHECK: %[[PENALTY:.*]] = arith.constant -1.000000e+04
// CHECK: %[[EQUAL:.*]] = arith.cmpf oeq, %{{.*}}, %[[INFINITY]]
// CHECK: arith.select %[[EQUAL]], %[[PENALTY]]
func.func @compared_infinity_and_ordinary_bias_stay(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                                    %x: !rows) -> !heads {
  %bias = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    %infinity = arith.constant 0xFF800000 : f32
    %penalty = arith.constant -1.0e4 : f32
    %equal = arith.cmpf oeq, %a, %infinity : f32
    %0 = arith.select %equal, %penalty, %a : f32
    llm.yield %0 : f32
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score) bias(%bias : !rows)
      : !heads, !kv
  return %0 : !heads
}

// CHECK-LABEL: @infinity_outside_a_bias_stays
// CHECK: %[[INFINITY:.*]] = arith.constant 0xFF800000
// CHECK-NEXT: llm.yield %[[INFINITY]]
func.func @infinity_outside_a_bias_stays(%x: !rows) -> !rows {
  %0 = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    %infinity = arith.constant 0xFF800000 : f32
    llm.yield %infinity : f32
  }
  return %0 : !rows
}

// CHECK-LABEL: @narrowing_stores_the_narrow_hidden_value
// CHECK: %[[NARROW:.*]] = arith.truncf %[[WIDE:.*]] : f32 to f8E4M3FNUZ
// CHECK: %[[BOUND:.*]] = arith.constant -1.200000e+02 : f32
// CHECK: %[[HIDES:.*]] = arith.cmpf ole, %[[WIDE]], %[[BOUND]]
// CHECK: %[[HIDDEN:.*]] = arith.constant -1.200000e+02 : f8E4M3FNUZ
// CHECK: %[[STORED:.*]] = arith.select %[[HIDES]], %[[HIDDEN]], %[[NARROW]]
// CHECK: llm.yield %[[STORED]]
func.func @narrowing_stores_the_narrow_hidden_value(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                                    %x: !rows) -> !heads {
  %bias = llm.elementwise %x : (!rows) -> tensor<?x64xf8E4M3FNUZ> {
  ^bb0(%a: f32):
    %0 = arith.truncf %a : f32 to f8E4M3FNUZ
    llm.yield %0 : f8E4M3FNUZ
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score)
      bias(%bias : tensor<?x64xf8E4M3FNUZ>) : !heads, !kv
  return %0 : !heads
}

// As an f32, f16's hidden value would be an ordinary bias.
// CHECK-LABEL: @widening_keeps_a_key_hidden
// CHECK: %[[BOUND:.*]] = arith.constant -3.275200e+04 : f32
// CHECK: %[[HIDES:.*]] = arith.cmpf ole, %{{.*}}, %[[BOUND]]
// CHECK: %[[HIDDEN:.*]] = arith.constant -1.70141173E+38 : f32
// CHECK: %[[STORED:.*]] = arith.select %[[HIDES]], %[[HIDDEN]]
// CHECK: llm.yield %[[STORED]]
func.func @widening_keeps_a_key_hidden(%q: !heads, %kv: !kv, %batch: !llm.batch,
                                       %x: tensor<?x64xf16>) -> !heads {
  %bias = llm.elementwise %x : (tensor<?x64xf16>) -> !rows {
  ^bb0(%a: f16):
    %0 = arith.extf %a : f16 to f32
    llm.yield %0 : f32
  }
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score) bias(%bias : !rows)
      : !heads, !kv
  return %0 : !heads
}
