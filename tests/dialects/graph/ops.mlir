// RUN: %{opt} %s | %{opt} | FileCheck %s

!ids = !graph.tensor<["n"], i64>
!truths = !graph.tensor<["n"], i1>
!table = !graph.tensor<[100, 64], f32>
!rows = !graph.tensor<["n", 64], f32>
!split = !graph.tensor<[1, "n", 2, 32], f32>
!heads = !graph.tensor<[1, 2, "n", 32], f32>
!angles = !graph.tensor<[1, "n", 16], f32>
!past = !graph.tensor<[1, 2, "p", 32], f32>
!grown = !graph.tensor<[1, 2, "n" + "p", 32], f32>
!offset = !graph.tensor<[1], i64>
!truth = !graph.tensor<[], i1>
!mean = !graph.tensor<["n", 1], f32>
!square = !graph.tensor<[64, 64], f32>
!half = !graph.tensor<["n", 32], f32>
!matrix = !llm.weight<q8_0, 64x64>
!coded = !llm.weight<q8_0, 100x64>

func.func @graph(%ids: !ids, %past: !past, %cos: !angles, %sin: !angles, %taken: !truth)
    -> (!heads, !rows) {
  // CHECK: graph.require #size.dim<{{.*}}> "{} tokens are too many" [#size.dim<"n">]
  graph.require #size.dim<512 + -1 * "n"> "{} tokens are too many" [#size.dim<"n">]
  %places = graph.iota 0 : !ids
  %early = graph.map less_equal %ids, %places : (!ids, !ids) -> !truths
  %checked = graph.check "an id is ahead of its place" [] %ids, %early : (!ids, !truths) -> !ids
  %coded = llm.weight "table" : !coded
  %table = graph.decode %coded : (!coded) -> !table
  %x = graph.gather %table, %checked {axis = 0} : (!table, !ids) -> !rows
  // CHECK: graph.norm layer {{.*}} {epsilon = 2.500000e-01 : f32}
  %normed = graph.norm layer %x {epsilon = 0.25 : f32} : (!rows) -> !rows
  %matrix = llm.weight "matrix" : !matrix
  %projected = graph.linear %normed, %matrix : (!rows, !matrix) -> !rows

  %split = graph.reshape %projected : (!rows) -> !split
  %heads = graph.transpose [0, 2, 1, 3] %split : (!split) -> !heads
  %turned = graph.rope %heads, %cos, %sin {adjacent} : (!heads, !angles, !angles) -> !heads
  %offset = graph.integers [#size.dim<"p">] : !offset
  %grown = graph.append %past, %turned, %offset : (!past, !heads, !offset) -> !grown
  // CHECK: graph.attention {{.*}} mask(#llm.mask<causal>) score(#llm.score<scale(0.125)>) offset(
  %context = graph.attention %turned, %grown, %grown mask(#llm.mask<causal>)
      score(#llm.score<scale(0.125)>) offset(%offset) : (!heads, !grown, !grown, !offset) -> !heads

  %square = graph.weight "square" : !square
  %product = graph.matmul %x, %square : (!rows, !square) -> !rows
  %shares = graph.softmax %product : (!rows) -> !rows
  %sums = graph.scan %shares : (!rows) -> !rows
  // CHECK: graph.reduce mean [1]
  %mean = graph.reduce mean [1] %sums : (!rows) -> !mean
  %means = graph.broadcast %mean : (!mean) -> !rows
  %odd = graph.slice %shares {axis = 1, start = #size.dim<1>, step = #size.dim<2>}
      : (!rows) -> !half
  %ones = graph.fill(1.0) : !half
  %joined = graph.concat %odd, %ones {axis = 1} : (!half, !half) -> !rows
  %chosen = graph.choose %taken, %means, %joined : (!truth, !rows, !rows) -> !rows
  return %context, %chosen : !heads, !rows
}
