// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select > %t
// RUN: FileCheck %s < %t --check-prefix=PROGRAMS
// RUN: FileCheck %s < %t --check-prefix=SEGMENTS
// RUN: FileCheck %s < %t --check-prefix=INT8
// RUN: %{opt-fused} %s --llm-choose-activations=requested=bf16 \
// RUN:   --kernel-configure=target=gfx1100 --kernel-select \
// RUN:   | FileCheck %s --check-prefix=BF16 --implicit-check-not="element = i8"

// One token takes mat-vecs, a few take thin matmuls, and more take large ones.
// PROGRAMS-LABEL: kernel.variant "decode" limits {outputs = 1 : i64, sequence_tokens = 1 : i64, tokens = 1 : i64}
// PROGRAMS: kernel.launch @ingot_embed_matvec_q8_0_q4_0_map_round{{.*}} grid
// PROGRAMS-NOT: kernel.launch
// PROGRAMS: kernel.launch @ingot_matvec_f16{{.*}} grid
// PROGRAMS-LABEL: kernel.variant "decode_batch" limits {outputs = 32 : i64, sequence_tokens = 1 : i64, tokens = 32 : i64}
// PROGRAMS: kernel.launch @ingot_embed_round{{.*}} grid
// PROGRAMS: kernel.launch @[[THIN:ingot_thin_q8_0_q4_0_map[^ ]*]] grid(floordiv("tokens" + 15, 16), 9, 1)
// PROGRAMS: kernel.launch @ingot_gather_round{{.*}} grid
// PROGRAMS: kernel.launch @[[HEAD:ingot_thin_f16[^ ]*]] grid(floordiv("outputs" + 15, 16), 4, 1)
// So small a layer gains nothing from wider tiles, and keeps its kernel.
// PROGRAMS-LABEL: kernel.variant "decode_wide" limits {outputs = 256 : i64, sequence_tokens = 1 : i64, tokens = 256 : i64}
// PROGRAMS: kernel.launch @[[THIN]] grid
// PROGRAMS-LABEL: kernel.variant "prefill_short" limits {outputs = 64 : i64, tokens = 64 : i64}
// PROGRAMS: kernel.launch @[[THIN]] grid
// PROGRAMS-LABEL: kernel.variant "prefill" limits {}
// PROGRAMS: kernel.launch @ingot_embed_round{{.*}} grid
// PROGRAMS: kernel.launch @ingot_matmul_q8_0_q4_0_map{{.*}} grid(floordiv("tokens" + 31, 32), 5, 1)
// PROGRAMS: kernel.launch @[[HEAD]] grid

// The gated pair shares two workgroups of 64 outputs; the third layer gets the next three.
// SEGMENTS-LABEL: kernel.func @ingot_matmul_q8_0_q4_0_map
// SEGMENTS: kernel.segment %{{.*}} : !kernel.matmul<width = 128, firstGroup = 0,
// SEGMENTS-NEXT: %[[PAIR:.*]]:2 = kernel.product
// SEGMENTS-NEXT: %[[GATED:.*]] = kernel.map %[[PAIR]]#0, %[[PAIR]]#1
// SEGMENTS-NOT: kernel.store
// SEGMENTS: kernel.store %[[GATED]],
// SEGMENTS: kernel.segment %{{.*}} : !kernel.matmul<width = 130, firstGroup = 2,

// Float weights multiply floats, and are stored in the type that they multiply. A mat-vec's
// workgroup rounds its 8 outputs for the next, and nothing else reads them.
// INT8-LABEL: kernel.func @ingot_embed_matvec
// INT8: kernel.share_activations {{.*}} -> !kernel.activations<element = i8, width = 64>
// INT8-NOT: kernel.store {{%}}
// INT8: kernel.store_activations {{.*}} !kernel.activations<element = f16, width = 128, group = 8>
// INT8-NOT: kernel.store {{%}}
// INT8: kernel.segment
// INT8: kernel.weight "output" : !kernel.matrix<!llm.weight<f16, 100x128>, scaled = true>

// BF16: !kernel.activations<element = bf16, width = 64>
// BF16: kernel.weight "output" : !kernel.matrix<!llm.weight<bf16, 100x128>>

!rows = tensor<?x64xf32>
!hidden = tensor<?x128xf32>
!last = tensor<?x128xf32, #llm.outputs>
!logits = tensor<?x100xf32, #llm.outputs>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %table = llm.weight "table" : !llm.weight<q8_0, 100x64>
    %gate = llm.weight "gate" : !llm.weight<q8_0, 128x64>
    %up = llm.weight "up" : !llm.weight<q4_0, 128x64>
    %third = llm.weight "third" : !llm.weight<q8_0, 130x64>
    %output = llm.weight "output" : !llm.weight<f32, 100x128>
    %x = llm.embedding %table, %batch : !llm.weight<q8_0, 100x64> -> !rows
    %0 = llm.linear %x, %gate : !rows, !llm.weight<q8_0, 128x64> -> !hidden
    %1 = llm.linear %x, %up : !rows, !llm.weight<q4_0, 128x64> -> !hidden
    %2 = llm.linear %x, %third : !rows, !llm.weight<q8_0, 130x64> -> tensor<?x130xf32>
    %gated = llm.elementwise %0, %1 : (!hidden, !hidden) -> !hidden {
    ^bb0(%a: f32, %b: f32):
      %product = arith.mulf %a, %b : f32
      llm.yield %product : f32
    }
    llm.checkpoint %2 "third" : tensor<?x130xf32>
    %last = llm.output_rows %gated, %batch : !hidden -> !last
    %logits = llm.linear %last, %output : !last, !llm.weight<f32, 100x128> -> !logits
    return %logits : !logits
  }
}
