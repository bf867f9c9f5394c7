// RUN: ingot-opt %s | ingot-opt | FileCheck %s
// RUN: ingot-opt %s --mlir-print-op-generic | ingot-opt | FileCheck %s

!rows = tensor<?x64xf32>
!heads = tensor<?x2x32xf32>
!outputs = tensor<?x64xf32, #llm.outputs>
!kv = !llm.kv_cache<k = q8_0, v = f16, heads = 2, dim = 32>

// CHECK-LABEL: module @ops_of_attention
module @ops_of_attention attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> tensor<?x100xf32, #llm.outputs> {
    // CHECK: llm.weight "token_embd.weight" : !llm.weight<q8_0, 100x64>
    %table = llm.weight "token_embd.weight" : !llm.weight<q8_0, 100x64>
    %gain = llm.weight "norm.weight" : !llm.weight<f32, 64>
    %sinks = llm.weight "sinks" : !llm.weight<f32, 2>
    %x = llm.embedding %table, %batch : !llm.weight<q8_0, 100x64> -> !rows
    // CHECK: llm.checkpoint %{{.*}} "embedding"
    llm.checkpoint %x "embedding" : !rows
    // CHECK: llm.rms_norm {{.*}} epsilon(2.500000e-01)
    %normed = llm.rms_norm %x, %gain epsilon(0.25) : !rows, !llm.weight<f32, 64>
    %heads = llm.reshape %normed : !rows -> !heads
    // CHECK: llm.rope {{.*}} halves dims(4) base(1.000000e+04) {divisors = array<f32: 1.000000e+00, 8.000000e+00>, factor = 2.000000e+00 : f32}
    %turned = llm.rope %heads, %batch halves dims(4) base(1.0e4)
        {factor = 2.0 : f32, divisors = array<f32: 1.0, 8.0>} : !heads
    // CHECK: llm.hadamard {{.*}} size(32)
    %rotated = llm.hadamard %turned size(32) : !heads
    // CHECK: llm.cache : !llm.kv_cache<k = q8_0, v = f16, heads = 2, dim = 32>
    %old = llm.cache : !kv
    %kv = llm.append %old, %rotated, %heads, %batch : !kv, !heads
    // CHECK: llm.elementwise
    %visible = llm.elementwise %x, %gain : (!rows, !llm.weight<f32, 64>) -> tensor<?x64xi1> {
    ^bb0(%element: f32, %bound: f32):
      %above = arith.cmpf ogt, %element, %bound : f32
      llm.yield %above : i1
    }
    // CHECK: after_cache mask(#llm.mask<and(causal, or(window(1024), first(4)), tensor)>)
    // CHECK-SAME: score(#llm.score<scale(0.125), softcap(50), alibi(8)>)
    %context = llm.attention %rotated, %kv, %batch after_cache
        mask(#llm.mask<and(causal, or(window(1024), first(4)), tensor)>)
        score(#llm.score<scale(0.125), softcap(50.0), alibi(8)>)
        visible(%visible : tensor<?x64xi1>) bias(%x : !rows) sinks(%sinks : !llm.weight<f32, 2>)
        : !heads, !kv
    %merged = llm.reshape %context : !heads -> !rows
    // CHECK: llm.fusion linear
    %logits = llm.fusion linear -> tensor<?x100xf32, #llm.outputs> {
      %last = llm.output_rows %merged, %batch : !rows -> !outputs
      %product = llm.linear %last, %table
          : !outputs, !llm.weight<q8_0, 100x64> -> tensor<?x100xf32, #llm.outputs>
      llm.yield %product : tensor<?x100xf32, #llm.outputs>
    }
    return %logits : tensor<?x100xf32, #llm.outputs>
  }
}
