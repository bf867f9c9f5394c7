// RUN: %{opt} %s --llm-fold-gathers --cse | FileCheck %s

!rows = tensor<?x4xf32>
!matrix = !llm.weight<f16, 4x4>
!vector = !llm.weight<f32, 4>

// CHECK-LABEL: @a_gather_ends_in_the_rows_before_it
// CHECK: llm.weight "up.sorted.{{.*}}" from "up" [#llm.gathered<[2, 0, 3, 1, 1]>] : !llm.weight<f16, 5x4>
// CHECK: llm.weight {{.*}} from "bias" [#llm.gathered<[2, 0, 3, 1, 1]>] : !llm.weight<f32, 5>
// CHECK-NOT: llm.gather_columns
func.func @a_gather_ends_in_the_rows_before_it(%x: !rows) -> tensor<?x5xf32> {
  %up = llm.weight "up" : !matrix
  %bias = llm.weight "bias" : !vector
  %0 = llm.linear %x, %up : !rows, !matrix -> !rows
  %1 = llm.elementwise %0, %bias : (!rows, !vector) -> !rows {
  ^bb0(%left: f32, %right: f32):
    %sum = arith.addf %left, %right : f32
    llm.yield %sum : f32
  }
  %2 = llm.gather_columns %1 [2, 0, 3, 1, 1] : !rows -> tensor<?x5xf32>
  return %2 : tensor<?x5xf32>
}

// CHECK-LABEL: @a_permutation_moves_before_a_norm
// CHECK: %[[SORTED:.*]] = llm.gather_columns %arg0 [2, 0, 3, 1]
// CHECK: %[[GAIN:.*]] = llm.weight {{.*}} from "gain" [#llm.gathered<[2, 0, 3, 1]>]
// CHECK: llm.rms_norm %[[SORTED]], %[[GAIN]]
func.func @a_permutation_moves_before_a_norm(%x: !rows) -> !rows {
  %gain = llm.weight "gain" : !vector
  %0 = llm.rms_norm %x, %gain epsilon(0.5) : !rows, !vector
  %1 = llm.gather_columns %0 [2, 0, 3, 1] : !rows -> !rows
  return %1 : !rows
}

// CHECK-LABEL: @a_repeated_column_would_change_the_norm
// CHECK: %[[NORMED:.*]] = llm.rms_norm %arg0
// CHECK: llm.gather_columns %[[NORMED]]
func.func @a_repeated_column_would_change_the_norm(%x: !rows) -> !rows {
  %0 = llm.rms_norm %x epsilon(0.5) : !rows
  %1 = llm.gather_columns %0 [2, 0, 1, 1] : !rows -> !rows
  return %1 : !rows
}

// CHECK-LABEL: @another_reader_keeps_the_order
// CHECK-NOT: #llm.gathered
// CHECK: llm.gather_columns
func.func @another_reader_keeps_the_order(%x: !rows) -> (!rows, !rows) {
  %up = llm.weight "up" : !matrix
  %0 = llm.linear %x, %up : !rows, !matrix -> !rows
  %1 = llm.gather_columns %0 [2, 0, 3, 1] : !rows -> !rows
  return %0, %1 : !rows, !rows
}
