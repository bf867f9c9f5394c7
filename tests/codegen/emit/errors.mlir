// RUN: ingot-opt %s --kernel-to-emitc --verify-diagnostics

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @unsigned_comparison other threads(32) {
  ^bb0(%a: i32):
    // expected-error @+1 {{'arith.cmpi' op has no lowering to HIP}}
    %0 = arith.cmpi ult, %a, %a : i32
  }
}
