// RUN: %{opt} %s --split-input-file --graph-recover-masks | FileCheck %s

!queries = !graph.tensor<[1, 1, "n", 8], f32>
!keys = !graph.tensor<[1, 1, "n" + "past", 8], f32>
!places = !graph.tensor<[1, 1, "n", "n" + "past"], i64>
!truths = !graph.tensor<[1, 1, "n", "n" + "past"], i1>
// Queries that follow the past keys, with a window.
// CHECK-LABEL: func @graph
// CHECK-NEXT: %[[PAST:.*]] = graph.fill(#size.dim<"past">)
// CHECK-NEXT: mask(#llm.mask<and(causal, window(4))>) {{.*}} offset(%[[PAST]])
// CHECK-NOT: visible(
// CHECK-NEXT: return
func.func @graph(%q: !queries, %k: !keys) -> !queries {
  %past = graph.fill(#size.dim<"past">) : !places
  %four = graph.fill(#size.dim<4>) : !places
  %row = graph.iota 2 : !places
  %key = graph.iota 3 : !places
  %query = graph.map add %row, %past : (!places, !places) -> !places
  %distance = graph.map sub %query, %key : (!places, !places) -> !places
  %later = graph.map less %query, %key : (!places, !places) -> !truths
  %old = graph.map less_equal %four, %distance : (!places, !places) -> !truths
  %hidden = graph.map or %later, %old : (!truths, !truths) -> !truths
  %shown = graph.map not %hidden : (!truths) -> !truths
  %out = graph.attention %q, %k, %k mask(#llm.mask<tensor>) score(#llm.score<scale(1)>)
      visible(%shown) : (!queries, !keys, !keys, !truths) -> !queries
  return %out : !queries
}

// -----
!heads = !graph.tensor<[1, 1, 3, 8], f32>
!truths = !graph.tensor<[1, 1, 3, 3], i1>
#no = #size.dim<0>
#yes = #size.dim<1>
// Of two constants, only the exact triangle is causal.
// CHECK-LABEL: func @graph
// CHECK: graph.attention {{.*}} mask(#llm.mask<causal>)
// CHECK: graph.attention {{.*}} mask(#llm.mask<tensor>)
func.func @graph(%x: !heads) -> !heads {
  %exact = graph.integers [#yes, #no, #no, #yes, #yes, #no, #yes, #yes, #yes] : !truths
  %nearly = graph.integers [#yes, #no, #no, #yes, #yes, #no, #yes, #no, #yes] : !truths
  %0 = graph.attention %x, %x, %x mask(#llm.mask<tensor>) score(#llm.score<scale(1)>)
      visible(%exact) : (!heads, !heads, !heads, !truths) -> !heads
  %1 = graph.attention %0, %x, %x mask(#llm.mask<tensor>) score(#llm.score<scale(1)>)
      visible(%nearly) : (!heads, !heads, !heads, !truths) -> !heads
  return %1 : !heads
}

// -----
!heads = !graph.tensor<[1, 1, "n", 8], f32>
!places = !graph.tensor<[1, 1, "n", "n"], i64>
!truths = !graph.tensor<[1, 1, "n", "n"], i1>
!scores = !graph.tensor<[1, 1, "n", "n"], f32>
!padding = !graph.tensor<[1, 1, 1, "n"], i1>
// Padding may hide a whole row, which a finite minimum turns into the mean of the values.
// CHECK-LABEL: func @graph
// CHECK: %[[OUT:.*]] = graph.attention {{.*}} mask(#llm.mask<and(causal, tensor)>)
// CHECK-NOT: bias(
// CHECK: graph.reduce mean [2] %arg0
// CHECK: graph.map select %{{.*}}, %[[OUT]],
func.func @graph(%x: !heads, %unpadded: !padding) -> !heads {
  %zero = graph.fill(0.0) : !scores
  %lowest = graph.fill(-3.4028234663852886e38) : !scores
  %query = graph.iota 2 : !places
  %key = graph.iota 3 : !places
  %earlier = graph.map less_equal %key, %query : (!places, !places) -> !truths
  %wide = graph.broadcast %unpadded : (!padding) -> !truths
  %shown = graph.map and %earlier, %wide : (!truths, !truths) -> !truths
  %bias = graph.map select %shown, %zero, %lowest : (!truths, !scores, !scores) -> !scores
  %out = graph.attention %x, %x, %x mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      bias(%bias) : (!heads, !heads, !heads, !scores) -> !heads
  return %out : !heads
}
