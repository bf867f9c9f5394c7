// RUN: %{opt} %s --split-input-file --llm-choose-activations | FileCheck %s
// RUN: %{opt} %s --split-input-file --llm-choose-activations=requested=int8 2>%t \
// RUN:   | FileCheck %s --check-prefix=INT8
// RUN: FileCheck %s --check-prefix=WARNING < %t
// RUN: not %{opt} %s --split-input-file --llm-choose-activations=requested=f32 2>&1 \
// RUN:   | FileCheck %s --check-prefix=F32

// WARNING: --activations int8 needs quantized weights, so f16 is used
// F32: a decoder cannot multiply f32

!rows = tensor<?x32xf32>
// CHECK: llm.activations = i8
// INT8: llm.activations = i8
func.func @quantized(%x: !rows, %weight: !llm.weight<q8_0, 32x32>) -> !rows {
  %0 = llm.linear %x, %weight : !rows, !llm.weight<q8_0, 32x32> -> !rows
  return %0 : !rows
}

// -----
!rows = tensor<?x32xf32>
// CHECK: llm.activations = f16
// INT8: llm.activations = f16
func.func @floats(%x: !rows, %weight: !llm.weight<bf16, 32x32>) -> !rows {
  %0 = llm.linear %x, %weight : !rows, !llm.weight<bf16, 32x32> -> !rows
  return %0 : !rows
}

// -----
!rows = tensor<?x32xf32>
// CHECK: llm.activations = bf16
// INT8: llm.activations = i8
module attributes {llm.activations = bf16} {
  func.func @stated(%x: !rows, %weight: !llm.weight<q8_0, 32x32>) -> !rows {
    %0 = llm.linear %x, %weight : !rows, !llm.weight<q8_0, 32x32> -> !rows
    return %0 : !rows
  }
}

// -----
!numbers = !graph.tensor<[4], bf16>
// A graph keeps its own type.
// CHECK: llm.activations = bf16
func.func @graph(%x: !numbers) -> !numbers {
  %0 = graph.map add %x, %x : (!numbers, !numbers) -> !numbers
  return %0 : !numbers
}
