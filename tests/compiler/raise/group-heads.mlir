// RUN: %{opt} %s --graph-group-heads | FileCheck %s
// Heads that are repeated as 0, 1, 0, 1 are not those that attention reads.
// RUN: sed 's/"b", 2, 1,/"b", 1, 2,/' %s | %{opt} --graph-group-heads \
// RUN:   | FileCheck %s --check-prefix=TILED

!heads = !graph.tensor<["b", 4, "n", 8], f32>
!groups = !graph.tensor<["b", 2, "n", 8], f32>
!apart = !graph.tensor<["b", 2, 1, "n", 8], f32>
!twice = !graph.tensor<["b", 2, 2, "n", 8], f32>
// CHECK: graph.attention %arg0, %arg1, %arg1
// TILED: graph.attention %arg0, %2, %2
func.func @graph(%q: !heads, %k: !groups) -> !heads {
  %0 = graph.reshape %k : (!groups) -> !apart
  %1 = graph.broadcast %0 : (!apart) -> !twice
  %2 = graph.reshape %1 : (!twice) -> !heads
  %out = graph.attention %q, %2, %2 mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      : (!heads, !heads, !heads) -> !heads
  return %out : !heads
}
