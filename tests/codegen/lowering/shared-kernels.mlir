// Layers share a kernel when only their weights differ.
// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select \
// RUN:   | FileCheck %s

// A layer's kernel also does the first half of the next one's norm, with its epsilon.
// CHECK-LABEL: kernel.variant "decode" limits
// CHECK: %[[FIRST:.*]] = kernel.weight "first"
// CHECK: kernel.launch @ingot_matvec
// CHECK: %[[SECOND:.*]] = kernel.weight "second"
// CHECK: kernel.launch @[[USUAL:ingot_matvec[^ ]*]] grid{{.*}} %[[SECOND]],
// CHECK: kernel.launch @[[USUAL]] grid{{.*}} %[[FIRST]],
// CHECK-NOT: @[[USUAL]] grid
// CHECK-LABEL: kernel.variant "decode_batch"

!rows = tensor<?x64xf32>
!logits = tensor<?x64xf32, #llm.outputs>
!matrix = !llm.weight<q8_0, 64x64>
!gain = !llm.weight<f32, 64>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !matrix
  %gain = llm.weight "gain" : !gain
  %first = llm.weight "first" : !matrix
  %second = llm.weight "second" : !matrix
  %x = llm.embedding %table, %batch : !matrix -> !rows
  llm.checkpoint %x "embedding" : !rows
  %0 = llm.rms_norm %x, %gain epsilon(0.5) : !rows, !gain
  %1 = llm.linear %0, %first : !rows, !matrix -> !rows
  %2 = llm.rms_norm %1, %gain epsilon(0.5) : !rows, !gain
  %3 = llm.linear %2, %second : !rows, !matrix -> !rows
  %4 = llm.rms_norm %3, %gain epsilon(0.5) : !rows, !gain
  %5 = llm.linear %4, %first : !rows, !matrix -> !rows
  %6 = llm.rms_norm %5, %gain epsilon(0.5) : !rows, !gain
  %7 = llm.linear %6, %second : !rows, !matrix -> !rows
  %8 = llm.rms_norm %7, %gain epsilon(0.25) : !rows, !gain
  %9 = llm.linear %8, %second : !rows, !matrix -> !rows
  %logits = llm.output_rows %9, %batch : !rows -> !logits
  return %logits : !logits
}
