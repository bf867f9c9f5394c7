// RUN: %{opt} %s --split-input-file --llm-choose-activations=requested=f16 \
// RUN:   --kernel-configure=target=gfx1100 --kernel-select \
// RUN:   --kernel-plan-memory | %{opt} --split-input-file | FileCheck %s

!rows = !graph.tensor<["n", 64], f32>

// Two maps that share the product end in one store, so they are its epilogue. Equal layers share
// their kernels, and the second rounding reuses the first one's memory.
// CHECK-LABEL: kernel.variant "graph" limits {} arenas(128, 128 * floordiv(144 * "n" + 127, 128), 256 * "n")
// CHECK: kernel.launch @ingot_round_64 grid
// CHECK: kernel.launch @ingot_matmul_f16_64x64 grid
// CHECK: kernel.launch @ingot_round_64 grid
// CHECK: kernel.launch @ingot_matmul_f16_64x64_0 grid
// CHECK-NOT: kernel.launch
func.func @graph(%x: !rows) -> !rows {
  %w = llm.weight "w" : !llm.weight<f32, 64x64>
  %y = graph.linear %x, %w : (!rows, !llm.weight<f32, 64x64>) -> !rows
  %gate = graph.map sigmoid %y : (!rows) -> !rows
  %gated = graph.map mul %y, %gate : (!rows, !rows) -> !rows
  %z = graph.linear %gated, %w : (!rows, !llm.weight<f32, 64x64>) -> !rows
  return %z : !rows
}

// -----

!rows = !graph.tensor<["b", "s", 8], f32>
!heads = !graph.tensor<["b", "s", 2, 4], f32>

// A map of reshaped inputs reads them at its own flat index, with no division. The sizes that
// cancel out are not passed.
// CHECK-LABEL: kernel.func @ingot_map
// CHECK-NOT: quotient
// CHECK: kernel.variant "graph" limits {} arenas(128) {
// CHECK-NEXT: kernel.size(8 * "b" * "s")
// CHECK-NEXT: kernel.launch
func.func @graph(%x: !rows, %y: !heads) -> !heads {
  %split = graph.reshape %x : (!rows) -> !heads
  %sum = graph.map add %split, %y : (!heads, !heads) -> !heads
  return %sum : !heads
}

// -----

!truth = !graph.tensor<[], i1>
!rows = !graph.tensor<["n", 64], f32>

// Only the kernel that one branch alone needs ends early.
// CHECK-LABEL: kernel.func @ingot_softmax
// CHECK-NOT: end_unless
// CHECK: kernel.func @ingot_scan
// CHECK: "bitNot"
// CHECK-NEXT: kernel.end_unless
// CHECK: kernel.scan_row
// CHECK: kernel.func @ingot_map
// CHECK-NOT: end_unless
// CHECK: kernel.choose
func.func @graph(%taken: !truth, %x: !rows) -> !rows {
  %both = graph.softmax %x : (!rows) -> !rows
  %sums = graph.scan %both : (!rows) -> !rows
  %y = graph.choose %taken, %both, %sums : (!truth, !rows, !rows) -> !rows
  return %y : !rows
}

// -----

!rows = !graph.tensor<["n"], f32>

// Kernels of the same ops are shared only if those also take the same operands.
// CHECK-LABEL: kernel.variant "graph"
// CHECK: kernel.launch @ingot_map grid
// CHECK: kernel.launch @ingot_map_0 grid
// CHECK: kernel.launch @ingot_map grid
func.func @graph(%x: !rows) -> (!rows, !rows, !rows) {
  %negated = graph.map neg %x : (!rows) -> !rows
  %first = graph.map sub %x, %negated : (!rows, !rows) -> !rows
  %swapped = graph.map sub %negated, %x : (!rows, !rows) -> !rows
  %again = graph.map sub %x, %negated : (!rows, !rows) -> !rows
  return %first, %swapped, %again : !rows, !rows, !rows
}
