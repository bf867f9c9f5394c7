// RUN: %{opt} %s | %{opt} --llm-plan-state | FileCheck %s --check-prefix=PLANNED
// RUN: %{opt-fused} %s | FileCheck %s --check-prefix=FUSED
// RUN: %{opt-fused} %s --kernel-configure=target=gfx1100 --kernel-select | ingot-opt > %t
// RUN: FileCheck %s --check-prefix=LAUNCHES < %t

// A layer has 2 matrices of 16 x 16, and 3 inputs of 64: 2816 bytes.
// PLANNED: llm.delta_net {{.*}} grouped at <offset = 0, slotBytes = 5632>
// PLANNED: llm.delta_net {{.*}} at <offset = 2816, slotBytes = 5632>

// FUSED:      llm.fusion delta_net
// FUSED-NEXT:   llm.delta_net
// FUSED-NEXT:   llm.yield
// FUSED:      llm.fusion delta_net
// FUSED-NEXT:   llm.delta_net
// FUSED-NEXT:   llm.rms_norm
// FUSED-NEXT:   llm.elementwise

// LAUNCHES:       kernel.variant "decode"
// LAUNCHES:         kernel.view {{.*}} at(0)
// LAUNCHES:         kernel.launch @ingot_delta_step grid
// LAUNCHES:         kernel.view {{.*}} at(2816)
// LAUNCHES:         kernel.launch @ingot_delta_step_norm_map grid
// LAUNCHES:       kernel.variant "prefill"
// LAUNCHES:         kernel.launch @ingot_convolve
// LAUNCHES:         kernel.launch @ingot_delta_scan
// LAUNCHES:         kernel.launch @ingot_convolve
// LAUNCHES:         kernel.launch @ingot_delta_scan
// LAUNCHES:         kernel.launch @ingot_norm_map

// A round has a launch for each layer, and one that commits for each run of like layers.
// RUN: FileCheck %s --check-prefix=ROUND < %t
// ROUND:       kernel.variant "verify"
// ROUND:         kernel.launch @ingot_delta_round grid
// ROUND:         kernel.launch @ingot_delta_round_norm_map grid
// ROUND:     kernel.entry_point "decoder.commit"
// ROUND-COUNT-2: kernel.launch @ingot_delta_commit
// ROUND-NOT:     kernel.launch

// Each of these runs breaks one rule.
// DEFINE: %{rejects} = | not ingot-opt 2>&1 | FileCheck %s --check-prefix

// RUN: sed 's/^!heads = .*/!heads = tensor<?x3x16xf32>/' %s %{rejects} HEADS
// HEADS: error: {{.*}}needs 3 value heads of 16 after as many key heads as query heads

// RUN: sed 's/^!heads = .*/!heads = tensor<?x1x8xf32>/; s/?x4x16/?x8x8/' %s %{rejects} ODD
// ODD: error: {{.*}}needs 1 value heads of 8 after as many

// RUN: sed 's/^!heads = .*/!heads = tensor<?x2x8xf32>/; s/?x4x16/?x8x8/' %s %{rejects} SHARE
// SHARE: error: {{.*}}cannot share 3 key heads evenly among 2 value heads

// RUN: sed 's/f32, 64x3/f32, 63x3/' %s %{rejects} TAPS
// TAPS: error: {{.*}}needs a row of taps for each of 64 channels

// RUN: sed 's/f32, 9x2>/f32, 9x3>/; s/?x2xf32/?x3xf32/' %s %{rejects} DECAY
// DECAY: error: {{.*}}needs a decay and a rate for each of 2 value heads

// RUN: sed 's/^!heads = .*/!heads = tensor<?x2x16xf32, #llm.outputs>/' %s %{rejects} OUTPUTS
// OUTPUTS: error: {{.*}}'llm.delta_net' op needs a row for every token

// RUN: not ingot-opt %s --llm-fuse --kernel-configure=target=gfx1100 --kernel-select 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNPLANNED
// UNPLANNED: has no place in a slot; run llm-plan-state first

// RUN: sed 's/threads = 64, run = 1/threads = 64, run = 2/g' %t %{rejects} STEP
// STEP: error: {{.*}}'kernel.delta_step' op needs {{.*}} for its state

// RUN: sed 's/threads = 16, run = 1/threads = 16, run = 2/g' %t %{rejects} CONVOLVE
// CONVOLVE: error: {{.*}}'kernel.convolve' op needs {{.*}} for its state

// RUN: sed '/kernel.delta_log/s/delta_log<\([^>]*\)size = 16/delta_log<\1size = 32/g' %t %{rejects} LOG
// LOG: error: {{.*}}needs a log with the heads of its state

// RUN: sed 's/columns = 1 /columns = 3 /' %t %{rejects} SCAN
// SCAN: error: {{.*}}needs workgroups that share a head's 16 columns evenly

!input = tensor<?x4x16xf32>
!heads = tensor<?x2x16xf32>
!gates = tensor<?x2xf32>
!taps = !llm.weight<f32, 64x3>
!logits = tensor<?x32xf32, #llm.outputs>

func.func @decoder(%batch: !llm.batch) -> !logits {
  %table = llm.weight "table" : !llm.weight<f32, 9x64>
  %row = llm.embedding %table, %batch : !llm.weight<f32, 9x64> -> tensor<?x64xf32>
  %x = llm.reshape %row : tensor<?x64xf32> -> !input
  %gates = llm.weight "gates" : !llm.weight<f32, 9x2>
  %gate = llm.embedding %gates, %batch : !llm.weight<f32, 9x2> -> !gates
  %taps = llm.weight "taps" : !taps
  %first = llm.delta_net %x, %taps, %gate, %gate, %batch grouped : !input, !taps, !gates -> !heads
  %flat = llm.reshape %first : !heads -> tensor<?x32xf32>
  llm.checkpoint %flat "first" : tensor<?x32xf32>
  %second = llm.delta_net %x, %taps, %gate, %gate, %batch : !input, !taps, !gates -> !heads
  %normed = llm.rms_norm %second epsilon(1.0e-6) : !heads
  %gated = llm.elementwise %normed, %first : (!heads, !heads) -> !heads {
  ^bb0(%a: f32, %b: f32):
    %product = arith.mulf %a, %b : f32
    llm.yield %product : f32
  }
  %merged = llm.reshape %gated : !heads -> tensor<?x32xf32>
  %logits = llm.output_rows %merged, %batch : tensor<?x32xf32> -> !logits
  return %logits : !logits
}
