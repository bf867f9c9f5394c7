// RUN: %{opt} %s --cse --llm-fuse | FileCheck %s --implicit-check-not=llm.fusion

!rows = tensor<?x4xf32>
!matrix = !llm.weight<q4_g16, 4x4>

// CHECK-LABEL: @equal_gathers_are_one_prologue
// CHECK: llm.fusion linear
// CHECK-NEXT: llm.gather_columns
// CHECK-NEXT: llm.linear
// CHECK-NEXT: llm.linear
func.func @equal_gathers_are_one_prologue(%x: !rows, %q: !matrix, %k: !matrix) -> (!rows, !rows) {
  %0 = llm.gather_columns %x [2, 0, 3, 1] : !rows -> !rows
  %1 = llm.linear %0, %q : !rows, !matrix -> !rows
  %2 = llm.gather_columns %x [2, 0, 3, 1] : !rows -> !rows
  %3 = llm.linear %2, %k : !rows, !matrix -> !rows
  return %1, %3 : !rows, !rows
}

// CHECK-LABEL: @a_gather_reads_memory
// CHECK: %[[NORMED:.*]] = llm.fusion rows
// CHECK-NEXT: llm.rms_norm
// CHECK: llm.fusion linear
// CHECK-NEXT: llm.gather_columns %[[NORMED]]
func.func @a_gather_reads_memory(%x: !rows, %weight: !matrix) -> !rows {
  %0 = llm.rms_norm %x epsilon(0.5) : !rows
  %1 = llm.gather_columns %0 [2, 0, 3, 1] : !rows -> !rows
  %2 = llm.linear %1, %weight : !rows, !matrix -> !rows
  return %2 : !rows
}
