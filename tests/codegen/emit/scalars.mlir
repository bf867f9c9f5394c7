// RUN: %{opt} %s --kernel-to-emitc | FileCheck %s

module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  // CHECK-LABEL: @constants_with_no_literal_in_c
  kernel.func @constants_with_no_literal_in_c other threads(32) {
    // CHECK-NEXT: "-__builtin_inff()"
    // CHECK-NEXT: "__builtin_nanf(
    // CHECK-NEXT: value = 1.500000e+00 : f32
    %0 = arith.constant 0xFF800000 : f32
    %1 = arith.constant 0x7FC00000 : f32
    %2 = arith.constant 1.5 : bf16
  }

  // CHECK-LABEL: @comparisons_keep_their_meaning_for_nan
  kernel.func @comparisons_keep_their_meaning_for_nan other threads(32) {
  ^bb0(%a: f32, %b: f32):
    // CHECK-NEXT: cmp gt, %arg0, %arg1
    %0 = arith.cmpf ogt, %a, %b : f32
    // CHECK-NEXT: %[[OPPOSITE:.*]] = cmp le, %arg0, %arg1
    // CHECK-NEXT: logical_not %[[OPPOSITE]]
    %1 = arith.cmpf ugt, %a, %b : f32
    // CHECK-NEXT: "__builtin_islessgreater"
    %2 = arith.cmpf one, %a, %b : f32
    // CHECK-NEXT: cmp ne
    %3 = arith.cmpf une, %a, %b : f32
  }

  // CHECK-LABEL: @narrow_floats_are_rounded_f32
  kernel.func @narrow_floats_are_rounded_f32 other threads(32) {
  ^bb0(%a: f32):
    // CHECK-NEXT: %[[ROUNDED:.*]] = {{.*}}"dev::roundTo<dev::F8E5M2>"(%arg0) {{.*}} -> f32
    // CHECK-NEXT: "dev::rsqrt"(%[[ROUNDED]])
    %narrow = arith.truncf %a : f32 to f8E5M2
    %wide = arith.extf %narrow : f8E5M2 to f32
    %0 = math.rsqrt %wide : f32
  }
}
