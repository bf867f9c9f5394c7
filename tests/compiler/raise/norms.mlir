// RUN: %{opt} %s --split-input-file --graph-raise-norms | FileCheck %s

!rows = !graph.tensor<["n", 8], f32>
!sums = !graph.tensor<["n", 1], f32>
// An RMS norm from a sum, a division by the length, and a power of -1/2.
// CHECK-LABEL: func @graph
// CHECK-NEXT: %[[NORM:.*]] = graph.norm rms %arg0 {epsilon = 2.500000e-01
// CHECK-NEXT: return %[[NORM]]
func.func @graph(%x: !rows) -> !rows {
  %length = graph.fill(8.0) : !sums
  %epsilon = graph.fill(0.25) : !sums
  %half = graph.fill(-0.5) : !sums
  %square = graph.map mul %x, %x : (!rows, !rows) -> !rows
  %sum = graph.reduce sum [1] %square : (!rows) -> !sums
  %mean = graph.map div %sum, %length : (!sums, !sums) -> !sums
  %padded = graph.map add %epsilon, %mean : (!sums, !sums) -> !sums
  %factor = graph.map pow %padded, %half : (!sums, !sums) -> !sums
  %wide = graph.broadcast %factor : (!sums) -> !rows
  %out = graph.map mul %wide, %x : (!rows, !rows) -> !rows
  return %out : !rows
}

// -----
!rows = !graph.tensor<["n", 8], f32>
!sums = !graph.tensor<["n", 1], f32>
// A layer norm whose variance is the mean square less the squared mean.
// CHECK-LABEL: func @graph
// CHECK-NEXT: graph.norm layer %arg0 {epsilon = 0.0
// CHECK-NEXT: return
func.func @graph(%x: !rows) -> !rows {
  %mean = graph.reduce mean [1] %x : (!rows) -> !sums
  %square = graph.map mul %x, %x : (!rows, !rows) -> !rows
  %power = graph.reduce mean [1] %square : (!rows) -> !sums
  %squared_mean = graph.map mul %mean, %mean : (!sums, !sums) -> !sums
  %variance = graph.map sub %power, %squared_mean : (!sums, !sums) -> !sums
  %deviation = graph.map sqrt %variance : (!sums) -> !sums
  %wide_mean = graph.broadcast %mean : (!sums) -> !rows
  %wide = graph.broadcast %deviation : (!sums) -> !rows
  %centred = graph.map sub %x, %wide_mean : (!rows, !rows) -> !rows
  %out = graph.map div %centred, %wide : (!rows, !rows) -> !rows
  return %out : !rows
}

// -----
!rows = !graph.tensor<["n", 8], f32>
!sums = !graph.tensor<["n", 1], f32>
// An epsilon outside the root is another function.
// CHECK-LABEL: func @graph
// CHECK-NOT: graph.norm
// CHECK: return
func.func @graph(%x: !rows) -> !rows {
  %epsilon = graph.fill(0.25) : !sums
  %square = graph.map mul %x, %x : (!rows, !rows) -> !rows
  %mean = graph.reduce mean [1] %square : (!rows) -> !sums
  %root = graph.map sqrt %mean : (!sums) -> !sums
  %padded = graph.map add %root, %epsilon : (!sums, !sums) -> !sums
  %wide = graph.broadcast %padded : (!sums) -> !rows
  %out = graph.map div %x, %wide : (!rows, !rows) -> !rows
  return %out : !rows
}

// -----
!rows = !graph.tensor<[8, 8], f32>
!sums = !graph.tensor<[8, 1], f32>
// Dividing each column by a row's root is no norm.
// CHECK-LABEL: func @graph
// CHECK-NOT: graph.norm
// CHECK: return
func.func @graph(%x: !rows) -> !rows {
  %square = graph.map mul %x, %x : (!rows, !rows) -> !rows
  %mean = graph.reduce mean [1] %square : (!rows) -> !sums
  %root = graph.map sqrt %mean : (!sums) -> !sums
  %wide = graph.broadcast %root : (!sums) -> !rows
  %turned = graph.transpose [1, 0] %wide : (!rows) -> !rows
  %out = graph.map div %x, %turned : (!rows, !rows) -> !rows
  return %out : !rows
}

// -----
!rows = !graph.tensor<[2, "n"], f32>
!sums = !graph.tensor<[2, 1], f32>
// CHECK-LABEL: func @graph
// CHECK-NEXT: graph.softmax %arg0
// CHECK-NEXT: return
func.func @graph(%x: !rows) -> !rows {
  %powers = graph.map exp %x : (!rows) -> !rows
  %sum = graph.reduce sum [1] %powers : (!rows) -> !sums
  %wide = graph.broadcast %sum : (!sums) -> !rows
  %out = graph.map div %powers, %wide : (!rows, !rows) -> !rows
  return %out : !rows
}
