// RUN: %{opt} %s --kernel-plan-memory | FileCheck %s

!floats = !kernel.buffer<f32>
#grid = affine_map<()[tokens, sequences, outputs] -> (tokens, 1, 1)>

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%from: !floats, %to: !floats):
  }

  // CHECK-LABEL: @result_takes_a_dead_buffer_and_never_its_input
  // CHECK-SAME: scratch_per_token = 512
  kernel.program @result_takes_a_dead_buffer_and_never_its_input limits {} {
    // CHECK-NEXT: 256 at 0 :
    // CHECK-NEXT: 256 at 256 :
    // CHECK-NEXT: 256 at 0 :
    %a = kernel.scratch 256 : !floats
    %b = kernel.scratch 256 : !floats
    %c = kernel.scratch 256 : !floats
    kernel.launch @copy grid(#grid) (%a, %b) : !floats, !floats
    kernel.launch @copy grid(#grid) (%b, %c) : !floats, !floats
  }

  // CHECK-LABEL: @checkpoint_keeps_its_buffer_alive
  // CHECK-SAME: scratch_per_token = 768
  kernel.program @checkpoint_keeps_its_buffer_alive limits {} {
    %a = kernel.scratch 256 : !floats
    %b = kernel.scratch 256 : !floats
    %c = kernel.scratch 256 : !floats
    kernel.launch @copy grid(#grid) (%a, %b) : !floats, !floats
    kernel.launch @copy grid(#grid) (%b, %c) : !floats, !floats
    kernel.checkpoint "a" %a width(64) : !floats
  }

  // CHECK-LABEL: @buffers_are_aligned_and_pass_over_a_small_gap
  // CHECK-SAME: scratch_per_token = 512
  kernel.program @buffers_are_aligned_and_pass_over_a_small_gap limits {} {
    // CHECK-NEXT: 4 at 0 :
    // CHECK-NEXT: 4 at 128 :
    // CHECK-NEXT: 132 at 256 :
    %a = kernel.scratch 4 : !floats
    %b = kernel.scratch 4 : !floats
    %c = kernel.scratch 132 : !floats
    kernel.launch @copy grid(#grid) (%a, %b) : !floats, !floats
    kernel.launch @copy grid(#grid) (%b, %c) : !floats, !floats
  }
}
