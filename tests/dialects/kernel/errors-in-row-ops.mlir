// A case for each rule of the ops that layer norms, slices and position tables lower to.
// RUN: ingot-opt %s --verify-diagnostics

!floats = !kernel.buffer<f32>
!integers = !kernel.buffer<i32>
!strip = !kernel.strip<heads = 1, width = 64, threads = 8, run = 8>
!row = !kernel.tile<!strip, f32>
!halves = !kernel.tile<!strip, f16>
!sums = !kernel.tile<!kernel.matvec<width = 16, firstGroup = 0, waves = 2, rows = 16>, f32>
!table = !kernel.matrix<!llm.weight<f32, 16x32>>

func.func @mean_of_part_of_a_row(%sums: !sums) {
  // expected-error @+1 {{needs a whole row or head}}
  %0 = kernel.center %sums : (!sums) -> !sums
  return
}

func.func @sum_of_part_of_a_row(%sums: !sums) {
  // expected-error @+1 {{needs a whole row or head}}
  %0 = kernel.sum_strip %sums : (!sums) -> !sums
  return
}

func.func @outputs_are_not_repeated(%sums: !sums, %buffer: !floats) {
  // expected-error @+1 {{needs a whole row or head}}
  kernel.store_once %sums, %buffer : (!sums, !floats) -> ()
  return
}

func.func @store_of_another_type(%halves: !halves, %buffer: !floats) {
  // expected-error @+1 {{f32>', but has}}
  kernel.store_once %halves, %buffer : (!halves, !floats) -> ()
  return
}

func.func @weights_are_f32(%strip: !strip, %buffer: !floats) {
  // expected-error @+1 {{f32>', but has}}
  %0 = kernel.broadcast_heads %strip, %buffer : (!strip, !floats) -> !halves
  return
}

func.func @slices_are_f32(%strip: !strip, %buffer: !floats, %offset: !integers) {
  // expected-error @+1 {{f32>', but has}}
  %0 = kernel.slice %strip, %buffer, %offset {width = 64, heads = 1, stride = 0, alignment = 16}
      : (!strip, !floats, !integers) -> !halves
  return
}

func.func @table_of_another_width(%strip: !strip, %table: !table, %rows: !kernel.token_rows) {
  // expected-error @+1 {{cannot read a row of}}
  %0 = kernel.embed_position %strip, %table, %rows : (!strip, !table, !kernel.token_rows) -> !row
  return
}
