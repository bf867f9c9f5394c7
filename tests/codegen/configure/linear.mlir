// A linear layer has a problem in each variant. It takes its first candidate, unless it is named.
// DEFINE: %{down} = matvec activations=int8 weights=q4_0 inputs=4096 outputs=2048 matrices=1 experts=1 row_bytes=0
// RUN: %{opt-fused} %s --kernel-configure=target=gfx942 | FileCheck %s -DROWS=8 -DGROUP=", group = 8"
// RUN: %{opt-fused} %s --kernel-configure="target=gfx942 choices={%{down}: waves=4 rows=32}" \
// RUN:   | FileCheck %s -DROWS=32 -DGROUP=
// RUN: not %{opt-fused} %s --kernel-configure="target=gfx942 choices={%{down}: waves=4 rows=3}" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRONG

// CHECK: llm.fusion linear
// CHECK-SAME: decode = {product = #kernel.config<problem = "matvec {{[^"]*}} outputs=2048
// CHECK-SAME: shape = #kernel.matvec_shape<waves = {{[0-9]+}}, rows = [[ROWS]]>
// CHECK-SAME: decode_batch = {product = #kernel.config<problem = "thin
// CHECK-SAME: prefill = {product = #kernel.config<problem = "matmul
// CHECK-SAME: prefill_short = {product = #kernel.config<problem = "thin

// The rows of one mat-vec share a scale in the input of the next, whose problem stays the same.
// CHECK: llm.fusion linear
// CHECK-SAME: decode = {product = #kernel.config<problem = "matvec {{[^"]*}} row_bytes=4096"
// CHECK-SAME: input = !kernel.activations<element = i8, width = 2048[[GROUP]]>, rounding = early>}, decode_batch

// WRONG: "waves=4 rows=3" is no candidate for 'matvec {{.*}}' on gfx942; those are waves=

!rows = tensor<?x4096xf32>
!narrow = tensor<?x2048xf32>
!logits = tensor<?x4096xf32, #llm.outputs>
!table = !llm.weight<q4_0, 256x4096>
!down = !llm.weight<q4_0, 2048x4096>
!up = !llm.weight<q4_0, 4096x2048>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !table
  %down = llm.weight "down" : !down
  %up = llm.weight "up" : !up
  %x = llm.embedding %table, %batch : !table -> !rows
  %y = llm.linear %x, %down : !rows, !down -> !narrow
  %z = llm.linear %y, %up : !narrow, !up -> !rows
  %logits = llm.output_rows %z, %batch : !rows -> !logits
  return %logits : !logits
}
