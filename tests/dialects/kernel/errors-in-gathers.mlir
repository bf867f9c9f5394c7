// A case for each rule of kernel.gather_columns.
// RUN: ingot-opt %s --verify-diagnostics

!floats = !kernel.buffer<f32>
!strip = !kernel.strip<heads = 1, width = 64, threads = 8, run = 8>
!row = !kernel.tile<!strip, f32>
!columns = !kernel.tile<!strip, i32>

module attributes {kernel.target = #kernel.target<name = "gfx942", waveSize = 64, ldsBytes = 1024>} {
  kernel.func @columns_of_floats other threads(64) {
  ^bb0(%row: !row, %tensor: !floats):
    // expected-error @+1 {{needs a strip of i32 columns}}
    %0 = kernel.gather_columns %row, %tensor {width = 64} : (!row, !floats) -> !row
  }

  kernel.func @result_of_integers other threads(64) {
  ^bb0(%columns: !columns, %tensor: !floats):
    // expected-error @+1 {{gives '!kernel.tile<}}
    %0 = kernel.gather_columns %columns, %tensor {width = 64} : (!columns, !floats) -> !columns
  }
}
