// A mat-vec keeps its input in LDS. A row of 64 KiB fits gfx950's, and not gfx942's.
// RUN: %{opt-fused} %s --kernel-configure=target=gfx942 --kernel-select | FileCheck %s -DFORM=thin
// RUN: %{opt-fused} %s --kernel-configure=target=gfx950 --kernel-select | FileCheck %s -DFORM=matvec

// CHECK-LABEL: kernel.variant "decode" limits
// CHECK: kernel.launch @ingot_[[FORM]]_f16{{.*}} grid
// CHECK-LABEL: kernel.variant "decode_batch"

!table = !llm.weight<f16, 100x32768>
!last = tensor<?x32768xf32, #llm.outputs>
!logits = tensor<?x100xf32, #llm.outputs>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !table
  %x = llm.embedding %table, %batch : !table -> tensor<?x32768xf32>
  %last = llm.output_rows %x, %batch : tensor<?x32768xf32> -> !last
  %logits = llm.linear %last, %table : !last, !table -> !logits
  return %logits : !logits
}
