// DEFINE: %{select} = %{opt} %s --llm-choose-activations=requested=f16 \
// DEFINE:   --kernel-configure=target=gfx1100 --kernel-select
// RUN: %{select} | FileCheck %s
// RUN: %{select} --kernel-to-emitc | FileCheck %s --check-prefix=HIP

// Keys are padded to whole blocks, and values to half blocks.
// CHECK: keySlice = 96, valueSlice = 48,

// The mask is lowered as a decoder's is. An offset may put a query before position 0, where a
// chunk's start must still round down.
// CHECK-LABEL: ranges {
// CHECK: %[[REST:.*]] = arith.remsi %[[Q:.*]], %c6_i32
// CHECK: %[[INTO:.*]] = arith.select %{{.*}}, %{{.*}}, %[[REST]]
// CHECK: arith.subi %[[Q]], %[[INTO]]
// CHECK-LABEL: } score {
// CHECK: math.tanh

// A workgroup takes the three heads of a KV head. Keys are read early, as they are stored, and
// values, which are computed, only when they are needed.
// HIP: "dev::tensorSource<dev::AttentionShape<{{[^>]*}}>, 3, false, dev::f16, float, float, dev::Computed>"

!queries = !graph.tensor<["b", 6, "n", 72], f32>
!keys = !graph.tensor<["b", 2, "m", 72], f32>
!values = !graph.tensor<["b", 2, "m", 40], f32>
!result = !graph.tensor<["b", 6, "n", 40], f32>
!offset = !graph.tensor<["b"], i64>

func.func @graph(%queries: !queries, %keys: !keys, %raw: !values, %offset: !offset) -> !result {
  %values = graph.map neg %raw : (!values) -> !values
  %result = graph.attention %queries, %keys, %values mask(#llm.mask<chunked(6)>)
      score(#llm.score<scale(0.125), softcap(4)>) offset(%offset)
      : (!queries, !keys, !values, !offset) -> !result
  return %result : !result
}
