// RUN: %{opt-fused} %s --kernel-configure=target=gfx942 --kernel-select | FileCheck %s
// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select \
// RUN:   | FileCheck %s --check-prefix=SMALL --implicit-check-not=prefill_wide \
// RUN:     --implicit-check-not=join_parts

// 128 workgroups would leave most of this GPU idle, so two share each row.
// CHECK:       kernel.func @[[PARTS:ingot_thin_q4_0_parts[^ (]*]]
// CHECK:       %[[SUMS:.*]] = kernel.product
// CHECK-NEXT:  %[[WHOLE:.*]] = kernel.join_parts %{{.*}}, %{{.*}}, %[[SUMS]]
// CHECK-NEXT:  kernel.store %[[WHOLE]],
// CHECK-LABEL: kernel.variant "decode_batch"
// CHECK:       kernel.launch @[[PARTS]]{{.*}} grid(floordiv("tokens" + 15, 16), 128, max(

// Here a row's bits must not depend on the batch.
// CHECK-LABEL: kernel.variant "decode_wide"
// CHECK:       kernel.launch @[[WIDE:ingot_thin_q4_0_4096[^ ]*]] grid({{.*}}, 128, 1)
// CHECK-LABEL: kernel.variant "prefill_short"
// CHECK:       kernel.launch @[[PARTS]]
// CHECK-LABEL: kernel.variant "prefill_wide" limits {outputs = 256 : i64, tokens = 256 : i64}
// CHECK:       kernel.launch @[[WIDE]] grid
// CHECK-LABEL: kernel.variant "prefill"
// CHECK:       kernel.launch @ingot_matmul

// SMALL: kernel.variant "prefill_short"

!long = tensor<?x14336xf32>
!rows = tensor<?x4096xf32>
!logits = tensor<?x4096xf32, #llm.outputs>
!table = !llm.weight<q4_0, 256x14336>
!down = !llm.weight<q4_0, 4096x14336>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %table = llm.weight "table" : !table
    %down = llm.weight "down" : !down
    %x = llm.embedding %table, %batch : !table -> !long
    %y = llm.linear %x, %down : !long, !down -> !rows
    %logits = llm.output_rows %y, %batch : !rows -> !logits
    return %logits : !logits
  }
}
