// RUN: %{opt} %s --kernel-plan-memory | FileCheck %s

!floats = !kernel.buffer<f32>

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%from: !floats, %to: !floats):
    %first = arith.constant 0 : i32
    %zero = arith.constant 0.0 : f32
    kernel.write(%to, %first, %zero) : (!floats, i32, f32) -> ()
  }

  kernel.entry_point "steps" dimensions("n", "m") {
    %x = kernel.input "x" bytes(4) : !floats

    // CHECK-LABEL: "result_takes_a_dead_buffer_and_never_its_input"
    // CHECK-SAME: arenas(512 * "n")
    kernel.variant "result_takes_a_dead_buffer_and_never_its_input" limits {} {
      // CHECK-NEXT: at(0) :
      // CHECK-NEXT: at(256 * "n") :
      // CHECK-NEXT: at(0) :
      %a = kernel.scratch bytes(256 * "n") : !floats
      %b = kernel.scratch bytes(256 * "n") : !floats
      %c = kernel.scratch bytes(256 * "n") : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %b) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%b, %c) : !floats, !floats
    }

    // CHECK-LABEL: "checkpoint_keeps_its_buffer_alive"
    // CHECK-SAME: arenas(768 * "n")
    kernel.variant "checkpoint_keeps_its_buffer_alive" limits {} {
      %a = kernel.scratch bytes(256 * "n") : !floats
      %b = kernel.scratch bytes(256 * "n") : !floats
      %c = kernel.scratch bytes(256 * "n") : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %b) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%b, %c) : !floats, !floats
      kernel.checkpoint "a" %a width(64) : !floats
    }

    // CHECK-LABEL: "buffers_are_aligned_and_pass_over_a_small_gap"
    // CHECK-SAME: arenas(512)
    kernel.variant "buffers_are_aligned_and_pass_over_a_small_gap" limits {} {
      // CHECK-NEXT: bytes(4) at(0) :
      // CHECK-NEXT: bytes(4) at(128) :
      // CHECK-NEXT: bytes(132) at(256) :
      %a = kernel.scratch bytes(4) : !floats
      %b = kernel.scratch bytes(4) : !floats
      %c = kernel.scratch bytes(132) : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %b) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%b, %c) : !floats, !floats
    }

    // CHECK-LABEL: "multiples_of_one_sum_share_an_arena"
    // CHECK-SAME: arenas(768 * "m" + 768 * "n", 128 * floordiv(4 * "n" + 127, 128))
    kernel.variant "multiples_of_one_sum_share_an_arena" limits {} {
      // CHECK-NEXT: at(0) :
      // CHECK-NEXT: at(512 * "m" + 512 * "n") :
      // CHECK-NEXT: at(0) :
      // CHECK-NEXT: at(0) arena(1) :
      %a = kernel.scratch bytes(512 * "n" + 512 * "m") : !floats
      %b = kernel.scratch bytes(256 * "n" + 256 * "m") : !floats
      %c = kernel.scratch bytes(384 * "n" + 384 * "m") : !floats
      %d = kernel.scratch bytes(4 * "n") : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %b) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%b, %c) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%c, %d) : !floats, !floats
    }

    // The first gap that fits would put %c in the place of %a, and %d past %b: 1408 bytes.
    // CHECK-LABEL: "sizes_stay_apart_where_mixing_leaves_gaps"
    // CHECK-SAME: arenas(896)
    kernel.variant "sizes_stay_apart_where_mixing_leaves_gaps" limits {} {
      %a = kernel.scratch bytes(640) : !floats
      %b = kernel.scratch bytes(128) : !floats
      %c = kernel.scratch bytes(128) : !floats
      %d = kernel.scratch bytes(640) : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %b) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%b, %c) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%c, %d) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%d, %b) : !floats, !floats
    }
  }

  // CHECK-LABEL: "fault_word_comes_first"
  // CHECK-SAME: arenas(128, 256)
  kernel.entry_point "tensors" dimensions() {
    %x = kernel.input "x" bytes(4) shape(1) : !floats
    %y = kernel.output "y" bytes(4) shape(1) : !floats
    kernel.variant "fault_word_comes_first" limits {} {
      // CHECK-NEXT: at(0) arena(1) :
      %a = kernel.scratch bytes(256) : !floats
      kernel.launch @copy grid(1, 1, 1) (%x, %a) : !floats, !floats
      kernel.launch @copy grid(1, 1, 1) (%a, %y) : !floats, !floats
    }
  }
}
