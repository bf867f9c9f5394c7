// RUN: ingot-opt %s | ingot-opt | FileCheck %s

!rows = tensor<?x64xf32>
!share = tensor<?x64xf32, #llm.outputs>
!logits = tensor<?x96xf32, #llm.outputs>
!table = !llm.weight<q8_0, 64x64>

// The first of two ranks.
func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !table
  // CHECK: llm.embedding_share {{.*}} first(0)
  %own = llm.embedding_share %table, %batch first(0) : !table -> !rows
  %x = llm.all_reduce %own : !rows
  %last = llm.output_rows %x, %batch : !rows -> !share
  %share = llm.linear %last, %table : !share, !table -> !share
  // CHECK: llm.all_gather {{.*}} [64, 32]
  %logits = llm.all_gather %share [64, 32] : !share -> !logits
  return %logits : !logits
}
