// RUN: %{opt} %s --llm-fuse | FileCheck %s --implicit-check-not=llm.fusion

!rows = tensor<?x64xf32>
!wide = tensor<?x256xf32>
!matrix = !llm.weight<q8_0, 64x64>

// CHECK-LABEL: @residual_update_is_a_result_of_the_next_linear
// CHECK: llm.fusion linear
// CHECK-NEXT: llm.rms_norm
// CHECK-NEXT: %[[SUM:.*]] = llm.elementwise
// CHECK: llm.rms_norm %[[SUM]]
// CHECK-NEXT: %[[PRODUCT:.*]] = llm.linear
// CHECK-NEXT: llm.yield %[[SUM]], %[[PRODUCT]] :
func.func @residual_update_is_a_result_of_the_next_linear(%x: !rows, %y: !rows, %weight: !matrix)
    -> (!rows, !rows) {
  %update = llm.rms_norm %y epsilon(0.5) : !rows
  %sum = llm.elementwise %x, %update : (!rows, !rows) -> !rows {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    llm.yield %0 : f32
  }
  %normed = llm.rms_norm %sum epsilon(0.5) : !rows
  %product = llm.linear %normed, %weight : !rows, !matrix -> !rows
  return %sum, %product : !rows, !rows
}

// CHECK-LABEL: @value_that_the_epilogue_reads_stays_in_memory
// CHECK: %[[SHARED:.*]] = llm.fusion rows
// CHECK: llm.fusion linear
// CHECK-NEXT: llm.linear %[[SHARED]],
// CHECK-NEXT: llm.elementwise %[[SHARED]],
func.func @value_that_the_epilogue_reads_stays_in_memory(%x: !rows, %weight: !matrix) -> !rows {
  %shared = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    %0 = math.erf %a : f32
    llm.yield %0 : f32
  }
  %product = llm.linear %shared, %weight : !rows, !matrix -> !rows
  %sum = llm.elementwise %shared, %product : (!rows, !rows) -> !rows {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    llm.yield %0 : f32
  }
  return %sum : !rows
}

// CHECK-LABEL: @nothing_fuses_across_a_checkpoint
// CHECK: llm.fusion rows
// CHECK: llm.checkpoint
// CHECK: llm.fusion linear
func.func @nothing_fuses_across_a_checkpoint(%x: !rows, %weight: !matrix) -> !rows {
  %shared = llm.elementwise %x : (!rows) -> !rows {
  ^bb0(%a: f32):
    %0 = math.log1p %a : f32
    llm.yield %0 : f32
  }
  llm.checkpoint %shared "shared" : !rows
  %product = llm.linear %shared, %weight : !rows, !matrix -> !rows
  return %product : !rows
}

// CHECK-LABEL: @slices_read_memory_in_a_prologue_or_an_epilogue
// CHECK: %[[WHOLE:.*]] = llm.fusion rows
// CHECK: llm.fusion linear
// CHECK-NEXT: llm.slice %[[WHOLE]] offset(0)
// CHECK-NEXT: llm.slice %[[WHOLE]] offset(64)
// CHECK-NEXT: llm.linear
// CHECK-NEXT: llm.elementwise
func.func @slices_read_memory_in_a_prologue_or_an_epilogue(%x: !wide, %weight: !matrix) -> !rows {
  %whole = llm.rms_norm %x epsilon(0.5) : !wide
  %input = llm.slice %whole offset(0) stride(0) : !wide -> !rows
  %factor = llm.slice %whole offset(64) stride(0) : !wide -> !rows
  %product = llm.linear %input, %weight : !rows, !matrix -> !rows
  %scaled = llm.elementwise %product, %factor : (!rows, !rows) -> !rows {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.mulf %a, %b : f32
    llm.yield %0 : f32
  }
  return %scaled : !rows
}
