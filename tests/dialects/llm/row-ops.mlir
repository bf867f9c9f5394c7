// RUN: ingot-opt %s | ingot-opt | FileCheck %s

!rows = tensor<?x64xf32>
!heads = tensor<?x2x16xf32>
!outputs = tensor<?x32xf32, #llm.outputs>
!table = !llm.weight<f16, 100x64>
!vector = !llm.weight<f32, 64>
!gains = !llm.weight<f32, 2x16>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !outputs {
    %table = llm.weight "table" : !table
    %gain = llm.weight "gain" : !vector
    %bias = llm.weight "bias" : !vector
    %gains = llm.weight "gains" : !gains
    // CHECK: llm.position_embedding
    %x = llm.position_embedding %table, %batch : !table -> !rows
    // CHECK: llm.image_rows
    %shown = llm.image_rows %x, %batch : !rows
    llm.checkpoint %shown "shown" : !rows
    // The product's kernel computes this, and stores it for the sum.
    %negated = llm.elementwise %shown : (!rows) -> !rows {
    ^bb0(%a: f32):
      %minus = arith.negf %a : f32
      llm.yield %minus : f32
    }
    // CHECK: llm.layer_norm %{{.*}}, %{{.*}}, %{{.*}} epsilon(2.500000e-01)
    %normed = llm.layer_norm %negated, %gain, %bias epsilon(0.25) : !rows, !vector, !vector
    %matrix = llm.weight "matrix" : !llm.weight<q8_0, 64x64>
    %product = llm.linear %normed, %matrix : !rows, !llm.weight<q8_0, 64x64> -> !rows
    %again = llm.rms_norm %product epsilon(0.25) : !rows
    %sum = llm.elementwise %again, %negated : (!rows, !rows) -> !rows {
    ^bb0(%a: f32, %b: f32):
      %both = arith.addf %a, %b : f32
      llm.yield %both : f32
    }
    // CHECK: llm.slice {{.*}} offset(16) stride(32)
    %heads = llm.slice %sum offset(16) stride(32) : !rows -> !heads
    %scaled = llm.rms_norm %heads, %gains epsilon(0.25) : !heads, !gains
    %merged = llm.reshape %scaled : !heads -> tensor<?x32xf32>
    // CHECK: llm.gather_columns {{.*}} [31, 30, 29,
    %reversed = llm.gather_columns %merged
        [31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16,
         15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]
        : tensor<?x32xf32> -> tensor<?x32xf32>
    %logits = llm.output_rows %reversed, %batch : tensor<?x32xf32> -> !outputs
    return %logits : !outputs
  }
}
