// RUN: %{opt} %s --split-input-file --graph-raise-attention | FileCheck %s

!heads = !graph.tensor<["b", 2, "n", 8], f32>
!keys = !graph.tensor<["b", 2, 8, "n"], f32>
!scores = !graph.tensor<["b", 2, "n", "n"], f32>
!truths = !graph.tensor<["b", 2, "n", "n"], i1>
// Scales on Q and on the scores, a soft cap, a bias, a selection, and the guard against NaN.
// CHECK-LABEL: func @graph
// CHECK-NEXT: %[[OUT:.*]] = graph.attention %arg0, %arg1, %arg2 mask(#llm.mask<tensor>)
// CHECK-SAME: score(#llm.score<scale(0.5), softcap(4)>) visible(%arg4) bias(%arg3)
// CHECK-NEXT: return %[[OUT]]
func.func @graph(%q: !heads, %k: !heads, %v: !heads, %bias: !scores, %shown: !truths) -> !heads {
  %half = graph.fill(0.5) : !heads
  %cap = graph.fill(4.0) : !scores
  %hidden = graph.fill(0xFFF0000000000000 : f64) : !scores
  %zero = graph.fill(0.0) : !scores
  %scaled = graph.map mul %half, %q : (!heads, !heads) -> !heads
  %columns = graph.transpose [0, 1, 3, 2] %k : (!heads) -> !keys
  %0 = graph.matmul %scaled, %columns : (!heads, !keys) -> !scores
  %1 = graph.map div %0, %cap : (!scores, !scores) -> !scores
  %2 = graph.map tanh %1 : (!scores) -> !scores
  %3 = graph.map mul %2, %cap : (!scores, !scores) -> !scores
  %4 = graph.map add %bias, %3 : (!scores, !scores) -> !scores
  %5 = graph.map select %shown, %4, %hidden : (!truths, !scores, !scores) -> !scores
  %6 = graph.softmax %5 : (!scores) -> !scores
  %is_number = graph.map equal %6, %6 : (!scores, !scores) -> !truths
  %7 = graph.map select %is_number, %6, %zero : (!truths, !scores, !scores) -> !scores
  %out = graph.matmul %7, %v : (!scores, !heads) -> !heads
  return %out : !heads
}

// -----
!t = !graph.tensor<[1, 2, 8, 8], f32>
// A cap after the bias is not what attention computes.
// CHECK-LABEL: func @graph
// CHECK-NOT: graph.attention
// CHECK: return
func.func @graph(%q: !t, %k: !t, %v: !t, %bias: !t) -> !t {
  %0 = graph.matmul %q, %k : (!t, !t) -> !t
  %1 = graph.map add %0, %bias : (!t, !t) -> !t
  %2 = graph.map tanh %1 : (!t) -> !t
  %3 = graph.softmax %2 : (!t) -> !t
  %out = graph.matmul %3, %v : (!t, !t) -> !t
  return %out : !t
}

// -----
!t = !graph.tensor<[1, 2, 8, 8], f32>
!truths = !graph.tensor<[1, 2, 8, 8], i1>
// Nor is zeroing single weights after the softmax.
// CHECK-LABEL: func @graph
// CHECK-NOT: graph.attention
// CHECK: return
func.func @graph(%q: !t, %k: !t, %v: !t, %kept: !truths) -> !t {
  %zero = graph.fill(0.0) : !t
  %0 = graph.matmul %q, %k : (!t, !t) -> !t
  %1 = graph.softmax %0 : (!t) -> !t
  %2 = graph.map select %kept, %1, %zero : (!truths, !t, !t) -> !t
  %out = graph.matmul %2, %v : (!t, !t) -> !t
  return %out : !t
}

// -----
!t = !graph.tensor<[1, 2, 8, 8], f32>
!truths = !graph.tensor<[1, 2, 8, 8], i1>
// A finite fill hides keys only beside scores well above it, and no guard follows this softmax.
// CHECK-LABEL: func @graph
// CHECK: graph.attention {{.*}} {bare, score_range = array<f32: -9.896000e+03, 0x7F800000>}
func.func @graph(%q: !t, %k: !t, %v: !t, %shown: !truths) -> !t {
  %fill = graph.fill(-10000.0) : !t
  %0 = graph.matmul %q, %k : (!t, !t) -> !t
  %1 = graph.map select %shown, %0, %fill : (!truths, !t, !t) -> !t
  %2 = graph.softmax %1 : (!t) -> !t
  %out = graph.matmul %2, %v : (!t, !t) -> !t
  return %out : !t
}
