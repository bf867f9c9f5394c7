// No pass guesses what an op does: each refuses one that lacks its interface, by name.
// DEFINE: %{refuses} = not ingot-opt --allow-unregistered-dialect %s
// RUN: %{refuses} --llm-check-decoder 2>&1 | FileCheck %s --check-prefix=DECODER
// RUN: %{refuses} --llm-fuse 2>&1 | FileCheck %s --check-prefix=FUSE
// RUN: %{refuses} --llm-split-tensors=ranks=2 2>&1 | FileCheck %s --check-prefix=TENSORS
// RUN: %{refuses} --llm-split-layers=shares=1,1 2>&1 | FileCheck %s --check-prefix=LAYERS

// DECODER: error: 'other.softmax' op cannot be compiled here
// FUSE: error: 'other.softmax' op does not say how it fuses
// TENSORS: error: --tensor-parallel cannot split 'other.softmax'; use --layer-split
// LAYERS: error: 'other.softmax' op is no op of a decoder

!rows = tensor<?x128xf32>
!logits = tensor<?x128xf32, #llm.outputs>
!matrix = !llm.weight<f16, 128x128>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %matrix = llm.weight "matrix" : !matrix
    %x = llm.embedding %matrix, %batch : !matrix -> !rows
    %product = llm.linear %x, %matrix : !rows, !matrix -> !rows
    %unknown = "other.softmax"(%product) : (!rows) -> !rows
    %logits = llm.output_rows %unknown, %batch : !rows -> !logits
    return %logits : !logits
  }
}
