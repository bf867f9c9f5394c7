// RUN: %{opt} %s --allow-unregistered-dialect --split-input-file --verify-diagnostics \
// RUN:   --kernel-configure=target=gfx1100 --kernel-select

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) {
    // expected-error @+1 {{'other.barrier' op has no lowering to kernels}}
    "other.barrier"() : () -> ()
    return
  }
}

// -----

!logits = tensor<?x64xf32, #llm.outputs>

module attributes {llm.context_length = 64} {
  func.func @decoder(%batch: !llm.batch) -> !logits {
    %logits = llm.fusion rows -> !logits {
      // expected-error @+1 {{'other.noise' op has no lowering to kernels}}
      %noise = "other.noise"() : () -> !logits
      llm.yield %noise : !logits
    }
    return %logits : !logits
  }
}
