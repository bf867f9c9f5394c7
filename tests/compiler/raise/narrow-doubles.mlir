// RUN: %{opt} %s --graph-narrow-doubles | FileCheck %s --implicit-check-not=f64
// RUN: sed 's/map max/map add/' %s | not %{opt} --graph-narrow-doubles 2>&1 \
// RUN:   | FileCheck %s --check-prefix=INEXACT

// The largest of some floats is a float, but a sum is rounded before the next one reads it.
// CHECK: graph.map max
// INEXACT: the node 'second' computes in double

!floats = !graph.tensor<[4], f32>
!doubles = !graph.tensor<[4], f64>
func.func @graph(%x: !floats, %y: !floats) -> !floats {
  %0 = graph.map cast %x : (!floats) -> !doubles
  %1 = graph.map cast %y : (!floats) -> !doubles
  %2 = graph.map max %0, %1 : (!doubles, !doubles) -> !doubles
  %3 = graph.map max %2, %1 : (!doubles, !doubles) -> !doubles loc("second")
  %4 = graph.map cast %3 : (!doubles) -> !floats
  return %4 : !floats
}
