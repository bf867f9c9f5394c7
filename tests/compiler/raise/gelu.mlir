// RUN: %{opt} %s --graph-raise-gelu | FileCheck %s
// With other constants, neither is a GELU.
// RUN: sed 's/0.70710678/0.7/; s/0.044715/0.045/' %s | %{opt} --graph-raise-gelu \
// RUN:   | FileCheck %s --check-prefix=OTHER

!t = !graph.tensor<["n"], f32>
// CHECK-LABEL: func @graph
// CHECK-NEXT: %[[EXACT:.*]] = graph.map gelu %arg0
// CHECK-NEXT: %[[TANH:.*]] = graph.map gelu_tanh %[[EXACT]]
// CHECK-NEXT: return %[[TANH]]
// OTHER: graph.map erf
// OTHER: graph.map tanh
func.func @graph(%x: !t) -> !t {
  %half = graph.fill(0.5) : !t
  %one = graph.fill(1.0) : !t
  %root = graph.fill(0.70710678) : !t
  %scaled = graph.map mul %root, %x : (!t, !t) -> !t
  %erf = graph.map erf %scaled : (!t) -> !t
  %half_erf = graph.map mul %erf, %half : (!t, !t) -> !t
  %share = graph.map add %half, %half_erf : (!t, !t) -> !t
  %y = graph.map mul %share, %x : (!t, !t) -> !t

  // y (1 + tanh(0.79788 y (1 + 0.044715 y y))) / 2
  %cubic = graph.fill(0.044715) : !t
  %slope = graph.fill(0.7978845608) : !t
  %0 = graph.map mul %y, %cubic : (!t, !t) -> !t
  %1 = graph.map mul %0, %y : (!t, !t) -> !t
  %2 = graph.map add %1, %one : (!t, !t) -> !t
  %3 = graph.map mul %y, %slope : (!t, !t) -> !t
  %4 = graph.map mul %3, %2 : (!t, !t) -> !t
  %5 = graph.map tanh %4 : (!t) -> !t
  %6 = graph.map add %one, %5 : (!t, !t) -> !t
  %7 = graph.map mul %y, %half : (!t, !t) -> !t
  %out = graph.map mul %7, %6 : (!t, !t) -> !t
  return %out : !t
}
