// RUN: %{opt} %s --llm-split-tensors=ranks=2 | FileCheck %s --check-prefix=TENSORS
// RUN: not %{opt} %s --llm-split-tensors=ranks=4 2>&1 | FileCheck %s --check-prefix=TOO-MANY
// RUN: %{opt} %s --llm-split-layers=shares=1,1 | FileCheck %s --check-prefix=LAYERS
// RUN: not %{opt} %s --llm-split-layers=shares=9,1 2>&1 | FileCheck %s --check-prefix=EMPTY
// RUN: sed 's/scale(1)/scale(1), alibi(8)/' %s | not %{opt} --llm-split-tensors=ranks=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ALIBI

// Three heads go two and one. The embedding and each output projection end in a sum.
// TENSORS-LABEL: func.func @rank0
// TENSORS: llm.embedding_share {{.*}} first(0)
// TENSORS-NEXT: llm.all_reduce
// TENSORS: llm.weight "in0[0:64]" from "in0" [#llm.part<axis 0, [0, 64]>] : !llm.weight<q8_0, 64x64>
// TENSORS: llm.attention {{.*}} tensor<?x2x32xf32>, {{.*}} heads = 2,
// TENSORS: llm.weight "out0[:,0:64]" from "out0" [#llm.part<axis 1, [0, 64]>] : !llm.weight<q8_0, 64x64>
// TENSORS-NEXT: llm.linear
// TENSORS-NEXT: llm.all_reduce
// TENSORS: llm.attention
// TENSORS: llm.all_reduce
// TENSORS: llm.all_gather {{.*}} [128, 128]
// TENSORS-LABEL: func.func @rank1
// TENSORS: llm.embedding_share {{.*}} first(128)
// TENSORS: from "in0" [#llm.part<axis 0, [64, 96]>] : !llm.weight<q8_0, 32x64>
// TENSORS: llm.attention {{.*}} tensor<?x1x32xf32>, {{.*}} heads = 1,
// TENSORS-NOT: @decoder

// TOO-MANY: cannot split this across 4 GPUs{{.*}}--tensor-parallel can be 1 to 3
// ALIBI: cannot split heads that have ALiBi; use --layer-split

// The cut lies where least passes: between the layers, not within one.
// LAYERS-LABEL: func.func @rank0
// LAYERS: llm.embedding
// LAYERS-COUNT-1: llm.attention
// LAYERS-NOT: llm.attention
// LAYERS: llm.send {{.*}} : tensor<?x64xf32>
// LAYERS-NEXT: return{{$}}
// LAYERS-LABEL: func.func @rank1
// LAYERS-NEXT: llm.receive : tensor<?x64xf32>
// LAYERS: llm.attention
// LAYERS: llm.output_rows

// EMPTY: --layer-split leaves GPU 1 none of the 2 layers

!rows = tensor<?x64xf32>
!joined = tensor<?x96xf32>
!heads = tensor<?x3x32xf32>
!wanted = tensor<?x64xf32, #llm.outputs>
!logits = tensor<?x256xf32, #llm.outputs>
!table = !llm.weight<q8_0, 256x64>
!in = !llm.weight<q8_0, 96x64>
!out = !llm.weight<q8_0, 64x96>
!cache = !llm.kv_cache<k = f16, v = f16, heads = 3, dim = 32>
#score = #llm.score<scale(1)>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !table
  %x0 = llm.embedding %table, %batch : !table -> !rows

  %in0 = llm.weight "in0" : !in
  %q0 = llm.linear %x0, %in0 : !rows, !in -> !joined
  %heads0 = llm.reshape %q0 : !joined -> !heads
  %old0 = llm.cache : !cache
  %kv0 = llm.append %old0, %heads0, %heads0, %batch : !cache, !heads
  %mixed0 = llm.attention %heads0, %kv0, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !cache
  %joined0 = llm.reshape %mixed0 : !heads -> !joined
  %out0 = llm.weight "out0" : !out
  %x1 = llm.linear %joined0, %out0 : !joined, !out -> !rows

  %in1 = llm.weight "in1" : !in
  %q1 = llm.linear %x1, %in1 : !rows, !in -> !joined
  %heads1 = llm.reshape %q1 : !joined -> !heads
  %old1 = llm.cache : !cache
  %kv1 = llm.append %old1, %heads1, %heads1, %batch : !cache, !heads
  %mixed1 = llm.attention %heads1, %kv1, %batch after_cache
      mask(#llm.mask<causal>) score(#score) : !heads, !cache
  %joined1 = llm.reshape %mixed1 : !heads -> !joined
  %out1 = llm.weight "out1" : !out
  %x2 = llm.linear %joined1, %out1 : !joined, !out -> !rows

  %wanted = llm.output_rows %x2, %batch : !rows -> !wanted
  %logits = llm.linear %wanted, %table : !wanted, !table -> !logits
  return %logits : !logits
}
