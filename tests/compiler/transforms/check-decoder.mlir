// RUN: ingot-opt %s --llm-check-decoder --split-input-file --verify-diagnostics

// expected-error @+1 {{the module needs the attribute llm.context_length}}
module {}

// -----

// expected-error @+1 {{the module must hold only func.func @decoder, with one block}}
module attributes {llm.context_length = 64} {}

// -----

// expected-error @+1 {{the module must hold only func.func @decoder, with one block}}
module attributes {llm.context_length = 64} {
  func.func private @decoder(!llm.batch) -> tensor<?x64xf32, #llm.outputs>
}

// -----

// expected-error @+1 {{the module must hold only func.func @decoder, with one block}}
module attributes {llm.context_length = 64} {
  func.func private @helper()
  func.func @decoder() { return }
}

// -----

module attributes {llm.context_length = 64} {
  // expected-error @+1 {{@decoder must take a !llm.batch and return}}
  func.func @decoder(%x: tensor<?x64xf32, #llm.outputs>) -> tensor<?x64xf32, #llm.outputs> {
    return %x : tensor<?x64xf32, #llm.outputs>
  }
}

// -----

module attributes {llm.context_length = 64} {
  // expected-error @+1 {{and return tensor<?xNxf32, #llm.outputs>}}
  func.func @decoder(%batch: !llm.batch) -> tensor<?x64xf32> {
    %table = llm.weight "table" : !llm.weight<f16, 8x64>
    %x = llm.embedding %table, %batch : !llm.weight<f16, 8x64> -> tensor<?x64xf32>
    return %x : tensor<?x64xf32>
  }
}

// -----

!rows = tensor<?x64xf32>
!logits = tensor<?x64xf32, #llm.outputs>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %table = llm.weight "table" : !llm.weight<f16, 8x64>
    %x = llm.embedding %table, %batch : !llm.weight<f16, 8x64> -> !rows
    // expected-error @+1 {{scalar arithmetic goes inside llm.elementwise}}
    %sum = arith.addf %x, %x : !rows
    // expected-error @+1 {{the compiler forms fusions itself}}
    llm.fusion rows { llm.yield }
    %heads = llm.reshape %x : !rows -> tensor<?x2x32xf32>
    // expected-error @+1 {{'llm.rope' op has no attribute "facter"}}
    %turned = llm.rope %heads, %batch halves dims(32) base(1.0e4) {facter = 8.0 : f32}
        : tensor<?x2x32xf32>
    llm.checkpoint %x "layer" : !rows
    // expected-error @+1 {{repeats the name "layer"}}
    llm.checkpoint %sum "layer" : !rows
    %logits = llm.output_rows %x, %batch : !rows -> !logits
    return %logits : !logits
  }
}
