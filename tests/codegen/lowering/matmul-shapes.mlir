// The tiles of a large layer follow from the GPU's size and registers.
// RUN: %{opt-fused} %s --kernel-configure=target=gfx1201 --kernel-select | FileCheck %s --check-prefixes=CHECK,RDNA4
// RUN: %{opt-fused} %s --kernel-configure=target=gfx942 --kernel-select | FileCheck %s --check-prefixes=CHECK,CDNA3

// 304 compute units get a workgroup each only if those take half a tile.
// RDNA4: !kernel.matvec<width = 4096, firstGroup = 0, waves = {{[0-9]+}}, rows = {{32|64}}>
// CDNA3: !kernel.matvec<width = 4096, firstGroup = 0, waves = {{[0-9]+}}, rows = 8>

// CHECK-LABEL: kernel.func @ingot_matmul
// RDNA4: tiles = 2, tokenTiles = {{4|8}}

!rows = tensor<?x4096xf32>
!logits = tensor<?x4096xf32, #llm.outputs>
!matrix = !llm.weight<q4_0, 4096x4096>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %matrix = llm.weight "matrix" : !matrix
  %x = llm.embedding %matrix, %batch : !matrix -> !rows
  %y = llm.linear %x, %matrix : !rows, !matrix -> !rows
  %logits = llm.output_rows %y, %batch : !rows -> !logits
  return %logits : !logits
}
