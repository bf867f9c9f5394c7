// Unused buffers and sizes go. Every step stays, and two buffers of one size stay two.
// RUN: ingot-opt %s --cse --canonicalize | FileCheck %s --implicit-check-not=unused

// CHECK-LABEL: kernel.variant
// CHECK-NEXT: kernel.size
// CHECK-COUNT-3: kernel.scratch
// CHECK-NEXT: kernel.transfer receive
// CHECK-NEXT: kernel.launch
// CHECK-NEXT: kernel.launch
// CHECK-NEXT: kernel.checkpoint
// CHECK-NEXT: kernel.transfer send
!floats = !kernel.buffer<f32>
module attributes {kernel.target = #kernel.target<name = "gfx1100", waveSize = 32, ldsBytes = 65536>} {
  kernel.func @copy other threads(32) {
  ^bb0(%rows: i32, %from: !floats, %to: !floats):
    kernel.each_row(%rows) {sizes = array<i64: 1, 32>} : (i32) -> () {
    ^bb0(%row: i32):
      %value = kernel.read(%from, %row) : (!floats, i32) -> f32
      kernel.write(%to, %row, %value) : (!floats, i32, f32) -> ()
      kernel.yield
    }
  }
  kernel.entry_point "steps" dimensions("tokens") {
    kernel.variant "any" limits {} {
      %rows = kernel.size("tokens")
      %unused = kernel.weight "unused" : !floats
      %spare = kernel.scratch bytes(4 * "tokens") : !floats
      %first = kernel.scratch bytes(4 * "tokens") : !floats
      %second = kernel.scratch bytes(4 * "tokens") : !floats
      %empty = kernel.scratch bytes(0) : !floats
      kernel.transfer receive bytes(4 * "tokens") %first : !floats
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %first, %second) : i32, !floats, !floats
      // A tensor with no elements has no writer.
      kernel.launch @copy grid("tokens", 1, 1) (%rows, %empty, %second) : i32, !floats, !floats
      kernel.checkpoint "layer" %second width(1) : !kernel.buffer<f32>
      kernel.transfer send bytes(4 * "tokens") %second : !floats
    }
  }
}
