// RUN: %{tensors} %t.safetensors table:8x32:1 positions:8x32:1 gain:32:1 small:32x32:1e-6 \
// RUN:   large:32x32:1e6 narrowing:20x32:1 narrow:8x20:1
// RUN: %{opt} %s --weights %t.safetensors --llm-quantize=type=q4_0 | FileCheck %s
// RUN: %{opt} %s --weights %t.safetensors --llm-quantize=type=q4_0 2>&1 >/dev/null \
// RUN:   | FileCheck %s --check-prefix=TOLD
// RUN: %{opt} %s --weights %t.safetensors --llm-quantize=type=q8_0 | FileCheck %s --check-prefix=Q8
// RUN: sed 's/weight<f32, \([0-9]*x32\)/weight<q8_0, \1/' %s \
// RUN:   | not %{opt} --weights %t.safetensors --llm-quantize=type=q4_0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NOTHING
// RUN: not %{opt} %s --llm-quantize 2>&1 | FileCheck %s --check-prefix=NO-DATA
// RUN: not %{opt} %s --weights %t.safetensors --llm-quantize -o %t.safetensors 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SPARED

// CHECK: "table" : !llm.weight<q4_0,
// CHECK: "positions" : !llm.weight<f32,
// CHECK: "gain" : !llm.weight<f32,
// CHECK: "small" : !llm.weight<f32,
// CHECK: "large" : !llm.weight<f32,
// CHECK: "narrowing" : !llm.weight<q4_0,
// CHECK: "narrow" : !llm.weight<f32,

// A million is 125,000 steps of q4_0, which no f16 scale holds, but only 7,874 of q8_0.
// Q8: "large" : !llm.weight<q8_0,

// TOLD: warning: the weights of 'small' and 1 more are too small or too large for the scales of q4_0
// NOTHING: cannot quantize to q4_0: every matrix is already quantized
// NO-DATA: has no llm.source attribute; name its weights with --weights
// SPARED: cannot write {{.*}}safetensors: the command uses that file for something else

!rows = tensor<?x32xf32>
!table = !llm.weight<f32, 8x32>
!square = !llm.weight<f32, 32x32>
module attributes {llm.context_length = 8} {
  func.func @decoder(%batch: !llm.batch) -> (!rows, tensor<?x8xf32>) {
    %table = llm.weight "table" : !table
    %positions = llm.weight "positions" : !table
    %gain = llm.weight "gain" : !llm.weight<f32, 32>
    %small = llm.weight "small" : !square
    %large = llm.weight "large" : !square
    %narrowing = llm.weight "narrowing" : !llm.weight<f32, 20x32>
    %narrow = llm.weight "narrow" : !llm.weight<f32, 8x20>
    %places = llm.position_embedding %positions, %batch : !table -> !rows
    %0 = llm.embedding %table, %batch : !table -> !rows
    %1 = llm.rms_norm %0, %gain epsilon(0.5) : !rows, !llm.weight<f32, 32>
    %2 = llm.linear %1, %small : !rows, !square -> !rows
    %3 = llm.linear %2, %large : !rows, !square -> !rows
    %4 = llm.linear %3, %narrowing : !rows, !llm.weight<f32, 20x32> -> tensor<?x20xf32>
    %5 = llm.linear %4, %narrow : tensor<?x20xf32>, !llm.weight<f32, 8x20> -> tensor<?x8xf32>
    return %places, %5 : !rows, tensor<?x8xf32>
  }
}
