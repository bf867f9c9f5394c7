// RUN: %{opt} %s --graph-raise-rope | FileCheck %s
// With one sign wrong it is no rotation.
// RUN: sed 's/map sub/map add/' %s | %{opt} --graph-raise-rope | FileCheck %s --check-prefix=WRONG

!heads = !graph.tensor<[1, 2, "n", 8], f32>
!half = !graph.tensor<[1, 2, "n", 4], f32>
!table = !graph.tensor<[1, 1, "n", 4], f32>
// CHECK: %[[TURNED:.*]] = graph.rope %arg0, %{{.*}}, %{{[0-9]+}} :
// CHECK-NEXT: graph.attention %[[TURNED]], %[[TURNED]], %arg0
// WRONG-NOT: graph.rope
// WRONG: graph.attention
func.func @graph(%x: !heads, %cosines: !table, %sines: !table) -> !heads {
  %cos = graph.broadcast %cosines : (!table) -> !half
  %sin = graph.broadcast %sines : (!table) -> !half
  %a = graph.slice %x {axis = 3, start = #size.dim<0>, step = #size.dim<1>} : (!heads) -> !half
  %b = graph.slice %x {axis = 3, start = #size.dim<4>, step = #size.dim<1>} : (!heads) -> !half
  %a_cos = graph.map mul %a, %cos : (!half, !half) -> !half
  %a_sin = graph.map mul %sin, %a : (!half, !half) -> !half
  %b_cos = graph.map mul %b, %cos : (!half, !half) -> !half
  %b_sin = graph.map mul %b, %sin : (!half, !half) -> !half
  %first = graph.map sub %a_cos, %b_sin : (!half, !half) -> !half
  %second = graph.map add %b_cos, %a_sin : (!half, !half) -> !half
  %turned = graph.concat %first, %second {axis = 3} : (!half, !half) -> !heads
  %out = graph.attention %turned, %turned, %x mask(#llm.mask<full>) score(#llm.score<scale(1)>)
      : (!heads, !heads, !heads) -> !heads
  return %out : !heads
}
