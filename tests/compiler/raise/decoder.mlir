// RUN: %{opt} %s --graph-bind-decoder | FileCheck %s --check-prefix=BOUND
// RUN: %{tensors} %t.safetensors table:16x8:1
// RUN: %{opt} %s --weights %t.safetensors --ingot-raise="ctx-size=24 prefix-lm" | FileCheck %s
// RUN: not %{opt} %s --weights %t.safetensors --graph-to-decoder 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNBOUND

// BOUND: llm.context_length = 2048
// BOUND: graph.require {{.*}}a sequence is longer than the context

// CHECK: llm.context_length = 24
// CHECK-NEXT: func @decoder
// CHECK: llm.embedding
// CHECK: llm.append
// CHECK: llm.attention {{.*}} mask(#llm.mask<or(causal, spans)>)
// CHECK: llm.output_rows
// CHECK: llm.linear
// CHECK-NOT: @graph

// UNBOUND: run graph-bind-decoder first

!ids = !graph.tensor<[1, symbol("sequence", 1)], i64>
!rows = !graph.tensor<[1, symbol("sequence", 1), 8], f32>
!new = !graph.tensor<[1, 1, symbol("sequence", 1), 8], f32>
!old = !graph.tensor<[1, 1, "past", 8], f32>
!all = !graph.tensor<[1, 1, "past" + symbol("sequence", 1), 8], f32>
!logits = !graph.tensor<[1, symbol("sequence", 1), 16], f32>
!table = !graph.tensor<[16, 8], f32>
!matrix = !llm.weight<f32, 16x8>
!offset = !graph.tensor<[1], i64>
func.func @graph(%ids: !ids {graph.name = "input_ids"}, %past: !old {graph.name = "past.0"})
    -> (!logits {graph.name = "logits"}, !all {graph.name = "present.0"}) {
  %matrix = llm.weight "table" : !matrix
  %table = graph.decode %matrix : (!matrix) -> !table
  %x = graph.gather %table, %ids {axis = 0} : (!table, !ids) -> !rows
  %new = graph.reshape %x : (!rows) -> !new
  %all = graph.concat %past, %new {axis = 2} : (!old, !new) -> !all
  %offset = graph.fill(#size.dim<"past">) : !offset
  %heads = graph.attention %new, %all, %all mask(#llm.mask<causal>) score(#llm.score<scale(1)>)
      offset(%offset) : (!new, !all, !all, !offset) -> !new
  %mixed = graph.reshape %heads : (!new) -> !rows
  %logits = graph.linear %mixed, %matrix : (!rows, !matrix) -> !logits
  return %logits, %all : !logits, !all
}
