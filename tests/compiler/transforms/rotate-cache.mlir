// RUN: %{opt} %s --llm-rotate-cache | FileCheck %s --implicit-check-not=llm.hadamard

#mask = #llm.mask<causal>
#score = #llm.score<scale(1)>
!heads = tensor<?x2x128xf32>

!floats = !llm.kv_cache<k = fp8, v = bf16, heads = 2, dim = 128>
// CHECK-LABEL: @float_formats_are_not_rotated
func.func @float_formats_are_not_rotated(%x: !heads, %old: !floats, %batch: !llm.batch) -> !heads {
  %kv = llm.append %old, %x, %x, %batch : !floats, !heads
  %0 = llm.attention %x, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !floats
  return %0 : !heads
}

!keys = !llm.kv_cache<k = q8_0, v = f16, heads = 2, dim = 128>
// CHECK-LABEL: @every_query_turns_with_the_keys
// CHECK: %[[K:.*]] = llm.hadamard %arg1 size(128)
// CHECK: llm.append %{{.*}}, %[[K]], %arg2,
// CHECK: %[[Q:.*]] = llm.hadamard %arg0 size(128)
// CHECK: %[[FIRST:.*]] = llm.attention %[[Q]],
// CHECK: %[[AGAIN:.*]] = llm.hadamard %[[FIRST]] size(128)
// CHECK: llm.attention %[[AGAIN]],
func.func @every_query_turns_with_the_keys(%q: !heads, %k: !heads, %v: !heads, %old: !keys,
                                           %batch: !llm.batch) -> !heads {
  %kv = llm.append %old, %k, %v, %batch : !keys, !heads
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !keys
  %1 = llm.attention %0, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !keys
  return %1 : !heads
}

!values = !llm.kv_cache<k = f16, v = q4_0, heads = 2, dim = 128>
// CHECK-LABEL: @values_are_rotated_back
// CHECK: %[[V:.*]] = llm.hadamard %arg2 size(64)
// CHECK: llm.append %{{.*}}, %arg1, %[[V]],
// CHECK: %[[CONTEXT:.*]] = llm.attention %arg0,
// CHECK: %[[MERGED:.*]] = llm.reshape %[[CONTEXT]]
// CHECK: %[[BACK:.*]] = llm.hadamard %[[MERGED]] size(64)
// CHECK: %[[SPLIT:.*]] = llm.reshape %[[BACK]]
// CHECK: return %[[SPLIT]]
func.func @values_are_rotated_back(%q: !heads, %k: !heads, %v: !heads, %old: !values,
                                   %batch: !llm.batch) -> !heads {
  %kv = llm.append %old, %k, %v, %batch : !values, !heads
  %0 = llm.attention %q, %kv, %batch after_cache mask(#mask) score(#score) : !heads, !values
  return %0 : !heads
}

!odd = !llm.kv_cache<k = q8_0, v = f16, heads = 2, dim = 96>
// CHECK-LABEL: @size_divides_the_head
// CHECK: llm.hadamard %arg0 size(32)
func.func @size_divides_the_head(%x: tensor<?x2x96xf32>, %old: !odd, %batch: !llm.batch) {
  %kv = llm.append %old, %x, %x, %batch : !odd, tensor<?x2x96xf32>
  return
}
