// RUN: ingot-opt %s --kernel-to-emitc --verify-diagnostics --split-input-file --allow-unregistered-dialect

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @unsigned_comparison other threads(32) {
  ^bb0(%a: i32):
    // expected-error @+1 {{failed to legalize operation 'arith.cmpi'}}
    %0 = arith.cmpi ult, %a, %a : i32
  }
}

// -----

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @op_that_says_nothing other threads(32) {
    // expected-error @+1 {{'other.op' op has no device code}}
    "other.op"() : () -> ()
  }
}

// -----

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @hook_with_two_results other threads(32) {
  ^bb0(%rows: i32):
    kernel.each_row(%rows) {sizes = array<i64: 1, 32>} : (i32) -> () {
    ^bb0(%row: i32):
      // expected-error @+1 {{gives several values to a hook that takes one}}
      kernel.yield %row, %row : i32, i32
    }
  }
}
